// spelling.h: gnmic's options in millrace's spelling. The gnmic dialect needs this, and so does the loader.
//
// Names lose their capitals and dashes, a duration such as "1m30s" becomes seconds, and an empty value is left out.
#pragma once

#include "config/lowering.h"

typedef struct {
    Lowering *lowering;
    bool is_config; // not a loader's list: the keys of maps lose their capitals too, and GNMIC_ variables override
} Speller;

// Gives a map of the members that `table` has, and warns of others, as gnmic ignores them. `owner` is the dotted name
// that gnmic knows the map by.
ConfigNode *respell(const Speller *speller, const ConfigNode *map, const Option *table, const char *owner);

const char *lower_case(Arena *arena, const char *text);
const char *native_word(Arena *arena, const char *text);                     // in lower case, with "_" for "-"
ConfigNode *with_key(Arena *arena, const ConfigNode *node, const char *key); // a copy
