// encoding.h: bytes as hexadecimal, Base64 and percent-encoded text. Encoders and decoders append to `out`.
#pragma once

#include "base/buf.h"

// The value of a digit in any base up to 36, in either letter case; 36 for anything else.
static inline unsigned digit_value(char c)
{
    unsigned digit = (unsigned)c - '0', letter = ((unsigned)c | 0x20) - 'a';
    return digit < 10 ? digit : letter < 26 ? letter + 10 : 36;
}

void hex_encode(Buf *out, Str bytes); // in lower case
bool hex_decode(Buf *out, Str text);

typedef enum { BASE64_STANDARD, BASE64_URL_SAFE } Base64Alphabet;
void base64_encode(Buf *out, Str bytes, Base64Alphabet alphabet, bool padded);
bool base64_decode(Buf *out, Str text, Base64Alphabet alphabet); // padded or not; nothing else may be in the text

// Encodes control characters, bytes that are not ASCII, and those in `also`.
void percent_encode(Buf *out, Str bytes, const char *also);
// A "%" without two hexadecimal digits stays as it is. The result may be the text itself.
Str percent_decode(Arena *arena, Str text);
