#include "vrl/stdlib/text.h"

#include <inttypes.h>

// Either is NULL unless its argument is constant and valid: VRL reports a wrong one only when the call runs.
typedef struct {
    const TimeFormat *format;
    const Zone *zone;
} Calendar;

static bool prepare_calendar(CallSite *site, Error *err)
{
    Calendar *calendar = ARENA_NEW(site->arena, Calendar);
    if (site->args[1].constant)
        calendar->format = time_format_prepare(site->arena, as_str(*site->args[1].constant), err);
    if (site->args[2].constant)
        calendar->zone = zone_find(as_str(*site->args[2].constant));
    site->prepared = calendar;
    return true;
}

// Completes the calendar from the arguments. Its zone stays NULL if none is given.
static inline bool find_calendar(Call *call, const Value *args, Calendar *calendar)
{
    *calendar = *(const Calendar *)call->prepared;
    if (UNLIKELY(!calendar->zone && is_given(args[2]))) {
        calendar->zone = zone_find(as_str(args[2]));
        if (!calendar->zone)
            return fail(call->err, ERR_DATA, "%s is not a time zone", quoted(as_str(args[2])).text);
    }
    if (UNLIKELY(!calendar->format))
        calendar->format = call_time_format(call, args[1]);
    return calendar->format != NULL;
}

static Value vrl_parse_timestamp(Call *call, const Value *args)
{
    if (args[0].kind == VALUE_TIMESTAMP)
        return args[0];
    Calendar calendar;
    Timestamp time;
    if (!find_calendar(call, args, &calendar) ||
        !time_format_parse(calendar.format, as_str(args[0]), calendar.zone ? calendar.zone : call->zone, &time,
                           call->err))
        return value_failed();
    return value_timestamp(time);
}

static Value vrl_format_timestamp(Call *call, const Value *args)
{
    Calendar calendar;
    if (!find_calendar(call, args, &calendar))
        return value_failed();
    if (!time_format_can_print(calendar.format))
        return call_fail(call, "%%#z is only for parsing; write %%z or %%:z");
    Buf out = {.arena = call->arena};
    time_format_print(&out, calendar.format, as_timestamp(args[0]), calendar.zone);
    return value_of_buf(&out);
}

static const char *const unit_names[] = {"seconds", "milliseconds", "microseconds", "nanoseconds", NULL};
static const int64_t units_per_second[] = {1, 1000, 1000000, NANOS_PER_SECOND};

static Value vrl_from_unix_timestamp(Call *call, const Value *args)
{
    Timestamp time = timestamp_from_units(args[0].integer, units_per_second[args[1].integer]);
    if (!timestamp_in_range(time.seconds))
        return call_fail(call, "%" PRId64 " %s is too far from 1970", args[0].integer, unit_names[args[1].integer]);
    return value_timestamp(time);
}

static Value vrl_to_unix_timestamp(Call *call, const Value *args)
{
    Timestamp time = as_timestamp(args[0]);
    if (args[1].integer == 0)
        return value_int(time.seconds);
    uint32_t fractions[] = {0, time.nanos / 1000000, time.nanos / 1000, time.nanos};
    __int128 units = (__int128)time.seconds * units_per_second[args[1].integer] + fractions[args[1].integer];
    if (units != (int64_t)units)
        return call_fail(call, "only the years 1678 to 2261 fit in an integer of nanoseconds");
    return value_int((int64_t)units);
}

static Value vrl_now(Call *call, const Value *args)
{
    (void)call, (void)args;
    return value_timestamp(timestamp_now());
}

static Value vrl_get_timezone_name(Call *call, const Value *args)
{
    (void)args;
    return value_string(zone_name(call->arena, call->zone));
}

// clang-format off
#define FORMAT_PARAMS {"format", K_STRING}, {"timezone", K_STRING, .optional = true}
#define UNIT_PARAM {"unit", K_STRING, "\"seconds\"", .constant = true, .choices = unit_names}

static const Function functions[] = {
    {"format_timestamp", "Writes a timestamp by a strftime format, in UTC unless a time zone is given.",
     vrl_format_timestamp, K_STRING, PARAMS({"value", K_TIMESTAMP}, FORMAT_PARAMS),
     EXAMPLE(format_timestamp!(t'2026-07-01T10:00:00Z', "%F %R %Z", "Europe/Oslo"), "2026-07-01 12:00 CEST"),
     .fallible = true, .prepare = prepare_calendar},
    {"from_unix_timestamp", "Turns a count of units since 1970 into a timestamp.", vrl_from_unix_timestamp,
     K_TIMESTAMP, PARAMS({"value", K_INT}, UNIT_PARAM),
     EXAMPLE(from_unix_timestamp!(1500, unit: "milliseconds"), t'1970-01-01T00:00:01.5Z'), .fallible = true},
    {"get_timezone_name", "Names the configured time zone, which is the host's by default.", vrl_get_timezone_name,
     K_STRING, PARAMS({0}), .example = {"get_timezone_name!()", "\"Europe/Oslo\"", .varies = true}, .fallible = true},
    {"now", "Gives the current time.", vrl_now, K_TIMESTAMP, PARAMS({0}),
     .example = {"now()", "t'2026-07-01T10:00:00.123456789Z'", .varies = true}},
    {"parse_timestamp", "Reads a timestamp by a strftime format, where \"%+\" is RFC 3339.", vrl_parse_timestamp,
     K_TIMESTAMP, PARAMS({"value", K_STRING | K_TIMESTAMP}, FORMAT_PARAMS),
     EXAMPLE(parse_timestamp!("01/Jul/2026:12:00:00 +0200", "%d/%b/%Y:%T %z"), t'2026-07-01T10:00:00Z'),
     .fallible = true, .prepare = prepare_calendar},
    {"to_unix_timestamp", "Counts the whole units from 1970 to a timestamp.", vrl_to_unix_timestamp, K_INT,
     PARAMS({"value", K_TIMESTAMP}, UNIT_PARAM), EXAMPLE(to_unix_timestamp(t'1970-01-01T00:01:00.9Z'), 60)},
    {0},
};
// clang-format on

const FunctionGroup time_functions = {"Timestamp", functions};
