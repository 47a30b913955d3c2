// unicode.h: letter case and white space beyond ASCII. The text must be valid UTF-8; see utf8_lossy().
#pragma once

#include "base/utf8.h"

// Full case mappings, so "ß" becomes "SS". The result may be the text itself.
Str unicode_lower(Arena *arena, Str text);
Str unicode_upper(Arena *arena, Str text);

bool unicode_is_space(uint32_t code);
Str unicode_trim(Str text);

// The length of the first thing that a reader would call one character, in text that is not empty.
size_t unicode_grapheme_len(Str text);
