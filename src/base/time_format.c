// Preparing and printing; time_parse.c reads.
#include "base/time_steps.h"

#include <ctype.h>

static const TimeStep specifiers[128] = {
    ['Y'] = {STEP_NUMBER, PART_YEAR, 4, '0'},
    ['C'] = {STEP_NUMBER, PART_CENTURY, 2, '0'},
    ['y'] = {STEP_NUMBER, PART_SHORT_YEAR, 2, '0'},
    ['G'] = {STEP_NUMBER, PART_ISO_YEAR, 4, '0'},
    ['g'] = {STEP_NUMBER, PART_SHORT_ISO_YEAR, 2, '0'},
    ['q'] = {STEP_NUMBER, PART_QUARTER, 1},
    ['m'] = {STEP_NUMBER, PART_MONTH, 2, '0'},
    ['V'] = {STEP_NUMBER, PART_ISO_WEEK, 2, '0'},
    ['U'] = {STEP_NUMBER, PART_SUNDAY_WEEK, 2, '0'},
    ['W'] = {STEP_NUMBER, PART_MONDAY_WEEK, 2, '0'},
    ['j'] = {STEP_NUMBER, PART_DAY_OF_YEAR, 3, '0'},
    ['d'] = {STEP_NUMBER, PART_DAY, 2, '0'},
    ['e'] = {STEP_NUMBER, PART_DAY, 2, ' '},
    ['w'] = {STEP_NUMBER, PART_WEEKDAY, 1},
    ['u'] = {STEP_NUMBER, PART_ISO_WEEKDAY, 1},
    ['H'] = {STEP_NUMBER, PART_HOUR, 2, '0'},
    ['k'] = {STEP_NUMBER, PART_HOUR, 2, ' '},
    ['I'] = {STEP_NUMBER, PART_CLOCK_HOUR, 2, '0'},
    ['l'] = {STEP_NUMBER, PART_CLOCK_HOUR, 2, ' '},
    ['M'] = {STEP_NUMBER, PART_MINUTE, 2, '0'},
    ['S'] = {STEP_NUMBER, PART_SECOND, 2, '0'},
    ['f'] = {STEP_NUMBER, PART_NANOS, 9, '0'},
    ['s'] = {STEP_NUMBER, PART_UNIX, 9},
    ['B'] = {STEP_NAME, PART_MONTH},
    ['b'] = {STEP_NAME, PART_MONTH, 3},
    ['h'] = {STEP_NAME, PART_MONTH, 3},
    ['A'] = {STEP_NAME, PART_WEEKDAY},
    ['a'] = {STEP_NAME, PART_WEEKDAY, 3},
    ['p'] = {STEP_NAME, PART_AFTERNOON},
    ['P'] = {STEP_NAME, PART_AFTERNOON, .lower_case = true},
    ['z'] = {STEP_OFFSET},
    ['Z'] = {STEP_ZONE},
    ['n'] = {STEP_BLANKS, .text = STR_INIT("\n")},
    ['t'] = {STEP_BLANKS, .text = STR_INIT("\t")},
    ['%'] = {STEP_TEXT, .text = STR_INIT("%")},
};

static const char *shorthand_for(char letter)
{
    switch (letter) {
    case 'D':
    case 'x': return "%m/%d/%y";
    case 'F': return "%Y-%m-%d";
    case 'v': return "%e-%b-%Y";
    case 'R': return "%H:%M";
    case 'T':
    case 'X': return "%H:%M:%S";
    case 'r': return "%I:%M:%S %p";
    case 'c': return "%a %b %e %H:%M:%S %Y";
    default: return NULL;
    }
}

// Takes a specifier that stands for one step from the text after its "%".
static bool take_step(Str *rest, TimeStep *step)
{
    static const struct {
        Str text;
        TimeStep step;
    } long_forms[] = {
        {STR_INIT(".f"), {STEP_FRACTION, .pad = '.'}},
        {STR_INIT(".3f"), {STEP_FRACTION, .width = 3, .pad = '.'}},
        {STR_INIT(".6f"), {STEP_FRACTION, .width = 6, .pad = '.'}},
        {STR_INIT(".9f"), {STEP_FRACTION, .width = 9, .pad = '.'}},
        {STR_INIT("3f"), {STEP_FRACTION, .width = 3}},
        {STR_INIT("6f"), {STEP_FRACTION, .width = 6}},
        {STR_INIT("9f"), {STEP_FRACTION, .width = 9}},
        {STR_INIT(":z"), {STEP_OFFSET, .width = 1}},
        {STR_INIT("::z"), {STEP_OFFSET, .width = 2}},
        {STR_INIT(":::z"), {STEP_OFFSET, .width = 3}},
        {STR_INIT("#z"), {STEP_OFFSET, .allows_zulu = true, .allows_hours_alone = true}},
    };
    const char *pad = rest->len > 0 && memchr("-0_", rest->ptr[0], 3) ? rest->ptr : NULL;
    Str letters = str_skip(*rest, pad != NULL);
    if (letters.len == 0 || (unsigned char)letters.ptr[0] >= COUNT(specifiers))
        return false;
    *step = specifiers[(unsigned char)letters.ptr[0]];
    if (step->kind != STEP_TEXT || step->text.len > 0) {
        *rest = str_skip(letters, 1);
        if (pad)
            step->pad = *pad == '0' ? '0' : *pad == '_' ? ' ' : '\0';
        return !pad || step->kind == STEP_NUMBER;
    }
    for (size_t i = 0; i < COUNT(long_forms); i++)
        if (str_consume(rest, long_forms[i].text)) {
            *step = long_forms[i].step;
            return true;
        }
    return false;
}

static TimeStep take_text(Str *rest)
{
    bool blank = isspace((unsigned char)rest->ptr[0]);
    size_t len = 1;
    while (len < rest->len && rest->ptr[len] != '%' && (bool)isspace((unsigned char)rest->ptr[len]) == blank)
        len++;
    TimeStep step = {blank ? STEP_BLANKS : STEP_TEXT, .text = str_take(*rest, len)};
    *rest = str_skip(*rest, len);
    return step;
}

static void add_step(Arena *arena, TimeFormat *format, TimeStep step)
{
    format->has_offset |= step.kind == STEP_OFFSET;
    format->has_zone_name |= step.kind == STEP_ZONE;
    format->is_parse_only |= step.allows_hours_alone;
    VEC_PUSH_IN(arena, &format->steps, step);
}

static bool add_steps(Arena *arena, TimeFormat *format, Str rest, Error *err)
{
    while (rest.len > 0) {
        Str from = rest;
        TimeStep step;
        if (!str_consume(&rest, STR("%"))) {
            add_step(arena, format, take_text(&rest));
        } else if (str_consume(&rest, STR("+"))) {
            add_steps(arena, format, STR("%F"), err);
            add_step(arena, format, (TimeStep){STEP_DATE_TIME_MARK});
            add_steps(arena, format, STR("%T%.f"), err);
            add_step(arena, format, (TimeStep){STEP_OFFSET, .width = 1, .allows_zulu = true, .allows_utc = true});
        } else if (rest.len > 0 && shorthand_for(rest.ptr[0])) {
            add_steps(arena, format, str_of(shorthand_for(rest.ptr[0])), err);
            rest = str_skip(rest, 1);
        } else if (take_step(&rest, &step)) {
            add_step(arena, format, step);
        } else {
            return fail(err, ERR_DATA, "the time format %s has an unknown specifier at %s", quoted(format->text).text,
                        quoted(from).text);
        }
    }
    return true;
}

const TimeFormat *time_format_prepare(Arena *arena, Str text, Error *err)
{
    TimeFormat *format = ARENA_NEW(arena, TimeFormat);
    format->text = arena_copy(arena, text);
    format->is_rfc3339 = str_is(text, "%+");
    return add_steps(arena, format, format->text, err) ? format : NULL;
}

bool time_format_has_offset(const TimeFormat *format) { return format->has_offset; }
bool time_format_can_print(const TimeFormat *format) { return !format->is_parse_only; }

static int64_t floor_modulo(int64_t n, int64_t by) { return (n % by + by) % by; }

static int day_of_year(Civil civil)
{
    return (int)((civil_to_seconds(civil) - civil_to_seconds((Civil){civil.year, 1, 1})) / SECONDS_PER_DAY) + 1;
}

static int weekday(const Moment *moment)
{
    int64_t since_a_sunday = moment->time.seconds + moment->offset + INT64_C(4) * SECONDS_PER_DAY;
    return (int)(floor_modulo(since_a_sunday, INT64_C(7) * SECONDS_PER_DAY) / SECONDS_PER_DAY);
}

static int days_since_monday(const Moment *moment) { return (weekday(moment) + 6) % 7; }

// An ISO week belongs to the year that holds its Thursday.
static Civil thursday(const Moment *moment)
{
    int64_t days_ahead = 3 - days_since_monday(moment);
    return civil_from_seconds(moment->time.seconds + moment->offset + days_ahead * SECONDS_PER_DAY);
}

int64_t moment_part(const Moment *moment, TimePart part)
{
    Civil c = moment->civil;
    switch (part) {
    case PART_YEAR: return c.year;
    case PART_MONTH: return c.month;
    case PART_DAY: return c.day;
    case PART_HOUR: return c.hour;
    case PART_MINUTE: return c.minute;
    case PART_SECOND: return c.second;
    case PART_NANOS: return moment->time.nanos;
    case PART_OFFSET: return moment->offset;
    case PART_UNIX: return moment->time.seconds;
    case PART_CENTURY: return (c.year - floor_modulo(c.year, 100)) / 100;
    case PART_SHORT_YEAR: return floor_modulo(c.year, 100);
    case PART_ISO_YEAR: return thursday(moment).year;
    case PART_SHORT_ISO_YEAR: return floor_modulo(thursday(moment).year, 100);
    case PART_ISO_WEEK: return (day_of_year(thursday(moment)) + 6) / 7;
    case PART_SUNDAY_WEEK: return (day_of_year(c) + 6 - weekday(moment)) / 7;
    case PART_MONDAY_WEEK: return (day_of_year(c) + 6 - days_since_monday(moment)) / 7;
    case PART_QUARTER: return (c.month + 2) / 3;
    case PART_DAY_OF_YEAR: return day_of_year(c);
    case PART_WEEKDAY: return weekday(moment);
    case PART_ISO_WEEKDAY: return days_since_monday(moment) + 1;
    case PART_CLOCK_HOUR: return (c.hour + 11) % 12 + 1;
    default: return c.hour >= 12;
    }
}

const char *time_part_name(TimePart part, int64_t number)
{
    static const char *const months[] = {"January", "February",  "March",   "April",    "May",      "June", "July",
                                         "August",  "September", "October", "November", "December", NULL};
    static const char *const days[] = {"Sunday",   "Monday", "Tuesday",  "Wednesday",
                                       "Thursday", "Friday", "Saturday", NULL};
    static const char *const halves[] = {"AM", "PM", NULL};
    return part == PART_MONTH ? months[number - 1] : part == PART_WEEKDAY ? days[number] : halves[number];
}

static void print_number(Buf *out, int64_t number, int width, char pad)
{
    char digits[24], *end = digits + sizeof digits, *at = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    while (pad == '0' && end - at < width - (number < 0))
        *--at = '0';
    if (number < 0)
        *--at = '-';
    while (pad && end - at < width)
        *--at = pad;
    buf_add(out, str_span(at, end));
}

static void print_part(Buf *out, const TimeStep *step, const Moment *moment)
{
    int64_t number = moment_part(moment, step->part);
    bool is_year = step->part == PART_YEAR || step->part == PART_ISO_YEAR;
    if (is_year && number > 9999)
        buf_add_char(out, '+');
    print_number(out, number, step->width + (is_year && number < 0), step->pad);
}

static void print_name(Buf *out, const TimeStep *step, const Moment *moment)
{
    int64_t number = moment_part(moment, step->part);
    Str name = step->lower_case ? str_of(number ? "pm" : "am") : str_of(time_part_name(step->part, number));
    buf_add(out, step->width ? str_take(name, step->width) : name);
}

static void print_fraction(Buf *out, const TimeStep *step, uint32_t nanos)
{
    int width = step->width ? step->width : nanos % 1000 ? 9 : nanos % 1000000 ? 6 : nanos ? 3 : 0;
    if (width == 0)
        return;
    if (step->pad)
        buf_add_char(out, '.');
    print_number(out, nanos / (width == 3 ? 1000000 : width == 6 ? 1000 : 1), width, '0');
}

static void print_offset(Buf *out, int colons, int32_t offset)
{
    int seconds = abs(offset) + (colons < 2 ? 30 : 0); // old offsets have seconds, which round to the minute
    buf_add_char(out, offset < 0 ? '-' : '+');
    print_number(out, seconds / 3600, 2, '0');
    if (colons == 3)
        return;
    if (colons > 0)
        buf_add_char(out, ':');
    print_number(out, seconds / 60 % 60, 2, '0');
    if (colons == 2) {
        buf_add_char(out, ':');
        print_number(out, seconds % 60, 2, '0');
    }
}

void time_format_print(Buf *out, const TimeFormat *format, Timestamp time, const Zone *zone)
{
    Moment moment = moment_at(time, zone ? zone_offset(zone, time.seconds) : 0);
    VEC_EACH (step, &format->steps) {
        switch (step->kind) {
        case STEP_TEXT:
        case STEP_BLANKS: buf_add(out, step->text); break;
        case STEP_NUMBER: print_part(out, step, &moment); break;
        case STEP_NAME: print_name(out, step, &moment); break;
        case STEP_FRACTION: print_fraction(out, step, time.nanos); break;
        case STEP_OFFSET: print_offset(out, step->width, moment.offset); break;
        case STEP_ZONE: buf_add_text(out, zone ? zone_abbreviation(zone, time.seconds) : "UTC"); break;
        case STEP_DATE_TIME_MARK: buf_add_char(out, 'T'); break;
        }
    }
}
