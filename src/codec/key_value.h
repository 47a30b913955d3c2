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

typedef struct {
    Str assign, separator;
    Str newline;         // what stands for one inside a key or a value
    bool has_bare_flags; // true is the key alone, and false is nothing
    Value first;         // an array of the keys to write before the others, or null
    size_t max_bytes;    // of the line, and of its keys together: each repeats those of its parents
} KeyValueStyle;

// `a=1 b.c="x y"`: nested keys are joined with dots. The arena is for scratch. Fails only at `max_bytes`.
bool key_value_print(Buf *out, Arena *arena, const Object *object, const KeyValueStyle *style, Error *err);
