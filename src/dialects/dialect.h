// dialect.h: the other tools whose files millrace runs (config/lowering.h), and how to build the native tree for them.
// Every node is given the place of the user's text that it stands for, so later errors name the user's file and line.
//
// When `millrace convert` lowers a file, each variable has a made-up word of letters and digits for a value, which the
// printer turns back into the variable. So text that holds a variable may be quoted and joined freely.
#pragma once

#include "config/lowering.h"

// X(name) stands for `const Dialect name_dialect`. The first that recognises a file gets it.
// clang-format off
#define DIALECTS(X) \
    X(platon) \
    X(datastream) \
    X(gnmic) \
    /* the end */
// clang-format on

#define DECLARE_DIALECT(name) extern const Dialect name##_dialect;
DIALECTS(DECLARE_DIALECT)

extern const Dialect *const dialects[]; // ends with NULL

// Each adds a member to the map `to`, or with a null key an item to the list `to`, and returns it. A new node takes the
// place of `at`, a node of the user's, or that of `to` if `at` is NULL. A key may have dots, for maps in between.
ConfigNode *lower_map(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at);  // or finds it
ConfigNode *lower_list(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at); // the same
PRINTF(5, 6)
ConfigNode *lower_text(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at, const char *format,
                       ...);
PRINTF(5, 6) // a number or a boolean
ConfigNode *lower_literal(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *at, const char *format,
                          ...);

// The same for a node of the user's, unchanged. If that is NULL, nothing is added. This key is taken as it is.
ConfigNode *lower_member(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *node);
ConfigNode *lower_copy(Lowering *lowering, ConfigNode *to, const char *key, const ConfigNode *node); // with dots

// Adds a component of this type to root's `section`. Its id, the result's `key`, is the name made valid and unique.
ConfigNode *lower_component(Lowering *lowering, ConfigNode *root, const char *section, const char *name,
                            const char *type, const ConfigNode *at);

// A path for the file sink, to which a "%" would start a part of a date.
const char *path_without_dates(Arena *arena, Str path);
