// digits.h: decimal text to and from the integers of up to 256 bits that hold ClickHouse's Ints and Decimals.
#pragma once

#include "base/buf.h"

typedef struct {
    uint64_t words[4]; // the magnitude, least significant first
    size_t count;      // of its decimal digits
    bool negative;
    bool overflow; // the magnitude needs more than 256 bits
    bool cut;      // digits that were not zero fell beyond the scale
} Digits;

// Reads "-12.5" or "1e3", times ten to the power of `scale`. False if the text is not a number.
bool digits_parse(Str text, size_t scale, Digits *digits);

// Stores `width` bytes, little-endian and in two's complement. False if the number does not fit.
bool digits_store(Digits digits, size_t width, bool is_signed, char *to);

// The reverse of both.
void digits_print(Buf *out, Str stored, bool is_signed, size_t scale);
