// Syslog's facilities and severities, between their numbers and their names.
#include "vrl/function.h"

#include <inttypes.h>

static const Str facilities[] = {
    STR_INIT("kern"),         STR_INIT("user"),   STR_INIT("mail"),   STR_INIT("daemon"),   STR_INIT("auth"),
    STR_INIT("syslog"),       STR_INIT("lpr"),    STR_INIT("news"),   STR_INIT("uucp"),     STR_INIT("cron"),
    STR_INIT("authpriv"),     STR_INIT("ftp"),    STR_INIT("ntp"),    STR_INIT("security"), STR_INIT("console"),
    STR_INIT("solaris-cron"), STR_INIT("local0"), STR_INIT("local1"), STR_INIT("local2"),   STR_INIT("local3"),
    STR_INIT("local4"),       STR_INIT("local5"), STR_INIT("local6"), STR_INIT("local7"),
};
static const Str levels[] = {STR_INIT("emerg"),   STR_INIT("alert"),  STR_INIT("crit"), STR_INIT("err"),
                             STR_INIT("warning"), STR_INIT("notice"), STR_INIT("info"), STR_INIT("debug")};
static const Str older_levels[] = {STR_INIT("panic"), STR_INIT("alert"), STR_INIT("crit"), STR_INIT("error"),
                                   STR_INIT("warn")};

static Value name_of(Call *call, const Str *names, size_t count, int64_t code)
{
    return (uint64_t)code < count ? value_string(names[code])
                                  : call_fail(call, "%" PRId64 " is not from 0 to %zu", code, count - 1);
}

static Value code_of(const Str *names, size_t count, Value name)
{
    for (size_t i = 0; i < count; i++)
        if (str_eq(names[i], as_str(name)))
            return value_int((int64_t)i);
    return value_failed();
}

static Value vrl_to_syslog_facility(Call *call, const Value *args)
{
    return name_of(call, facilities, COUNT(facilities), args[0].integer);
}
static Value vrl_to_syslog_level(Call *call, const Value *args)
{
    return name_of(call, levels, COUNT(levels), args[0].integer);
}

static Value vrl_to_syslog_facility_code(Call *call, const Value *args)
{
    Value code = code_of(facilities, COUNT(facilities), args[0]);
    return has_failed(code) ? call_fail(call, "%s is not a syslog facility", quoted(as_str(args[0])).text) : code;
}

static Value vrl_to_syslog_severity(Call *call, const Value *args)
{
    Value code = code_of(levels, COUNT(levels), args[0]);
    code = has_failed(code) ? code_of(older_levels, COUNT(older_levels), args[0]) : code;
    return has_failed(code) ? call_fail(call, "%s is not a syslog level", quoted(as_str(args[0])).text) : code;
}

// clang-format off
static const Function functions[] = {
    {"to_syslog_facility", "Names a syslog facility.", vrl_to_syslog_facility, K_STRING, PARAMS({"value", K_INT}),
     EXAMPLE(to_syslog_facility!(3), "daemon"), .fallible = true},
    {"to_syslog_facility_code", "Gives the number of a syslog facility.", vrl_to_syslog_facility_code, K_INT,
     PARAMS({"value", K_STRING}), EXAMPLE(to_syslog_facility_code!("local7"), 23), .fallible = true},
    {"to_syslog_level", "Names a syslog severity.", vrl_to_syslog_level, K_STRING, PARAMS({"value", K_INT}),
     EXAMPLE(to_syslog_level!(4), "warning"), .fallible = true},
    {"to_syslog_severity", "Gives the number of a syslog level.", vrl_to_syslog_severity, K_INT,
     PARAMS({"value", K_STRING}), EXAMPLE(to_syslog_severity!("error"), 3), .fallible = true},
    {0},
};
// clang-format on

const FunctionGroup syslog_code_functions = {"Convert", functions};
