// regex_syntax.h: checks a pattern by the rules of Rust's regex crate, and says the same in PCRE2's syntax.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "vrl/regex_clues.h"

typedef struct {
    Str unicode;
    // For subjects that are all ASCII, where "\w", "\b" and case folding cost a table lookup. It has a null `ptr` if
    // the pattern itself names other characters.
    Str ascii;
    VEC(Str) names; // one for each group, from 0; they borrow from the pattern
    Clues clues;
} RegexTranslation;

bool regex_translate(Arena *arena, Str pattern, RegexTranslation *translation, Error *err);
