#include "base/timestamp.h"

#include "base/glue.h"
#include "base/number.h"

#include <ctype.h>
#include <time.h>

Timestamp timestamp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (Timestamp){now.tv_sec, (uint32_t)now.tv_nsec};
}

int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int64_t floor_divide(int64_t n, int64_t by) { return n / by - (n % by < 0); }

bool civil_is_valid(Civil c)
{
    static const int days[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (c.month < 1 || c.month > 12 || c.day < 1 || c.day > days[c.month - 1])
        return false;
    if (c.month == 2 && c.day == 29 && (c.year % 4 != 0 || (c.year % 100 == 0 && c.year % 400 != 0)))
        return false;
    return (unsigned)c.hour < 24 && (unsigned)c.minute < 60 && (unsigned)c.second <= 60;
}

// Both directions count years from March, which puts the leap day last, in eras of 400 years. timegm() and gmtime_r()
// would do, but take a process-wide lock, and these run for every event.
enum { DAYS_PER_ERA = 146097, DAYS_FROM_YEAR_0_TO_1970 = 719468 };

static int64_t days_before(int64_t year_of_era) { return year_of_era * 365 + year_of_era / 4 - year_of_era / 100; }

int64_t civil_to_seconds(Civil c)
{
    int64_t year = (int64_t)c.year - (c.month <= 2), era = floor_divide(year, 400);
    int day_of_year = (153 * ((c.month + 9) % 12) + 2) / 5 + c.day - 1;
    int64_t days = era * DAYS_PER_ERA + days_before(year - era * 400) + day_of_year - DAYS_FROM_YEAR_0_TO_1970;
    return ((days * 24 + c.hour) * 60 + c.minute) * 60 + c.second;
}

Civil civil_from_seconds(int64_t seconds)
{
    int64_t days = floor_divide(seconds, SECONDS_PER_DAY);
    int second = (int)(seconds - days * SECONDS_PER_DAY);
    days += DAYS_FROM_YEAR_0_TO_1970;
    int64_t era = floor_divide(days, DAYS_PER_ERA), day = days - era * DAYS_PER_ERA;
    int64_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    int day_of_year = (int)(day - days_before(year)), month = (5 * day_of_year + 2) / 153;
    return (Civil){
        .year = (int32_t)(era * 400 + year + (month >= 10)),
        .month = (month + 2) % 12 + 1,
        .day = day_of_year - (153 * month + 2) / 5 + 1,
        .hour = second / 3600,
        .minute = second / 60 % 60,
        .second = second % 60,
    };
}

static void print_field(Buf *out, char before, uint32_t number, size_t width)
{
    char *at = buf_reserve(out, width + 1);
    if (before)
        *at++ = before;
    for (size_t i = width; i-- > 0; number /= 10)
        at[i] = (char)('0' + number % 10);
    out->len = (size_t)(at + width - out->ptr);
}

void timestamp_print(Buf *out, Timestamp time)
{
    Civil c = civil_from_seconds(time.seconds);
    if (c.year >= 0 && c.year <= 9999)
        print_field(out, 0, (uint32_t)c.year, 4);
    else
        buf_format(out, "%+05d", c.year);
    print_field(out, '-', (uint32_t)c.month, 2);
    print_field(out, '-', (uint32_t)c.day, 2);
    print_field(out, 'T', (uint32_t)c.hour, 2);
    print_field(out, ':', (uint32_t)c.minute, 2);
    print_field(out, ':', (uint32_t)c.second, 2);
    if (time.nanos % 1000)
        print_field(out, '.', time.nanos, 9);
    else if (time.nanos % 1000000)
        print_field(out, '.', time.nanos / 1000, 6);
    else if (time.nanos)
        print_field(out, '.', time.nanos / 1000000, 3);
    buf_add_char(out, 'Z');
}

// Negative unless both are digits, and so is any sum of such pairs.
static int two_digits(const char *at)
{
    return is_digit(at[0]) && is_digit(at[1]) ? (at[0] - '0') * 10 + (at[1] - '0') : -10000;
}

static bool parse_offset(Str text, int *seconds)
{
    *seconds = 0;
    if (text.len == 1)
        return (text.ptr[0] | 0x20) == 'z';
    if (text.len != 6 || (text.ptr[0] != '+' && text.ptr[0] != '-') || text.ptr[3] != ':')
        return false;
    int hours = two_digits(text.ptr + 1), minutes = two_digits(text.ptr + 4);
    *seconds = (hours * 60 + minutes) * (text.ptr[0] == '-' ? -60 : 60);
    return (unsigned)hours < 24 && (unsigned)minutes < 60;
}

bool timestamp_parse(Str text, Timestamp *time)
{
    static const uint32_t scale[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    const char *s = text.ptr, *end = str_end(text);
    if (text.len < 20 || s[4] != '-' || s[7] != '-' || ((s[10] | 0x20) != 't' && s[10] != ' ') || s[13] != ':' ||
        s[16] != ':')
        return false;
    Civil civil = {two_digits(s) * 100 + two_digits(s + 2),
                   two_digits(s + 5),
                   two_digits(s + 8),
                   two_digits(s + 11),
                   two_digits(s + 14),
                   two_digits(s + 17)};
    const char *at = s + 19;
    uint32_t nanos = 0;
    if (*at == '.') {
        const char *first = ++at;
        for (; at < end && is_digit(*at); at++)
            if (at - first < 9)
                nanos = nanos * 10 + (uint32_t)(*at - '0');
        if (at == first)
            return false;
        nanos *= scale[MIN(at - first, 9)];
    }
    int offset;
    if (civil.year < 0 || !civil_is_valid(civil) || !parse_offset(str_span(at, end), &offset))
        return false;
    *time = (Timestamp){civil_to_seconds(civil) - offset, nanos};
    return true;
}

const Zone *zone_local(void) { return glue_zone_load(NULL); }

const Zone *zone_find(Str name)
{
    if (name.len == 0 || str_is(name, "local"))
        return zone_local();
    // cctz opens the name as a path, and it may come from an event.
    char terminated[64] = {0};
    if (name.len >= sizeof terminated || name.ptr[0] == '/' || str_find(name, STR("//")))
        return NULL;
    for (size_t i = 0; i < name.len; i++) {
        terminated[i] = name.ptr[i];
        if (!isalnum((unsigned char)name.ptr[i]) && !memchr("/_+-", name.ptr[i], 4))
            return NULL;
    }
    return glue_zone_load(terminated);
}

const Zone *zone_at_offset(int32_t minutes) { return glue_zone_fixed(minutes * 60); }

Str zone_name(Arena *arena, const Zone *zone)
{
    char name[256];
    glue_zone_name(zone, name, sizeof name);
    AUTO(mem_free) char *target = name[0] == '/' ? realpath(name, NULL) : NULL;
    const char *folder = target ? strstr(target, "zoneinfo/") : NULL;
    return arena_copy(arena, str_of(folder ? folder + strlen("zoneinfo/") : name));
}

int32_t zone_offset(const Zone *zone, int64_t unix_seconds)
{
    const char *abbreviation;
    return glue_zone_offset(zone, unix_seconds, &abbreviation);
}

const char *zone_abbreviation(const Zone *zone, int64_t unix_seconds)
{
    const char *abbreviation;
    glue_zone_offset(zone, unix_seconds, &abbreviation);
    return abbreviation;
}

CivilMatch zone_resolve(const Zone *zone, Civil civil, int64_t *unix_seconds)
{
    int64_t after;
    glue_zone_instants(zone, civil_to_seconds(civil), unix_seconds, &after);
    return *unix_seconds == after ? CIVIL_UNIQUE : *unix_seconds < after ? CIVIL_REPEATED : CIVIL_SKIPPED;
}
