// clickhouse_rows.h: an encoder for tests, over a table that is described in a few words.
#pragma once

#include "clickhouse/encoder.h"
#include "test.h"

typedef struct {
    ChTable *table;
    ChEncoder *encoder;
    ChRules rules;
    ChFault fault;
} Fixture;

// Each column is "name|type", or "name|type|default kind|expression". The server's zone is Europe/Oslo.
#define TABLE(t, ...) AUTO(fixture_free) Fixture t = fixture_new((const char *const[]){__VA_ARGS__, NULL})
Fixture fixture_new(const char *const *columns);
void fixture_free(Fixture *t);

// "" if the row is taken, else the fault.
const char *add_value(Fixture *t, Value row);
#define expect_added(t, json) assert_string_equal(add_value(&(t), from_json(json)), "")
#define expect_fault(t, json, text) assert_string_equal(add_value(&(t), from_json(json)), text)

Str only_block(Fixture *t); // finishes a batch of one group
ChBlock read_block(Str bytes);
Value rows_of(Str bytes);

// Finishes the batch, and gives for each group an array of its rows.
Value finish_groups(Fixture *t);
