// The `date` processor. Its patterns become those of VRL's parse_timestamp, and it guesses as the ClickHouse sink does.
#include "transforms/steps/build.h"

#include "clickhouse/moment.h"
#include "codec/scan.h"
#include "transforms/steps/layout.h"

typedef struct {
    enum { BY_PATTERN, BY_GUESS, BY_ISO8601, BY_UNIX, BY_UNIX_MS } method;
    const TimeFormat *format;
    const char *padding; // what the pattern lacks of a time of day
    bool has_year, is_utc;
} Reading;

typedef struct {
    const char *field, *target_field, *timezone, *locale, *output_format;
    const ConfigNode *formats;

    const Zone *zone; // NULL if it comes with the event
    VEC(Reading) readings;
    const TimeFormat *outputs[2]; // the second is for UTC; NULL for a count
    int64_t output_per_second;
} Date;

// A place's name, or an offset: "+02:00", "+0200", "+02" or "Z".
static const Zone *find_zone(Str name)
{
    int sign = scan_char(&name, '+') ? 1 : -(int)scan_char(&name, '-');
    if (sign == 0)
        return name.len == 0 ? NULL : zone_find(str_is(name, "Z") ? STR("UTC") : name);
    uint64_t hours, minutes = 0;
    Str digits = scan_bytes(&name, MIN(name.len, 2));
    scan_char(&name, ':');
    bool is_valid = number_parse_uint(digits, &hours) && hours < 24 &&
                    (name.len == 0 || (number_parse_uint(name, &minutes) && minutes < 60));
    return is_valid ? zone_at_offset(sign * (int32_t)(hours * 60 + minutes)) : NULL;
}

static bool read_by_pattern(Call *call, const Reading *reading, Str text, Moment *moment)
{
    if (reading->padding)
        text = str_of(arena_format(call->arena, "%.*s%s", STR_ARG(text), reading->padding));
    moment->form = reading->is_utc || time_format_has_offset(reading->format) ? MOMENT_INSTANT : MOMENT_WALL;
    if (reading->has_year)
        return time_format_parse(reading->format, text, NULL, &moment->time, call->err);
    // A December line that is read in January is from last year.
    for (int month = 6; month <= 12; month += 6)
        if (time_format_parse_in_year(reading->format, text, NULL, year_of_month(month), &moment->time, call->err) &&
            (month == 12 || civil_from_seconds(moment->time.seconds).month != 12))
            return true;
    return false;
}

// The number is taken apart as text, as a float would not hold all its digits.
static bool read_count(Str text, int64_t per_second, Moment *moment)
{
    Str fraction = text, whole = scan_before_any(&fraction, ".");
    int64_t units, nanos = 0, scale = NANOS_PER_SECOND / per_second;
    scan_char(&fraction, '.');
    for (; fraction.len > 0 && is_digit(fraction.ptr[0]); scan_bytes(&fraction, 1))
        nanos += (fraction.ptr[0] - '0') * (scale /= 10);
    if (fraction.len > 0 || !number_parse_int(whole, &units) || (next_is(whole, '-') && nanos > 0))
        return false;
    *moment = (Moment){timestamp_from_units(units, per_second)};
    moment->time.nanos += (uint32_t)nanos;
    return timestamp_in_range(moment->time.seconds);
}

// In "03/04/2025", nothing says which is the month.
static bool is_ambiguous(Str text)
{
    int64_t first, second;
    Str start = text;
    return scan_number(&text, 12, &first) && start.len - text.len <= 2 && text.len > 0 &&
           strchr("/.-", *scan_bytes(&text, 1).ptr) && scan_number(&text, 12, &second) && first != second;
}

static bool read_date(Call *call, const Reading *reading, Str text, Moment *moment)
{
    Str digits = text;
    switch (reading->method) {
    case BY_PATTERN: return read_by_pattern(call, reading, text, moment);
    case BY_GUESS:
        return !is_ambiguous(text) &&
               (scan_find(text, ':') || scan_while(&digits, is_digit).len >= 4 || text.len >= 10) &&
               moment_parse(text, moment);
    case BY_ISO8601:
        return scan_while(&digits, is_digit).len >= 4 && moment_parse(text, moment) && moment->form != MOMENT_COUNT;
    default: return read_count(text, reading->method == BY_UNIX ? 1 : 1000, moment);
    }
}

static Value print_date(Call *call, const Date *o, Timestamp time, const Zone *zone)
{
    if (!o->outputs[0])
        return value_int(time.seconds * o->output_per_second + time.nanos / (NANOS_PER_SECOND / o->output_per_second));
    Buf text = {.arena = call->arena};
    time_format_print(&text, o->outputs[zone_offset(zone, time.seconds) == 0], time, zone);
    return value_of_buf(&text);
}

// Takes the value, the same as text, and the zone's name.
static Value run_date(Call *call, const Value *args)
{
    const Date *o = call->prepared;
    const Zone *zone = o->zone ? o->zone : find_zone(as_str(args[2]));
    if (!zone)
        return call_fail(call, "%s is not a time zone", quoted(as_str(args[2])).text);
    if (args[0].kind == VALUE_TIMESTAMP)
        return print_date(call, o, as_timestamp(args[0]), zone);
    Str text = str_trim(as_str(args[1]));
    VEC_EACH (reading, &o->readings) {
        Moment moment;
        if (!read_date(call, reading, text, &moment))
            continue;
        if (moment.form == MOMENT_WALL)
            zone_resolve(zone, civil_from_seconds(moment.time.seconds), &moment.time.seconds);
        return print_date(call, o, moment.time, zone);
    }
    return call_fail(call, "%s %s", quoted(text).text,
                     o->formats           ? "is not a date in any of the formats"
                     : is_ambiguous(text) ? "could start with the day or the month; say which in `formats`"
                                          : "is not a date in a usual form; give its pattern in `formats`");
}

// Gives whether the pattern has a zone's name.
static bool add_pattern(Build *b, Date *o, const char *pattern, const char *zone_name, bool is_utc)
{
    Layout layout;
    Error err;
    Reading reading = {BY_PATTERN};
    if (layout_translate(b->arena, str_of(pattern), (LayoutUse){.zone_name = zone_name}, &layout, &err)) {
        reading.padding = layout.has_minute ? NULL : layout.has_hour ? "|00" : "|00|00";
        const char *padding = layout.has_minute ? "" : layout.has_hour ? "|%M" : "|%H|%M";
        reading.format = time_format_prepare(b->arena, str_of(code_format(b, "%s%s", layout.text, padding)), &err);
    }
    if (!reading.format || !layout.has_day) {
        build_error(b, "formats", "%s",
                    reading.format ? code_format(b, "%s has no day", quoted(str_of(pattern)).text) : err.text);
        return false;
    }
    reading.has_year = layout.has_year;
    reading.is_utc = layout.has_zone_name && is_utc;
    VEC_PUSH_IN(b->arena, &o->readings, reading);
    return layout.has_zone_name;
}

static void add_format(Build *b, Date *o, const char *format)
{
    static const char *const names[] = {[BY_ISO8601] = "ISO8601 RFC3339 RFC3339Nano strict_date_optional_time",
                                        [BY_UNIX] = "UNIX epoch_second",
                                        [BY_UNIX_MS] = "UNIX_MS epoch_millis"};
    for (unsigned method = BY_ISO8601; method < COUNT(names); method++)
        if (str_has_word(str_of(names[method]), str_of(format))) {
            VEC_PUSH_IN(b->arena, &o->readings, (Reading){method});
            return;
        }
    // "CST" is in America, China and Cuba, so only the names of UTC and of `timezone` are understood.
    if (!add_pattern(b, o, format, "UTC", true))
        return;
    add_pattern(b, o, format, "GMT", true);
    for (int64_t half = 0; o->zone && half < 4; half++)
        add_pattern(b, o, format, zone_abbreviation(o->zone, timestamp_now().seconds + half * 91 * SECONDS_PER_DAY),
                    false);
}

static void prepare_output(Build *b, Date *o)
{
    Str pattern = str_of(o->output_format);
    o->output_per_second = str_is(pattern, "UNIX") ? 1 : str_is(pattern, "UNIX_MS") ? 1000 : 0;
    pattern = str_is(pattern, "ISO8601") ? STR("2006-01-02T15:04:05.000Z07:00") : pattern;
    for (int is_utc = 0; is_utc < 2 && o->output_per_second == 0; is_utc++) {
        Layout layout;
        Error err;
        if (!layout_translate(b->arena, pattern, (LayoutUse){true, is_utc}, &layout, &err) ||
            !(o->outputs[is_utc] = time_format_prepare(b->arena, str_of(layout.text), &err))) {
            build_error(b, "output_format", "%s", err.text);
            return;
        }
    }
}

static const Function date_function = {
    "date", .run = run_date, K_STRING | K_INT,
    PARAMS({"value", K_STRING | K_NUMBER | K_TIMESTAMP}, {"text", K_STRING}, {"zone", K_STRING}), .fallible = true};

static void lower_date(Build *b, void *self)
{
    Date *o = self;
    if (!strstr(o->timezone, "{{") && !(o->zone = find_zone(str_of(o->timezone))))
        build_error(b, "timezone", "%s is not a time zone, such as Europe/Oslo or +02:00",
                    quoted(str_of(o->timezone)).text);
    TextList formats = build_texts(b, o->formats);
    VEC_EACH (format, &formats)
        add_format(b, o, *format);
    if (formats.count == 0) {
        add_format(b, o, "Jan _2 15:04:05");
        VEC_PUSH_IN(b->arena, &o->readings, (Reading){BY_GUESS});
        add_format(b, o, "Mon Jan _2 15:04:05 2006");
        add_format(b, o, "2006-01-02_15:04:05");
    }
    prepare_output(b, o);
    const char *value = code_source(b, o->field);
    code_set(b, o->target_field, "%s",
             code_call(b, &date_function, o, "%s, %s, %s", value, code_as_text(b, value), code_text(b, o->timezone)));
}

// clang-format off
const Processor date_processors[] = {
    PROCESSOR(date, Date, "Reads a time, and writes it in one form.",
        OPTION_FIELD(Date),
        OPTION_TARGET(Date, "@timestamp"),
        OPTION(Date, formats, OPT_NODE, NULL, "Tried in order: `ISO8601`, `UNIX`, `UNIX_MS`, or patterns of Java, Go or strftime. Without any, the usual forms are read, but not one that could start with the day or the month."),
        OPTION(Date, timezone, OPT_TEXT, "UTC", "The zone of a time that names none, and of the result. May hold templates."),
        OPTION(Date, locale, OPT_TEXT, NULL, "Whatever this says, only English names of months and days are read."),
        OPTION(Date, output_format, OPT_TEXT, "2006-01-02T15:04:05.000Z07:00", "A pattern, `UNIX` or `UNIX_MS`.")),
    {0},
};
// clang-format on
