// percent.h: the "%20" escapes of URLs, and the query strings that are made of them.
#pragma once

#include "event/object.h"

// The value of a hexadecimal digit, or -1.
static inline int hex_digit(char c)
{
    return c >= '0' && c <= '9' ? c - '0' : (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

// A "%" without two digits after it stands for itself. The result may be bad UTF-8, and may borrow.
Str percent_decode(Arena *arena, Str text);

// Escapes control characters, bytes beyond ASCII, and those in `also`. The result may borrow.
Str percent_encode(Arena *arena, Str text, const char *also);

// Adds the pairs of "a=1&b=x+y" in their order, as valid UTF-8. A key alone has the value "".
void query_parse(Arena *arena, Str query, FieldList *pairs);
