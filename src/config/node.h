// node.h: a config as a tree, whichever format it was written in. It lives in the config's arena.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "event/value.h"

// Lines and columns count from 1.
typedef struct {
    const char *file;
    uint32_t line, column;
} Place;

typedef enum { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP } NodeKind;

typedef struct ConfigNode {
    NodeKind kind;
    Place place;

    const char *key; // for a member of a map
    Place key_place;

    // A scalar stays text until an option says what it should be.
    const char *text;
    size_t text_len;     // more than strlen() if the text holds a NUL
    bool is_string;      // it was quoted or a block, so it is not a number, a boolean or null
    Place text_place;    // of the text's first character; for a block, its lines are the file's next lines
    const char *written; // if variables were expanded in `text`, what the file has instead; else NULL

    struct ConfigNode **items; // of a list or a map, in the file's order
    size_t count;
} ConfigNode;

// NULL if absent, or if `map` is NULL or not a map.
const ConfigNode *node_get(const ConfigNode *map, const char *key);

static inline Str node_str(const ConfigNode *scalar) { return (Str){scalar->text, scalar->text_len}; }

ConfigNode *node_new(Arena *arena, NodeKind kind, Place place);
void node_add(Arena *arena, ConfigNode *container, ConfigNode *item);
ConfigNode *node_copy(Arena *arena, const ConfigNode *node);  // shares the items, but not the list of them
ConfigNode *node_clone(Arena *arena, const ConfigNode *node); // shares nothing but the names of files

// Whether two trees say the same, wherever they were written and in whatever order their keys are. Either may be NULL.
bool node_equal(const ConfigNode *a, const ConfigNode *b);

Value node_value(Arena *arena, const ConfigNode *node); // borrows its texts

// For a message: "a list", or a scalar in quotes, with its variables not expanded. Use as quoted() is used.
Quoted node_describe(const ConfigNode *node);
