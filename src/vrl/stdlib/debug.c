#include "base/log.h"
#include "codec/json.h"
#include "vrl/function.h"

// The message's kind is not checked beforehand, so that it cannot fail an assertion that holds.
static Value fail_with(Call *call, Value message)
{
    return message.kind == VALUE_STRING ? call_fail(call, "%.*s", STR_ARG(as_str(message)))
                                        : call_fail(call, "%s", value_excerpt(message).text);
}

static Value vrl_assert(Call *call, const Value *args)
{
    if (as_bool(args[0]))
        return args[0];
    return fail_with(call, is_given(args[1]) ? args[1] : value_string(STR("assertion failed")));
}

static Value vrl_assert_eq(Call *call, const Value *args)
{
    if (value_equal(args[0], args[1]))
        return value_bool(true);
    if (is_given(args[2]))
        return fail_with(call, args[2]);
    return call_fail(call, "assertion failed: %s == %s", value_excerpt(args[0]).text, value_excerpt(args[1]).text);
}

static Value vrl_log(Call *call, const Value *args)
{
    static const LogLevel levels[] = {LOG_DEBUG, LOG_DEBUG, LOG_INFO, LOG_WARN, LOG_ERROR};
    LogGate *gate = (LogGate *)call->prepared; // atomic, so threads may share it
    if (!log_gate_pass(gate, MIN(MAX(args[2].integer, 0), INT32_MAX) * 1000))
        return value_null();
    AUTO(buf_free) Buf text = {0};
    if (args[0].kind == VALUE_STRING)
        buf_add(&text, as_str(args[0]));
    else
        json_print(&text, args[0]);
    log_passed(gate, levels[args[1].integer], "vrl", "%.*s", STR_ARG(buf_str(&text)));
    return value_null();
}

static bool prepare_log(CallSite *site, Error *err)
{
    (void)err;
    site->prepared = ARENA_NEW(site->arena, LogGate);
    return true;
}

// clang-format off
#define MESSAGE_PARAM {"message", K_STRING, .optional = true, .unchecked = true}

static const Function functions[] = {
    {"assert", "Fails, with the message, unless the condition is true.", vrl_assert, K_BOOL,
     PARAMS({"condition", K_BOOL}, MESSAGE_PARAM),
     EXAMPLE(assert!(is_object(.), "not an object"), true), .fallible = true, .has_effect = true, .role = ROLE_ASSERTS},
    {"assert_eq", "Fails, with the message, unless two values are equal and of the same kind.", vrl_assert_eq, K_BOOL,
     PARAMS({"left", K_ANY}, {"right", K_ANY}, MESSAGE_PARAM),
     EXAMPLE(assert_eq(1, 1.0) ?? false, false), .fallible = true, .has_effect = true, .role = ROLE_ASSERTS},
    {"log", "Writes a value to millrace's log, at most once in `rate_limit_secs`; 0 lifts the limit.", vrl_log, K_NULL,
     PARAMS({"value", K_ANY},
            {"level", K_STRING, "\"info\"", .constant = true, CHOICES("trace", "debug", "info", "warn", "error")},
            {"rate_limit_secs", K_INT, "1"}), EXAMPLE(log("no user in this event", level: "debug"), null),
     .has_effect = true, .prepare = prepare_log},
    {0},
};
// clang-format on

const FunctionGroup debug_functions = {"Debug", functions};
