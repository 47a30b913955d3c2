// escape.h: bytes as a JSON string, for the log and the JSON codec alike.
#pragma once

#include "base/buf.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Appends the text in double quotes. Bytes that are not UTF-8 become U+FFFD.
void escape_json(Buf *out, Str text);

// The first byte that is a quote, a backslash, a control character or not ASCII; `end` if there is none.
static inline const char *escape_find_special(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i marks =
            _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        // The comparison is signed, so bytes from 0x80 up are below a blank too.
        unsigned found = (unsigned)_mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
        if (found)
            return at + __builtin_ctz(found);
    }
#endif
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}
