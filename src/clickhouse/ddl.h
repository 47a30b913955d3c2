// ddl.h: tables from CREATE TABLE statements as people write them, for when there is no server to ask.
#pragma once

#include "clickhouse/schema.h"

typedef struct {
    TableName name; // the database is empty if neither the statement nor a USE names one
    Schema *schema;
} Definition;

typedef VEC(Definition) Definitions;

// Adds the tables of a script, and passes over its other statements. Errors are ERR_CONFIG, and start with the line.
// The schemas know their columns and whether they deduplicate, and borrow from the arena.
bool ddl_read(Arena *arena, Str script, Definitions *tables, Error *err);
void definitions_release(Definitions *tables);

Schema *definitions_find(const Definitions *tables, TableName name); // NULL if absent
