// matcher.h: finding, among a row's fields, the value for each of a table's columns.
#pragma once

#include "clickhouse/convert.h"
#include "clickhouse/plan.h"

// Where each key of a shape leads; NULL for one without a column.
typedef struct {
    const Shape *shape;
    const ChTarget **targets;
    bool unknown_named; // the converter has heard of the keys that have no column
} ChRoute;

typedef struct {
    const ChTable *table;
    const Value **given; // the result: for each column, its value or NULL
    ChRoute routes[64];
    uint64_t *gathered_in, arrays_seen; // for each column, the array of objects from which it was last gathered
} ChMatcher;

void ch_matcher_init(ChMatcher *matcher, const ChTable *table);
void ch_matcher_free(ChMatcher *matcher);

// The values borrow from the row and from the converter's scratch memory. Failure sets the whole fault.
bool ch_matcher_match(ChMatcher *matcher, ChConverter *converter, const Object *row);

// Completes a fault that has its value and reason by naming the column, and returns false.
bool ch_blame_column(ChFault *fault, Str name);
