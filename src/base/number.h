// number.h: numbers to and from text. The parsers take the whole text or nothing: no blanks, no hex, no locale.
#pragma once

#include "base/buf.h"

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool number_parse_int(Str text, int64_t *number); // an optional sign, then digits; false if out of range
bool number_parse_uint(Str text, uint64_t *number);
bool number_parse_float(Str text, double *number); // also "inf", "infinity" and "nan", in any case
bool number_parse_truth(Str text, bool *truth);    // "true", "t", "yes", "y" and their opposites, or an integer

void number_print_int(Buf *out, int64_t number);
void number_print_uint(Buf *out, uint64_t number);

// The shortest digits that read back the same, with no exponent and no ".0": "1", "0.0000001", "inf", "NaN".
void number_print_float(Buf *out, double number);

// A finite number in a form that is plainly a float: "1.0", "0.00001", "1e-7", "1e+16".
void number_print_float_literal(Buf *out, double number);

// "512 B", "1.5 MiB". The result lives to the end of the full expression.
typedef struct {
    char text[16];
} ByteSize;
ByteSize number_as_bytes(uint64_t bytes);
