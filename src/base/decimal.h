// decimal.h: a short way for the commonest floats, where reading them is most of a job. It gives the very bits that
// number_parse_float() does, or nothing.
#pragma once

#include "base/number.h"

#include <float.h>

enum { DECIMAL_REACH = 64 }; // how many bytes must be readable

// Appends up to eight digits to *digits, and says how many there were.
static ALWAYS_INLINE unsigned decimal_take_word(const char *at, uint64_t *digits)
{
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    uint64_t word = load_u64(at) ^ 0x3030303030303030;
    uint64_t others = (word | ((word & 0x7f7f7f7f7f7f7f7f) + 0x7676767676767676)) & 0x8080808080808080;
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    word = count ? word << (64 - 8 * count) : 0;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    *digits = *digits * scales[count] + ((word * 10000 + (word >> 32)) & 0xffffffff);
    return count;
}

static ALWAYS_INLINE unsigned decimal_take_digits(const char *at, uint64_t *digits)
{
    unsigned count = decimal_take_word(at, digits);
    if (count == 8)
        count += decimal_take_word(at + 8, digits);
    if (count == 16)
        count += decimal_take_word(at + 16, digits);
    return count;
}

// Reads "12" or "-0.125", with up to 19 digits beside a leading "0.", and returns the end. What follows is not checked.
static ALWAYS_INLINE const char *decimal_scan(const char *at, double *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    bool is_negative = *at == '-';
    at += is_negative;
    uint64_t digits = 0;
    unsigned whole = decimal_take_digits(at, &digits), counted = whole == 1 && digits == 0 ? 0 : whole, places = 0;
    at += whole;
    if (*at == '.') {
        places = decimal_take_digits(at + 1, &digits);
        at += 1 + places;
    }
    if (whole == 0 || places > 19 || counted > 19 - places)
        return NULL;
    // Both sides of the division are exact, so it rounds once. x87's rounds to 64 bits first, which matters only if
    // that lands exactly between two doubles.
    if (digits <= UINT64_C(1) << 53) {
        *number = (double)(int64_t)digits / powers[places];
    } else {
        long double wide = (long double)digits / powers[places];
        if (LDBL_MANT_DIG != 64 || (load_u64(&wide) & 0x7ff) == 0x400)
            return NULL;
        *number = (double)wide;
    }
    *number = is_negative ? -*number : *number;
    return at;
}
