#include "base/number.h"
#include "vrl/regex.h"
#include "vrl/stdlib/collection.h"

#include <math.h>

static Value refuse(Call *call, Value value, const char *wanted)
{
    return call_fail(call, "%s is not %s", value_excerpt(value).text, wanted);
}

static Value text_to_bool(Call *call, Value text)
{
    bool truth;
    return number_parse_truth(as_str(text), &truth) ? value_bool(truth) : refuse(call, text, "a boolean");
}

static Value vrl_to_bool(Call *call, const Value *args)
{
    switch (args[0].kind) {
    case VALUE_NULL: return value_bool(false);
    case VALUE_BOOL:
    case VALUE_INT: return value_bool(args[0].integer);
    case VALUE_FLOAT: return value_bool(args[0].real != 0);
    case VALUE_STRING: return text_to_bool(call, args[0]);
    default: return refuse(call, args[0], "a boolean");
    }
}

static Value vrl_to_float(Call *call, const Value *args)
{
    Value value = args[0];
    double real;
    int64_t nanos;
    switch (value.kind) {
    case VALUE_FLOAT: return value;
    case VALUE_NULL: return value_float(0);
    case VALUE_BOOL:
    case VALUE_INT: return value_float((double)value.integer);
    case VALUE_TIMESTAMP:
        if (__builtin_add_overflow((__int128)value.integer * NANOS_PER_SECOND, value.len, &nanos))
            return refuse(call, value, "between the years 1677 and 2262");
        return value_float((double)nanos / NANOS_PER_SECOND);
    case VALUE_STRING:
        if (number_parse_float(as_str(value), &real) && !isnan(real))
            return value_float(real);
        break;
    default: break;
    }
    return refuse(call, value, "a number");
}

static int64_t saturate(double real)
{
    return real >= 0x1p63 ? INT64_MAX : real > -0x1p63 ? (int64_t)real : isnan(real) ? 0 : INT64_MIN;
}

static Value vrl_to_int(Call *call, const Value *args)
{
    Value value = args[0];
    int64_t integer;
    if (value.kind == VALUE_FLOAT)
        return value_int(saturate(value.real));
    if (value.kind == VALUE_STRING && number_parse_int(as_str(value), &integer))
        return value_int(integer);
    if (1 << value.kind & (K_INT | K_BOOL | K_TIMESTAMP))
        return value_int(value.integer);
    return value.kind == VALUE_NULL ? value_int(0) : refuse(call, value, "an integer");
}

static Value vrl_to_string(Call *call, const Value *args)
{
    Buf text = {.arena = call->arena};
    switch (args[0].kind) {
    case VALUE_STRING: return args[0];
    case VALUE_NULL: break;
    case VALUE_BOOL: return value_string(as_bool(args[0]) ? STR("true") : STR("false"));
    case VALUE_INT: number_print_int(&text, args[0].integer); break;
    case VALUE_FLOAT: number_print_float(&text, args[0].real); break;
    case VALUE_TIMESTAMP: timestamp_print(&text, as_timestamp(args[0])); break;
    default: return call_fail(call, "%s has no plain text form; use encode_json()", value_excerpt(args[0]).text);
    }
    return value_string(buf_str(&text));
}

static Value vrl_to_regex(Call *call, const Value *args)
{
    const Regex *regex = regex_transient(call->arena, call_text(call, args[0]), call->err);
    return regex ? value_regex(regex) : value_failed();
}

static void fails_for(CallSite *site, Kinds kinds)
{
    Type type = site->args[0].type;
    site->fallible = type.kinds == K_NEVER || type_may_be(type, kinds | K_CONTAINER | K_REGEX);
}

static void refine_to_bool(CallSite *site) { fails_for(site, K_STRING | K_TIMESTAMP); }
static void refine_to_number(CallSite *site) { fails_for(site, K_STRING); }
static void refine_to_string(CallSite *site) { fails_for(site, K_NEVER); }

// clang-format off
static const Function functions[] = {
    {"to_bool",
     "Converts to a boolean: null and zero are false; a string may be yes, no, true, false, y, n, t, f or digits.",
     vrl_to_bool, K_BOOL, PARAMS({"value", K_ANY}), EXAMPLE(to_bool!("Yes"), true), .fallible = true,
     .is_shallow = true, .refine = refine_to_bool, .role = ROLE_CONVERTS},
    {"to_float", "Converts to a float: null is 0.0, and a timestamp its Unix seconds.", vrl_to_float, K_FLOAT,
     PARAMS({"value", K_ANY}), EXAMPLE(to_float!("2.5e3"), 2500.0), .fallible = true, .is_shallow = true,
     .refine = refine_to_number, .role = ROLE_CONVERTS},
    {"to_int", "Converts to an integer: null is 0, a float loses its fraction, and a timestamp is its Unix seconds.",
     vrl_to_int, K_INT, PARAMS({"value", K_ANY}), EXAMPLE(to_int!("-42"), -42), .fallible = true, .is_shallow = true,
     .refine = refine_to_number, .role = ROLE_CONVERTS},
    {"to_regex", "Compiles a string as a regex, which is slower than writing r'...'.", vrl_to_regex, K_REGEX,
     PARAMS({"value", K_STRING}), EXAMPLE(to_regex!("^eth" + "[0-9]"), r'^eth[0-9]'), .fallible = true},
    {"to_string", "Converts anything but a container or a regex to text: null is \"\".", vrl_to_string, K_STRING,
     PARAMS({"value", K_ANY}), EXAMPLE(to_string(10 / 4), "2.5"), .fallible = true, .is_shallow = true,
     .refine = refine_to_string, .role = ROLE_CONVERTS},
    {0},
};
// clang-format on

const FunctionGroup coerce_functions = {"Coerce", functions};
