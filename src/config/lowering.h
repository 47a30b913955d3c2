// lowering.h: how the files of another tool become a native config. The dialects themselves are in src/dialects.
#pragma once

#include "config/report.h"

typedef enum {
    VARIABLES_NATIVE,  // $NAME, ${NAME}, ${NAME:-default}, $$ and the rest, anywhere
    VARIABLES_BRACED,  // only the forms in braces, so that "$name" and "$$" are text
    VARIABLES_BY_CALL, // nowhere, but for what the dialect passes to lowering_expand()
} VariableSyntax;

typedef struct {
    Arena *arena; // the config's
    Report *report;
    const struct ConfigInput *input;
    Expansions *expansions;
} Lowering;

typedef struct Dialect {
    const char *name; // the tool's
    VariableSyntax variables;

    // By a file's top-level keys. It is not asked about a file that has `sources`, `transforms` or `sinks`.
    bool (*recognises)(const ConfigNode *root);

    // Gives the native tree for all of the dialect's files, which are merged first: their top-level lists are joined,
    // and millrace's own `data_dir`, `timezone`, `memory_bytes`, `spool` and `embedded` are taken out. The result may
    // share nodes with `root`, and may be NULL after an error.
    ConfigNode *(*lower)(Lowering *lowering, const ConfigNode *root);

    const char *verbatim_keys; // of YAML, whose values hold no variables, with blanks between them; or NULL
} Dialect;

// A copy of a tree with $NAME and ${NAME} expanded in its scalars. An unset variable is an error. NULL gives NULL.
ConfigNode *lowering_expand(Lowering *lowering, const ConfigNode *node);
