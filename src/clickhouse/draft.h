// draft.h: the columns that would hold some rows, and the statements that make them.
#pragma once

#include "base/map.h"
#include "clickhouse/schema.h"

// Keys can be as varied as values, and a table with a column for each would be of no use.
enum { DRAFT_MAX_COLUMNS = 1000 };

extern const ChHeading metric_columns[]; // for the rows of metrics; ends with a zeroed one

// A zeroed one is empty.
typedef struct {
    Map fields;
    bool has_metrics;
} Draft;

void draft_add_log(Draft *draft, Value row);
void draft_free(Draft *draft);

// On one line. False if no row had a value. Rows are kept for ever if `ttl_days` is zero.
bool draft_create_table(const Draft *draft, TableName name, uint64_t ttl_days, Buf *sql);

// False if the table lacks none of the columns, or has too many already.
bool draft_add_columns(const Draft *draft, TableName name, const Schema *schema, Buf *sql);
