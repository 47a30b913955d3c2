// Integers, durations and sizes, from text.
#include "base/encoding.h"
#include "base/number.h"
#include "vrl/stdlib/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

static Value vrl_parse_int(Call *call, const Value *args)
{
    Str rest = as_str(args[0]);
    int64_t base = is_given(args[1])                  ? args[1].integer
                   : !str_starts_with(rest, STR("0")) ? 10
                   : str_consume(&rest, STR("0x"))    ? 16
                   : str_consume(&rest, STR("0b"))    ? 2
                                                      : (str_consume(&rest, STR("0o")), 8);
    if (base < 2 || base > 36)
        return call_fail(call, "the base is %" PRId64 ", and must be from 2 to 36", base);
    int sign = str_starts_with(rest, STR("-")) ? -1 : 1;
    rest = str_skip(rest, sign < 0 || str_starts_with(rest, STR("+")));
    int64_t number = 0;
    size_t len = 0;
    for (; len < rest.len && digit_value(rest.ptr[len]) < base; len++)
        if (__builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, sign * (int)digit_value(rest.ptr[len]), &number))
            return call_fail(call, "%s does not fit in 64 bits", quoted(as_str(args[0])).text);
    if (len == 0 || len < rest.len)
        return call_fail(call, "%s is not an integer in base %" PRId64, quoted(as_str(args[0])).text, base);
    return value_int(number);
}

// Digits and a power of ten, kept apart so that "1.005 s" is exactly 1005 ms.
typedef struct {
    long double digits;
    int64_t exponent;
} Decimal;

static long double decimal_times(Decimal number, long double factor, long double divisor)
{
    long double power = 1;
    for (int64_t i = MIN(llabs(number.exponent), 400); i > 0; i--)
        power *= 10;
    return number.exponent < 0 ? number.digits * factor / (divisor * power) : number.digits * factor * power / divisor;
}

// Takes digits with at most one point among them, and returns how many there were.
static size_t take_decimal(Str *rest, Decimal *number)
{
    size_t count = 0;
    bool in_fraction = false;
    *number = (Decimal){0};
    for (; rest->len > 0; *rest = str_skip(*rest, 1)) {
        if (rest->ptr[0] == '.' && !in_fraction) {
            in_fraction = true;
        } else if (is_digit(rest->ptr[0])) {
            bool is_significant = number->digits < 1e30L;
            if (is_significant)
                number->digits = number->digits * 10 + (rest->ptr[0] - '0');
            number->exponent += !is_significant - in_fraction;
            count++;
        } else {
            break;
        }
    }
    return count;
}

// Zero if there is no such unit.
static int64_t nanoseconds_in(Str unit)
{
    static const struct {
        Str name;
        int64_t nanoseconds;
    } units[] = {
        {STR_INIT("s"), 1000000000},    {STR_INIT("ms"), 1000000},       {STR_INIT("m"), 60000000000},
        {STR_INIT("h"), 3600000000000}, {STR_INIT("d"), 86400000000000}, {STR_INIT("w"), 604800000000000},
        {STR_INIT("us"), 1000},         {STR_INIT("\u00b5s"), 1000},     {STR_INIT("ns"), 1},
        {STR_INIT("cs"), 10000000},     {STR_INIT("ds"), 100000000},
    };
    for (size_t i = 0; i < COUNT(units); i++)
        if (str_eq(unit, units[i].name))
            return units[i].nanoseconds;
    return 0;
}

// Takes the next number that has one or two letters after it. VRL passes over whatever comes before, as in "1h, 5m".
static bool take_duration_part(Str *rest, Decimal *number, Str *unit)
{
    while (rest->len > 0) {
        const char *start = rest->ptr;
        if (take_decimal(rest, number) == 0 || rest->ptr[-1] == '.') {
            *rest = rest->ptr > start + 1 && rest->ptr[-1] == '.' ? str_span(rest->ptr - 1, str_end(*rest))
                                                                  : str_skip(*rest, rest->ptr == start);
            continue;
        }
        *rest = str_skip(*rest, rest->len > 0 && isspace((unsigned char)rest->ptr[0]));
        start = rest->ptr;
        for (int letters = 0; letters < 2 && rest->len > 0; letters++)
            if (!str_consume(rest, STR("\u00b5")))
                *rest = str_skip(*rest, isalpha((unsigned char)rest->ptr[0]) != 0);
        *unit = str_span(start, rest->ptr);
        if (unit->len > 0)
            return true;
    }
    return false;
}

static Value vrl_parse_duration(Call *call, const Value *args)
{
    int64_t wanted = nanoseconds_in(as_str(args[1]));
    if (!wanted)
        return call_fail(call, "%s is not a unit of time", quoted(as_str(args[1])).text);
    double sum = 0;
    for (Str rest = as_str(args[0]), unit; rest.len > 0;) {
        Decimal number;
        if (!take_duration_part(&rest, &number, &unit))
            return call_fail(call, "%s is not a duration", quoted(as_str(args[0])).text);
        int64_t given = nanoseconds_in(unit);
        if (!given)
            return call_fail(call, "%s is not a unit of time", quoted(unit).text);
        sum += (double)decimal_times(number, given, wanted);
    }
    return sum < 0x1p96 ? value_float(sum) : call_fail(call, "%s is too long", quoted(as_str(args[0])).text);
}

static bool drop_last_letter(Str *text, char lower)
{
    bool found = text->len > 0 && (text->ptr[text->len - 1] | 0x20) == lower;
    text->len -= found;
    return found;
}

// Removes a unit such as "k", "MB" or "GiB" from the end, in any letter case, and returns its size.
static uint64_t drop_size_unit(Str *text, uint64_t step)
{
    drop_last_letter(text, 'b');
    if (drop_last_letter(text, 'i'))
        step = 1024;
    uint64_t size = 1;
    for (const char *prefix = "kmgtpe"; *prefix; prefix++) {
        size *= step;
        if (drop_last_letter(text, *prefix))
            return size;
    }
    return 1;
}

// The unit to convert to has one spelling. Zero if it is another.
static uint64_t size_of_unit(Str unit, uint64_t step)
{
    const char *prefixes = step == 1024 ? "KMGTPE" : "kMGTPE";
    Str suffix = str_skip(unit, 1);
    bool is_known = str_is(unit, "B") || (unit.len > 1 && memchr(prefixes, unit.ptr[0], 6) &&
                                          (str_is(suffix, "B") || (step == 1024 && str_is(suffix, "iB"))));
    return is_known ? drop_size_unit(&unit, step) : 0;
}

static bool read_size_number(Arena *arena, Str text, Decimal *number)
{
    Buf plain = {.arena = arena};
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] != ' ' && text.ptr[i] != '_')
            buf_add_char(&plain, text.ptr[i]);
    Str rest = buf_str(&plain);
    if (rest.len == 0 || !is_digit(rest.ptr[0]) || take_decimal(&rest, number) == 0)
        return false;
    int64_t exponent = 0;
    if (rest.len > 0 && !((rest.ptr[0] | 0x20) == 'e' && number_parse_int(str_skip(rest, 1), &exponent)))
        return false;
    number->exponent += MAX(INT32_MIN, MIN(exponent, INT32_MAX));
    return true;
}

static Value vrl_parse_bytes(Call *call, const Value *args)
{
    uint64_t step = args[2].integer == 0 ? 1024 : 1000, wanted = size_of_unit(as_str(args[1]), step);
    if (!wanted)
        return call_fail(call, "%s is not a unit of size in base %s, as %s are", quoted(as_str(args[1])).text,
                         step == 1024 ? "2" : "10", step == 1024 ? "B, KiB and MB" : "B, kB and MB");
    Str text = as_str(args[0]);
    uint64_t given = drop_size_unit(&text, step);
    Decimal number;
    if (!read_size_number(call->arena, text, &number))
        return call_fail(call, "%s is not a size", quoted(as_str(args[0])).text);
    long double bytes = roundl(decimal_times(number, given, 1));
    if (bytes > UINT64_MAX)
        return call_fail(call, "%s does not fit in 64 bits", quoted(as_str(args[0])).text);
    return value_float((double)(bytes / wanted));
}

// clang-format off
static const Function functions[] = {
    {"parse_bytes", "Reads a size such as \"1.5 GiB\", in another unit; the base says what a plain MB is.",
     vrl_parse_bytes, K_FLOAT,
     PARAMS({"value", K_STRING}, {"unit", K_STRING}, {"base", K_STRING, "\"2\"", .constant = true, CHOICES("2", "10")}),
     EXAMPLE(parse_bytes!("1.5 GiB", "MiB"), 1536.0), .fallible = true},
    {"parse_duration", "Reads a duration such as \"1h 30m\", in ns, us, ms, cs, ds, s, m, h, d or w.",
     vrl_parse_duration, K_FLOAT, PARAMS({"value", K_STRING}, {"unit", K_STRING}),
     EXAMPLE(parse_duration!("1m 5.5s", "ms"), 65500.0), .fallible = true},
    {"parse_int", "Reads an integer; without a base, 0x means 16, 0b means 2, and 0o or a leading zero means 8.",
     vrl_parse_int, K_INT, PARAMS({"value", K_STRING}, {"base", K_INT, .optional = true}),
     EXAMPLE(parse_int!("0x1f"), 31), .fallible = true},
    {0},
};
// clang-format on

const FunctionGroup parse_quantity_functions = {"Parse", functions};
