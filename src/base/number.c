#include "base/number.h"

#include "base/glue.h"

#include <math.h>
#include <stdio.h>

static bool parse_digits(Str text, uint64_t *number)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < text.len; i++)
        if (!is_digit(text.ptr[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, text.ptr[i] - '0', &sum))
            return false;
    *number = sum;
    return text.len > 0;
}

bool number_parse_uint(Str text, uint64_t *number)
{
    str_consume(&text, STR("+"));
    return parse_digits(text, number);
}

bool number_parse_int(Str text, int64_t *number)
{
    uint64_t magnitude;
    if (str_consume(&text, STR("-")))
        return parse_digits(text, &magnitude) && !__builtin_sub_overflow(0, magnitude, number);
    return number_parse_uint(text, &magnitude) && !__builtin_add_overflow(0, magnitude, number);
}

bool number_parse_float(Str text, double *number)
{
    if (str_consume(&text, STR("+")) && str_starts_with(text, STR("-")))
        return false;
    // from_chars would take "nan(payload)".
    return text.len > 0 && text.ptr[text.len - 1] != ')' &&
           glue_parse_double(text.ptr, str_end(text), number) == str_end(text);
}

bool number_parse_truth(Str text, bool *truth)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y"};
    for (size_t i = 0; i < COUNT(words); i++) {
        *truth = i % 2;
        if (str_eq_nocase(text, str_of(words[i])))
            return true;
    }
    int64_t number = 0;
    bool is_integer = number_parse_int(text, &number);
    *truth = number != 0;
    return is_integer;
}

void number_print_uint(Buf *out, uint64_t number)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    do
        *--at = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    buf_add(out, str_span(at, end));
}

void number_print_int(Buf *out, int64_t number)
{
    if (number < 0)
        buf_add_char(out, '-');
    number_print_uint(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

// The shortest digits of a finite number, as "-d.ddd" and a power of ten.
static Str shortest(double number, char text[static 32], int64_t *exponent)
{
    Str rest = str_span(text, glue_print_double(text, text + 32, number, true)), mantissa = rest;
    str_next(&rest, 'e', &mantissa);
    number_parse_int(rest, exponent);
    return mantissa;
}

void number_print_float(Buf *out, double number)
{
    if (!isfinite(number)) {
        buf_add_text(out, isnan(number) ? "NaN" : number < 0 ? "-inf" : "inf");
    } else if (fabs(number) < 1e15) {
        char text[352]; // the least double has 324 places
        buf_add(out, str_span(text, glue_print_double(text, text + sizeof text, number, false)));
    } else {
        // Here to_chars would print the exact value, where the shortest digits and then zeros are wanted.
        char text[32];
        int64_t places = 0;
        Str fraction = shortest(number, text, &places), whole = fraction;
        str_next(&fraction, '.', &whole);
        buf_add(out, whole);
        for (; places > 0; places--, fraction = str_skip(fraction, 1))
            buf_add(out, fraction.len ? str_take(fraction, 1) : STR("0"));
        if (fraction.len > 0)
            buf_format(out, ".%.*s", STR_ARG(fraction));
    }
}

void number_print_float_literal(Buf *out, double number)
{
    double size = fabs(number);
    if (size == 0 || (size >= 1e-5 && size < 1e16)) {
        number_print_float(out, number);
        if (number == trunc(number))
            buf_add(out, STR(".0"));
        return;
    }
    char text[32];
    int64_t exponent = 0;
    buf_add(out, shortest(number, text, &exponent));
    buf_add_text(out, exponent < 0 ? "e" : "e+");
    number_print_int(out, exponent);
}

ByteSize number_as_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024; unit++)
        size /= 1024;
    ByteSize out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit ? 1 : 0, size, units[unit]);
    return out;
}
