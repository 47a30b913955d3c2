// matcher.h: finding, among a row's fields, the value for each of a table's columns.
#pragma once

#include "clickhouse/convert.h"
#include "clickhouse/plan.h"

typedef struct {
    uint32_t field;
    const ChTarget *target; // NULL if it has no column
} ChDetour;

// How the keys of one shape reach the columns.
typedef struct {
    const Shape *shape;
    uint32_t *fields;      // for each column, the place + 1 of the key with its name, or zero
    VEC(ChDetour) detours; // the other keys
    bool all_unknown;      // none of those has a column
    bool only_counted;     // likewise, and the converter has been told their names
} ChRoute;

enum { CH_ROUTE_BITS = 6 };

typedef struct {
    const ChTable *table;
    // The result, for ch_matcher_given(): the row's own values and its route, unless a detour reached a column.
    const Value *values;
    const uint32_t *fields;

    ChRoute routes[1 << CH_ROUTE_BITS];
    Value *placed; // what the result points to after detours: a value for each column
    uint32_t *placed_fields;
    uint64_t *gathered_in, arrays_seen; // for each column, the array of objects from which it was last gathered
} ChMatcher;

void ch_matcher_init(ChMatcher *matcher, const ChTable *table);
void ch_matcher_free(ChMatcher *matcher);

// The values borrow from the row and from the converter's scratch memory. Failure sets the whole fault.
bool ch_matcher_match(ChMatcher *matcher, ChConverter *converter, const Object *row);

// NULL if the row has nothing for the column.
static inline const Value *ch_matcher_given(const ChMatcher *matcher, size_t column)
{
    return matcher->fields[column] ? &matcher->values[matcher->fields[column] - 1] : NULL;
}

// Completes a fault that has its value and reason by naming the column, and returns false.
bool ch_blame_column(ChFault *fault, Str name);
