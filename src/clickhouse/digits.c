#include "clickhouse/digits.h"

#include "base/number.h"
#include "codec/scan.h"

enum { WORDS = 4, MAX_DIGITS = 78 };

static bool is_zero(const uint64_t *words) { return (words[0] | words[1] | words[2] | words[3]) == 0; }

static void push_digit(Digits *digits, char digit)
{
    unsigned __int128 carry = (unsigned)(digit - '0');
    for (size_t i = 0; i < WORDS; i++, carry >>= 64) {
        carry += (unsigned __int128)digits->words[i] * 10;
        digits->words[i] = (uint64_t)carry;
    }
    digits->overflow |= carry != 0;
    digits->count += digits->count > 0 || digit != '0';
}

static char pop_digit(uint64_t *words)
{
    unsigned __int128 rest = 0;
    for (size_t i = WORDS; i-- > 0; rest %= 10) {
        rest = rest << 64 | words[i];
        words[i] = (uint64_t)(rest / 10);
    }
    return (char)('0' + rest);
}

static void negate(uint64_t *words)
{
    bool carry = true;
    for (size_t i = 0; i < WORDS; i++)
        carry = __builtin_add_overflow(~words[i], carry, &words[i]);
}

// Takes as many of the run's digits as *wanted still allows.
static void push_run(Digits *digits, Str run, int64_t *wanted)
{
    for (size_t i = 0; i < run.len; i++, --*wanted) {
        if (*wanted > 0)
            push_digit(digits, run.ptr[i]);
        else
            digits->cut |= run.ptr[i] != '0';
    }
}

bool digits_parse(Str text, size_t scale, Digits *digits)
{
    *digits = (Digits){.negative = str_consume(&text, STR("-"))};
    if (!digits->negative)
        str_consume(&text, STR("+"));
    Str whole = scan_while(&text, is_digit),
        fraction = str_consume(&text, STR(".")) ? scan_while(&text, is_digit) : STR("");
    int64_t exponent = 0;
    if (text.len > 0 && ((text.ptr[0] | 0x20) != 'e' || !number_parse_int(str_skip(text, 1), &exponent)))
        return false;
    int64_t wanted = (int64_t)(whole.len + scale) + MAX(MIN(exponent, INT32_MAX), INT32_MIN);
    push_run(digits, whole, &wanted);
    push_run(digits, fraction, &wanted);
    for (; wanted > 0 && digits->count > 0 && !digits->overflow; wanted--)
        push_digit(digits, '0');
    return whole.len + fraction.len > 0;
}

bool digits_store(Digits digits, size_t width, bool is_signed, char *to)
{
    bool negative = digits.negative && !is_zero(digits.words);
    if (negative)
        negate(digits.words);
    const uint8_t *bytes = (const uint8_t *)digits.words;
    for (size_t i = width; i < sizeof digits.words; i++)
        if (bytes[i] != (negative ? 0xff : 0))
            return false;
    memcpy(to, bytes, width);
    return !digits.overflow && negative == (is_signed && bytes[width - 1] >= 0x80);
}

void digits_print(Buf *out, Str stored, bool is_signed, size_t scale)
{
    bool negative = is_signed && (uint8_t)stored.ptr[stored.len - 1] >= 0x80;
    uint64_t words[WORDS];
    memset(words, negative ? 0xff : 0, sizeof words);
    memcpy(words, stored.ptr, stored.len);
    if (negative) {
        negate(words);
        buf_add_char(out, '-');
    }
    char text[MAX_DIGITS + 1], *end = text + sizeof text, *at = end;
    for (size_t place = 0; place <= scale || !is_zero(words); place++) {
        if (place == scale && scale > 0)
            *--at = '.';
        *--at = pop_digit(words);
    }
    buf_add(out, str_span(at, end));
}
