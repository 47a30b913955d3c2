// The text of one option, as the value that its type asks for.
#include "base/number.h"
#include "codec/scan.h"
#include "config/options.h"

#include <ctype.h>
#include <math.h>

// Far enough from INT64_MAX that adding a clock's reading cannot overflow.
#define MAX_SECONDS 1e15

static bool parse_bool(Str text, bool *truth, Error *err)
{
    *truth = str_eq_nocase(text, STR("true"));
    return *truth || str_eq_nocase(text, STR("false")) || fail(err, ERR_CONFIG, "expected true or false");
}

static bool parse_whole(Str text, uint64_t *whole)
{
    if (str_ends_with(text, STR(".0"))) // as programs that have only floats write it
        text.len -= 2;
    return number_parse_uint(text, whole);
}

static bool parse_bytes(Str text, size_t *bytes, Error *err)
{
    static const struct {
        const char *name;
        uint64_t bytes;
    } units[] = {{"", 1},      {"B", 1},     {"kB", 1000}, {"MB", 1000000},   {"GB", 1000000000}, {"TB", 1000000000000},
                 {"KiB", KIB}, {"MiB", MIB}, {"GiB", GIB}, {"TiB", KIB * GIB}};
    Str digits = text;
    while (digits.len > 0 && isalpha((unsigned char)digits.ptr[digits.len - 1]))
        digits.len--;
    for (size_t i = 0; i < COUNT(units); i++) {
        if (!str_eq_nocase(str_skip(text, digits.len), str_of(units[i].name)))
            continue;
        uint64_t whole;
        if (parse_whole(str_trim(digits), &whole) && !__builtin_mul_overflow(whole, units[i].bytes, bytes))
            return true;
        double real;
        if (units[i].bytes > 1 && number_parse_float(str_trim(digits), &real) && real >= 0 &&
            (real *= (double)units[i].bytes) < 0x1p63) {
            *bytes = (size_t)real;
            return true;
        }
    }
    return fail(err, ERR_CONFIG, "expected a size such as 1024 or 64MiB");
}

// Configs write "for ever" as a huge number. Zero often means "never", so a short time must not become it.
static int64_t to_ms(double seconds) { return MAX(llround(MIN(seconds, MAX_SECONDS) * 1000), seconds > 0); }

static bool parse_seconds(Str text, int64_t *ms, Error *err)
{
    double seconds;
    if (!number_parse_float(text, &seconds) || !(seconds >= 0) || isinf(seconds))
        return fail(err, ERR_CONFIG, "expected a number of seconds, such as 15 or 0.25");
    *ms = to_ms(seconds);
    return true;
}

static double seconds_in(Str unit)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3},  {"s", 1},
                 {"m", 60},    {"h", 3600},  {"d", 86400}, {"w", 604800}, {"y", 31536000}};
    for (size_t i = 0; i < COUNT(units); i++)
        if (str_is(unit, units[i].name))
            return units[i].seconds;
    return 0;
}

static bool is_in_amount(char c) { return is_digit(c) || c == '.'; }
static bool is_in_unit(char c) { return !is_in_amount(c); }

static bool parse_duration(Str text, int64_t *ms, Error *err)
{
    double seconds = 0, amount, unit;
    bool is_sound = text.len > 0;
    for (Str rest = str_is(text, "0") ? STR("") : text; is_sound && rest.len > 0;) {
        is_sound = number_parse_float(scan_while(&rest, is_in_amount), &amount) &&
                   (unit = seconds_in(str_trim(scan_while(&rest, is_in_unit)))) > 0;
        seconds += is_sound ? amount * unit : 0;
    }
    *ms = to_ms(seconds);
    return is_sound || fail(err, ERR_CONFIG, "expected a duration with units, such as 30s, 1h30m or 7d");
}

void option_print_choices(Buf *out, const Option *option, const char *separator)
{
    for (const char *const *choice = option->choices; *choice; choice++)
        buf_format(out, "%s%s", choice == option->choices ? "" : separator, *choice);
}

static bool parse_choice(const Option *option, Str text, int *index, Error *err)
{
    for (*index = 0; option->choices[*index]; ++*index)
        if (str_eq_nocase(text, str_of(option->choices[*index])))
            return true;
    AUTO(buf_free) Buf choices = {0};
    option_print_choices(&choices, option, ", ");
    return fail(err, ERR_CONFIG, "expected %s%s", *index > 1 ? "one of " : "", buf_text(&choices));
}

static bool parse(const Option *option, const char *whole, void *field, Error *err)
{
    Str text = str_trim(str_of(whole));
    bool truth;
    switch (option->type) {
    case OPT_BOOL: assert(option->size == sizeof(bool)); return parse_bool(text, field, err);
    case OPT_SWITCH:
        assert(option->size == sizeof(Switch));
        if (!parse_bool(text, &truth, err))
            return false;
        *(Switch *)field = truth ? SWITCH_ON : SWITCH_OFF;
        return true;
    case OPT_STR: *(Str *)field = str_of(whole); return true;
    case OPT_CHOICE: assert(option->size == sizeof(int)); return parse_choice(option, text, field, err);
    default: assert(option->size == sizeof(uint64_t));
    }
    switch (option->type) {
    case OPT_TALLY:
    case OPT_COUNT:
        return parse_whole(text, field) || fail(err, ERR_CONFIG, "expected a whole number that is not negative");
    case OPT_FLOAT:
        return (number_parse_float(text, field) && isfinite(*(double *)field)) ||
               fail(err, ERR_CONFIG, "expected a number");
    case OPT_BYTES: return parse_bytes(text, field, err);
    case OPT_SECONDS: return parse_seconds(text, field, err);
    case OPT_DURATION: return parse_duration(text, field, err);
    default:
        assert(option->type == OPT_TEXT || option->type == OPT_SECRET);
        *(const char **)field = whole;
        return true;
    }
}

bool option_set(const Option *option, const char *text, void *field, Error *err)
{
    if (!parse(option, text, field, err))
        return false;
    if (option->positive && !(option->type == OPT_FLOAT ? *(double *)field > 0 : load_u64(field) > 0))
        return fail(err, ERR_CONFIG, "expected more than zero");
    return true;
}
