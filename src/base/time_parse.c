// Reading by a TimeFormat: gather the parts that the text gives, build an instant from enough of them, and then check
// that the others agree with it, as a weekday must with its date.
#include "base/number.h"
#include "base/time_steps.h"

typedef struct {
    const char *at, *end;
    uint32_t seen; // a bit for each TimePart
    int64_t parts[PART_COUNT];
} Reader;

static bool has(const Reader *r, TimePart part) { return r->seen >> part & 1; }
static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static Str unread(const Reader *r) { return str_span(r->at, r->end); }

static bool set(Reader *r, TimePart part, int64_t number)
{
    if (has(r, part))
        return r->parts[part] == number;
    r->seen |= 1U << part;
    r->parts[part] = number;
    return true;
}

static void skip_blanks(Reader *r)
{
    while (r->at < r->end && is_blank(*r->at))
        r->at++;
}

static bool take_char(Reader *r, char c)
{
    bool found = r->at < r->end && *r->at == c;
    r->at += found;
    return found;
}

static bool take_text(Reader *r, Str text)
{
    bool found = str_starts_with(unread(r), text);
    r->at += found ? text.len : 0;
    return found;
}

static bool take_word(Reader *r, Str word)
{
    bool found = str_eq_nocase(str_take(unread(r), word.len), word);
    r->at += found ? word.len : 0;
    return found;
}

// Returns how many it took.
static int take_digits(Reader *r, int most, int64_t *number)
{
    int count = 0;
    for (*number = 0; count < most && r->at < r->end && is_digit(*r->at); count++)
        *number = *number * 10 + (*r->at++ - '0');
    return count;
}

static bool read_number(Reader *r, const TimeStep *step)
{
    enum { ANY_WIDTH = 18 };
    skip_blanks(r);
    bool is_year = step->part == PART_YEAR || step->part == PART_ISO_YEAR;
    bool negative = is_year && take_char(r, '-'), has_sign = negative || (is_year && take_char(r, '+'));
    int64_t number;
    return take_digits(r, has_sign || step->part == PART_UNIX ? ANY_WIDTH : step->width, &number) > 0 &&
           (!is_year || number < 1000000) && set(r, step->part, negative ? -number : number);
}

static bool read_name(Reader *r, const TimeStep *step)
{
    if (r->at == r->end)
        return false;
    const char *name;
    for (int number = step->part == PART_MONTH; (name = time_part_name(step->part, number)); number++) {
        if ((name[0] | 0x20) != (*r->at | 0x20) || !take_word(r, str_take(str_of(name), 3)))
            continue;
        if (step->width == 0)
            take_word(r, str_skip(str_of(name), 3));
        return set(r, step->part, number);
    }
    return false;
}

static bool read_fraction(Reader *r, const TimeStep *step)
{
    if (step->pad && !take_char(r, '.'))
        return true;
    int64_t nanos;
    int count = take_digits(r, step->width ? step->width : 9, &nanos);
    if (count < MAX(step->width, 1))
        return false;
    for (; count < 9; count++)
        nanos *= 10;
    while (step->width == 0 && r->at < r->end && is_digit(*r->at))
        r->at++;
    return set(r, PART_NANOS, nanos);
}

static bool read_offset(Reader *r, const TimeStep *step)
{
    skip_blanks(r);
    if ((step->allows_zulu && take_word(r, STR("Z"))) || (step->allows_utc && take_word(r, STR("UTC"))))
        return set(r, PART_OFFSET, 0);
    int sign = take_char(r, '+') ? 1 : take_char(r, '-') || take_text(r, STR("\u2212")) ? -1 : 0;
    int64_t hours, minutes = 0;
    if (sign == 0 || take_digits(r, 2, &hours) < 2)
        return false;
    while (r->at < r->end && (*r->at == ':' || is_blank(*r->at)))
        r->at++;
    if (!(step->allows_hours_alone && r->at == r->end) && take_digits(r, 2, &minutes) < 2)
        return false;
    return hours < 24 && minutes < 60 && set(r, PART_OFFSET, sign * (hours * 60 + minutes) * 60);
}

static bool read_step(Reader *r, const TimeStep *step)
{
    switch (step->kind) {
    case STEP_TEXT: return take_text(r, step->text);
    case STEP_BLANKS: skip_blanks(r); return true;
    case STEP_NUMBER: return read_number(r, step);
    case STEP_NAME: return read_name(r, step);
    case STEP_FRACTION: return read_fraction(r, step);
    case STEP_OFFSET: return read_offset(r, step);
    case STEP_DATE_TIME_MARK: return take_word(r, STR("T")) || take_char(r, ' ');
    case STEP_ZONE: break;
    }
    // An abbreviation says too little to be used: "CST" is in America, China and Cuba.
    while (r->at < r->end && !is_blank(*r->at))
        r->at++;
    return true;
}

static void complete_year(Reader *r, TimePart year, TimePart short_year)
{
    if (has(r, year) || !has(r, short_year))
        return;
    int64_t century = r->parts[short_year] < 70 ? 20 : 19;
    if (year == PART_YEAR && has(r, PART_CENTURY))
        century = r->parts[PART_CENTURY];
    set(r, year, century * 100 + r->parts[short_year]);
}

// The day `days` after the first Sunday (0) or Monday (1) on or after `from`, in seconds.
static int64_t count_from_weekday(Civil from, int weekday, int64_t days)
{
    Moment moment = moment_at((Timestamp){civil_to_seconds(from)}, 0);
    return moment.time.seconds + ((7 + weekday - moment_part(&moment, PART_WEEKDAY)) % 7 + days) * SECONDS_PER_DAY;
}

static bool find_day_by_week(const Reader *r, int64_t *seconds)
{
    const int64_t *p = r->parts;
    if (!has(r, PART_WEEKDAY) && !has(r, PART_ISO_WEEKDAY))
        return false;
    int64_t from_sunday = has(r, PART_WEEKDAY) ? p[PART_WEEKDAY] : p[PART_ISO_WEEKDAY] % 7;
    int64_t from_monday = (from_sunday + 6) % 7;
    if (has(r, PART_YEAR) && has(r, PART_SUNDAY_WEEK))
        *seconds =
            count_from_weekday((Civil){(int32_t)p[PART_YEAR], 1, 1}, 0, p[PART_SUNDAY_WEEK] * 7 - 7 + from_sunday);
    else if (has(r, PART_YEAR) && has(r, PART_MONDAY_WEEK))
        *seconds =
            count_from_weekday((Civil){(int32_t)p[PART_YEAR], 1, 1}, 1, p[PART_MONDAY_WEEK] * 7 - 7 + from_monday);
    else if (has(r, PART_ISO_YEAR) && has(r, PART_ISO_WEEK))
        *seconds = count_from_weekday((Civil){(int32_t)p[PART_ISO_YEAR] - 1, 12, 29}, 1,
                                      p[PART_ISO_WEEK] * 7 - 7 + from_monday);
    else
        return false;
    return true;
}

static bool find_date(Reader *r, Civil *civil)
{
    const int64_t *p = r->parts;
    complete_year(r, PART_YEAR, PART_SHORT_YEAR);
    complete_year(r, PART_ISO_YEAR, PART_SHORT_ISO_YEAR);
    int64_t seconds;
    if (has(r, PART_YEAR) && has(r, PART_MONTH) && has(r, PART_DAY))
        *civil = (Civil){(int32_t)p[PART_YEAR], (int)p[PART_MONTH], (int)p[PART_DAY]};
    else if (has(r, PART_YEAR) && has(r, PART_DAY_OF_YEAR))
        *civil = civil_from_seconds(civil_to_seconds((Civil){(int32_t)p[PART_YEAR], 1, 1}) +
                                    (p[PART_DAY_OF_YEAR] - 1) * SECONDS_PER_DAY);
    else if (find_day_by_week(r, &seconds))
        *civil = civil_from_seconds(seconds);
    else
        return false;
    return true;
}

static bool find_time_of_day(Reader *r, Civil *civil)
{
    const int64_t *p = r->parts;
    if (!has(r, PART_HOUR) && has(r, PART_CLOCK_HOUR) && has(r, PART_AFTERNOON))
        set(r, PART_HOUR, p[PART_CLOCK_HOUR] % 12 + p[PART_AFTERNOON] * 12);
    if (!has(r, PART_HOUR) || !has(r, PART_MINUTE) || (has(r, PART_NANOS) && !has(r, PART_SECOND)))
        return false;
    civil->hour = (int)p[PART_HOUR];
    civil->minute = (int)p[PART_MINUTE];
    civil->second = has(r, PART_SECOND) ? (int)p[PART_SECOND] : 0;
    return true;
}

// These return what is wrong, or NULL.
static const char *place_unix_time(const Reader *r, const Zone *zone, Moment *moment)
{
    moment->time.seconds = r->parts[PART_UNIX];
    if (!timestamp_in_range(moment->time.seconds))
        return "it is out of range";
    if (!has(r, PART_OFFSET) && zone && r->seen & ~(1U << PART_UNIX | 1U << PART_NANOS))
        moment->offset = zone_offset(zone, moment->time.seconds);
    moment->civil = civil_from_seconds(moment->time.seconds + moment->offset);
    return NULL;
}

static const char *place_civil_time(Reader *r, const TimeFormat *format, const Zone *zone, Moment *moment)
{
    if (!find_date(r, &moment->civil))
        return "it does not give a full date";
    if (!find_time_of_day(r, &moment->civil))
        return "it does not give a full time of day";
    if (!civil_is_valid(moment->civil))
        return "there is no such date or time";
    if (format->has_zone_name && !has(r, PART_OFFSET))
        return "%Z skips a zone's name and cannot tell its offset";
    // A leap second becomes the first of the next minute, but only once its date has been checked.
    bool is_leap = moment->civil.second == 60;
    Civil civil = moment->civil;
    civil.second -= is_leap;
    int64_t wall = civil_to_seconds(civil), seconds = wall - moment->offset;
    CivilMatch match = zone && !has(r, PART_OFFSET) ? zone_resolve(zone, civil, &seconds) : CIVIL_UNIQUE;
    if (match != CIVIL_UNIQUE)
        return match == CIVIL_SKIPPED ? "the zone's clocks skip that time" : "the zone's clocks show that time twice";
    moment->time.seconds = seconds + is_leap;
    moment->offset = (int32_t)(wall - moment->time.seconds);
    return timestamp_in_range(moment->time.seconds) ? NULL : "it is out of range";
}

static const char *place(Reader *r, const TimeFormat *format, const Zone *zone, Timestamp *time)
{
    Moment moment = {.time.nanos = has(r, PART_NANOS) ? (uint32_t)r->parts[PART_NANOS] : 0,
                     .offset = has(r, PART_OFFSET) ? (int32_t)r->parts[PART_OFFSET] : 0};
    const char *problem =
        has(r, PART_UNIX) ? place_unix_time(r, zone, &moment) : place_civil_time(r, format, zone, &moment);
    if (problem)
        return problem;
    for (uint32_t left = r->seen & ~(1U << PART_OFFSET); left; left &= left - 1) {
        TimePart part = (TimePart)__builtin_ctz(left);
        if (moment_part(&moment, part) != r->parts[part])
            return "its parts contradict each other";
    }
    *time = moment.time;
    return NULL;
}

static bool parse(const TimeFormat *format, Str text, const Zone *zone, const int32_t *year, Timestamp *time,
                  Error *err)
{
    Reader r = {text.ptr, str_end(text)};
    bool fits = true;
    for (size_t i = 0; fits && i < format->steps.count; i++)
        fits = read_step(&r, &format->steps.items[i]);
    if (year && !has(&r, PART_YEAR) && !has(&r, PART_SHORT_YEAR) && !has(&r, PART_ISO_WEEK) && !has(&r, PART_UNIX))
        set(&r, PART_YEAR, *year);
    const char *problem = r.at < r.end ? "it differs at " : fits ? place(&r, format, zone, time) : "it ends too soon";
    return !problem || fail(err, ERR_DATA, "%s is not a time of the format %s: %s%s", quoted(text).text,
                            quoted(format->text).text, problem, r.at < r.end ? quoted(unread(&r)).text : "");
}

bool time_format_parse(const TimeFormat *format, Str text, const Zone *zone, Timestamp *time, Error *err)
{
    return (format->is_rfc3339 && timestamp_parse(text, time)) || parse(format, text, zone, NULL, time, err);
}

bool time_format_parse_in_year(const TimeFormat *format, Str text, const Zone *zone, int32_t year, Timestamp *time,
                               Error *err)
{
    return parse(format, text, zone, &year, time, err);
}
