#include "clickhouse/moment.h"

#include "base/number.h"
#include "clickhouse/digits.h"
#include "codec/scan.h"

typedef struct {
    int value;
    size_t digits;
} Part;

// What has been found so far. Parts of the date wait, since only all of them together show their order.
typedef struct {
    Str rest;
    Part parts[3];
    size_t part_count;
    Civil civil;
    uint32_t nanos;
    int offset;
    bool has_clock, has_zone, has_offset;
} Reader;

// Digits that the run lacks count as zeros.
static int number_at(Str run, size_t at, size_t count)
{
    int number = 0;
    for (size_t i = at; i < at + count; i++)
        number = number * 10 + (i < run.len ? run.ptr[i] - '0' : 0);
    return number;
}

static bool digit_follows(Reader *r, Str mark)
{
    return r->rest.len > 1 && is_digit(r->rest.ptr[1]) && str_consume(&r->rest, mark);
}

static bool add_part(Reader *r, Str run)
{
    if (r->part_count == COUNT(r->parts) || run.len == 3 || run.len > 4)
        return false;
    r->parts[r->part_count++] = (Part){number_at(run, 0, run.len), run.len};
    return true;
}

// "22:13", "22:13:20.5", "22", "2213" or "221320.5", of which `run` is the first digits.
static bool read_clock(Reader *r, Str run)
{
    int fields[3] = {0};
    size_t count = 0;
    if (run.len == 4 || run.len == 6) {
        for (; count * 2 < run.len; count++)
            fields[count] = number_at(run, count * 2, 2);
    } else {
        for (; count == 0 || (count < 3 && digit_follows(r, STR(":"))); count++) {
            run = count > 0 ? scan_while(&r->rest, is_digit) : run;
            if (run.len > 2)
                return false;
            fields[count] = number_at(run, 0, run.len);
        }
    }
    if (count == 3 && (digit_follows(r, STR(".")) || digit_follows(r, STR(","))))
        r->nanos = (uint32_t)number_at(scan_while(&r->rest, is_digit), 0, 9);
    r->civil.hour = fields[0];
    r->civil.minute = fields[1];
    r->civil.second = fields[2];
    r->has_clock = true;
    return true;
}

static bool read_number(Reader *r)
{
    Str run = scan_while(&r->rest, is_digit);
    bool date_is_whole = r->part_count + (r->civil.month > 0) >= 3;
    if (!r->has_clock && (date_is_whole || (run.len <= 2 && str_starts_with(r->rest, STR(":")))))
        return read_clock(r, run);
    if (r->part_count > 0 || (run.len != 6 && run.len != 8 && run.len != 14))
        return add_part(r, run);
    add_part(r, str_take(run, 4));
    for (size_t at = 4; at < MIN(run.len, 8); at += 2)
        add_part(r, str_take(str_skip(run, at), 2));
    return run.len < 14 || (!r->has_clock && read_clock(r, str_skip(run, 8)));
}

// "+1", "+01", "+0130" or "+01:30".
static bool read_offset(Reader *r)
{
    int sign = r->rest.ptr[0] == '-' ? -1 : 1;
    r->rest = str_skip(r->rest, 1);
    Str run = scan_while(&r->rest, is_digit), hours = str_take(run, run.len > 2 ? run.len - 2 : run.len);
    Str minutes =
        run.len <= 2 && digit_follows(r, STR(":")) ? scan_while(&r->rest, is_digit) : str_skip(run, hours.len);
    if (r->has_offset || hours.len == 0 || hours.len > 2 || (minutes.len != 0 && minutes.len != 2))
        return false;
    int hour = number_at(hours, 0, hours.len), minute = number_at(minutes, 0, 2);
    r->offset = sign * (hour * 60 + minute) * 60;
    r->has_zone = r->has_offset = true;
    return hour < 24 && minute < 60;
}

// The place, from 1, of the name that the word is or abbreviates; else 0.
static int find_name(Str word, Str names)
{
    int place = 1;
    for (Str name; word.len >= 3 && str_next_word(&names, &name); place++)
        if (str_eq_nocase(word, str_take(name, word.len)))
            return place;
    return 0;
}

static bool read_zone_name(Reader *r, Str word)
{
    // The abbreviations that the server knows. Most others mean different things in different countries.
    static const struct {
        Str name;
        int hours;
    } zones[] = {{STR_INIT("Z")}, {STR_INIT("UTC")}, {STR_INIT("GMT")}, {STR_INIT("MSK"), 3}, {STR_INIT("MSD"), 4}};
    if (r->has_offset) // "+0100 CET"
        return true;
    for (size_t i = 0; i < COUNT(zones) && !r->has_zone; i++) {
        if (str_eq_nocase(word, zones[i].name)) {
            r->offset = zones[i].hours * 3600;
            r->has_zone = true;
            return true;
        }
    }
    return false;
}

static bool read_word(Reader *r)
{
    Str word = scan_while(&r->rest, is_letter);
    int month = find_name(word, STR("January February March April May June July August September October November "
                                    "December"));
    if (month > 0 && r->civil.month == 0) {
        r->civil.month = month;
        return true;
    }
    bool pm = str_eq_nocase(word, STR("PM"));
    if (pm || str_eq_nocase(word, STR("AM"))) {
        bool sound = r->has_clock && (pm || r->civil.hour <= 12);
        r->civil.hour = r->civil.hour > 12 ? r->civil.hour : r->civil.hour % 12 + (pm ? 12 : 0);
        return sound;
    }
    if (str_eq_nocase(word, STR("T")))
        return !r->has_clock && r->rest.len > 0;
    return find_name(word, STR("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")) || read_zone_name(r, word);
}

static bool read_piece(Reader *r)
{
    char c = r->rest.ptr[0];
    if (is_digit(c))
        return read_number(r);
    if (is_letter(c))
        return read_word(r);
    if (c == '+' || (c == '-' && r->has_clock && (r->part_count > 0 || r->civil.month > 0)))
        return read_offset(r);
    r->rest = str_skip(r->rest, 1);
    return memchr(" ,-/.:_", c, 7) != NULL;
}

static int full_year(Part year) { return year.value + (year.digits == 4 ? 0 : year.value < 70 ? 2000 : 1900); }

// As syslog's "Nov 14 22:13:20" needs. Clocks and zones can put a fresh event up to a day ahead.
static int32_t latest_year(Civil civil)
{
    int64_t limit = timestamp_now().seconds + SECONDS_PER_DAY;
    civil.year = civil_from_seconds(limit).year;
    return civil.year - (civil_to_seconds(civil) > limit);
}

static bool settle_named_month(Reader *r)
{
    bool year_first = r->parts[0].digits == 4;
    Part year = r->parts[!year_first], day = r->parts[year_first];
    r->civil.day = day.digits > 0 ? day.value : 1;
    r->civil.year = year.digits > 0 ? full_year(year) : latest_year(r->civil);
    return r->part_count == 1 || r->part_count == 2;
}

// The year comes first or last. If last, the day comes before the month unless that cannot be, as the server has it.
static bool settle_numbers(Reader *r)
{
    const Part *parts = r->parts;
    if (parts[0].digits == 4) {
        r->civil.year = parts[0].value;
        r->civil.month = r->part_count > 1 ? parts[1].value : 1;
        r->civil.day = r->part_count > 2 ? parts[2].value : 1;
        return r->part_count == 3 || (!r->has_clock && r->civil.year >= 1900);
    }
    bool month_first = parts[1].value > 12;
    r->civil.year = full_year(parts[2]);
    r->civil.month = parts[!month_first].value;
    r->civil.day = parts[month_first].value;
    return parts[2].digits >= 2;
}

static bool parse_calendar(Str text, Moment *moment)
{
    Reader r = {.rest = text};
    while (r.rest.len > 0)
        if (!read_piece(&r))
            return false;
    if (!(r.civil.month > 0 ? settle_named_month(&r) : settle_numbers(&r)))
        return false;
    Civil checked = r.civil;
    if (checked.hour == 24 && checked.minute == 0 && checked.second == 0)
        checked.hour = 0;
    *moment = (Moment){{civil_to_seconds(r.civil) - r.offset, r.nanos}, r.has_zone ? MOMENT_INSTANT : MOMENT_WALL};
    return civil_is_valid(checked);
}

static __int128 floor_divide(__int128 n, int64_t by) { return n / by - (n % by < 0); }

static bool from_count(Digits billionths, Moment *moment)
{
    __int128 count;
    if (billionths.count > 30 || !digits_store(billionths, sizeof count, true, (char *)&count))
        return false;
    __int128 nanos = floor_divide(count, moment_units_per_second(count / NANOS_PER_SECOND));
    int64_t seconds = (int64_t)floor_divide(nanos, NANOS_PER_SECOND);
    *moment = (Moment){{seconds, (uint32_t)(nanos - (__int128)seconds * NANOS_PER_SECOND)}, MOMENT_COUNT};
    return true;
}

bool moment_parse_count(Str text, Moment *moment)
{
    Digits digits;
    return digits_parse(text, 9, &digits) && from_count(digits, moment);
}

bool moment_parse(Str text, Moment *moment)
{
    moment->form = MOMENT_INSTANT;
    if (timestamp_parse(text, &moment->time))
        return true;
    // Bare digits of these lengths are a date. As counts, they would be before 1974 or after 2280.
    size_t digits = scan_while(&(Str){text.ptr, text.len}, is_digit).len;
    bool compact = digits == 4 || digits == 6 || digits == 8 || digits == 14;
    return (!compact && moment_parse_count(text, moment)) || parse_calendar(text, moment);
}
