// charset.h: text in another character set, by iconv. One thread uses a Charset at a time.
#pragma once

#include "base/buf.h"

#include <iconv.h>

typedef struct {
    bool converts;
    iconv_t to_utf8, from_utf8;
    size_t unit; // characters start only at multiples of this
} Charset;

// With a null name, one that changes nothing. False if the name is unknown; close it either way.
bool charset_open(Charset *charset, const char *name);
void charset_close(Charset *charset);

// Both append. Decoding gives U+FFFD for bad bytes; encoding stops at a character that the set lacks.
void charset_decode(const Charset *charset, Str bytes, Buf *utf8);
void charset_encode(const Charset *charset, Str utf8, Buf *bytes);
