// table.h: what an encoder needs to know of a table. It never changes, so any number of threads may share it.
#pragma once

#include "clickhouse/type.h"

// A row of DESCRIBE TABLE.
typedef struct {
    Str name, type;
    Str default_kind; // "", "DEFAULT", "MATERIALIZED", "ALIAS" or "EPHEMERAL"
    Str default_expression, comment;
} ChDescription;

typedef struct ChTable ChTable;

// Copies what it is given. `server_zone` is the server's timezone(). The table must outlive its encoders.
ChTable *ch_table_new(const ChDescription *columns, size_t count, Str server_zone);
void ch_table_free(ChTable *table);
