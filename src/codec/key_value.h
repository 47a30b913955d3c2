// key_value.h: lines such as `level=info msg="hello there" cached`, of which logfmt is the best known kind.
#pragma once

#include "base/error.h"
#include "event/value.h"

typedef struct {
    Str assign, separator; // "=" and " "
    bool keeps_blanks;     // blanks around `assign` are not part of it, so `a= b` gives `a` an empty value
    bool accepts_flags;    // a key alone has the value true
} KeyValueSyntax;

// Keys and values may be in single or double quotes. Values are strings, and those of a repeated key form an array.
bool key_value_parse(Arena *arena, Str line, const KeyValueSyntax *syntax, Value *object, Error *err);
