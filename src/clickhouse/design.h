// design.h: a table for people to adopt, from what is known of the rows and from samples of them.
// A draft (draft.h) must take whatever comes next, unattended. This is read before it is run, so it can be tighter.
#pragma once

#include "base/map.h"
#include "clickhouse/schema.h"
#include "vrl/type.h"

// Start with {.arena = ...}. It borrows the samples.
typedef struct {
    Arena *arena;
    Map fields;
    size_t samples, types;
    bool has_metrics;
    bool is_open; // a type allows fields that it does not name
} Design;

void design_add_type(Design *design, Type row);
void design_add_sample(Design *design, Value row);
void design_free(Design *design);

// Over several lines, without a semicolon. False if nothing is known of any field. Zero days keeps rows for ever.
bool design_print(const Design *design, TableName name, uint64_t ttl_days, Buf *sql);

const char *design_plain_type(Kinds kinds); // a column's type for values of these kinds
