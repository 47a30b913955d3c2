// plan.h: the inside of a ChTable.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "clickhouse/block.h"
#include "clickhouse/table.h"

typedef struct {
    ChHeading heading;
    const ChType *type, *bare;
    enum { CH_DEFAULT_NONE, CH_DEFAULT_LITERAL, CH_DEFAULT_COMPUTED } fallback;
    Value literal;
    size_t computed_at; // its place among the columns with a computed default
} ChPlanned;

// What a field's name leads to.
typedef struct {
    enum {
        CH_TARGET_COLUMN,
        CH_TARGET_PREFIX, // "n", where there is a column "n.a"
        CH_TARGET_UNSUPPORTED,
    } kind;
    size_t column;
    const ChType *type;
} ChTarget;

// The arrays of a flattened Nested, by their places. The server demands equal lengths of any with a common prefix.
typedef VEC(size_t) ChNest;

struct ChTable {
    Arena arena;
    VEC(ChPlanned) columns; // those that can be sent
    size_t computed_count;
    Map targets;
    VEC(ChNest *) nests;
};
