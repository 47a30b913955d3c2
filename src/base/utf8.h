// utf8.h: strings are bytes, and become text only where a format or a function needs it.
#pragma once

#include "base/buf.h"

enum { UTF8_REPLACEMENT = 0xfffd, UTF8_INVALID = 0x110000 };

// Reads the first code point of text that is not empty, and returns its length. Bad bytes give UTF8_INVALID and the
// length of the longest start of a valid sequence (at least 1), which is what Unicode replaces with one U+FFFD.
size_t utf8_decode(Str text, uint32_t *code);
void utf8_encode(Buf *out, uint32_t code);

size_t utf8_ascii_prefix(Str text); // how many leading bytes are ASCII
bool utf8_is_valid(Str text);
Str utf8_lossy(Arena *arena, Str text); // the text itself if valid, else a copy with U+FFFD for the bad bytes

typedef struct {
    Str text;
    size_t characters;
} Utf8Prefix;

Utf8Prefix utf8_take(Str text, size_t characters); // that many of a valid text, or all that it has

static inline Str utf8_skip_bom(Str text)
{
    return str_starts_with(text, STR("\xef\xbb\xbf")) ? str_skip(text, 3) : text;
}
