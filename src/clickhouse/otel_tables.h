// otel_tables.h: tables with the columns that the OpenTelemetry Collector's ClickHouse exporter gives its own, which
// Grafana's and ClickStack's views expect.
#pragma once

#include "clickhouse/schema.h"
#include "event/object.h"

typedef struct {
    Str items[3];
    size_t count;
} Statements;

// What creates the table for a row of the opentelemetry source; none for any other row. The table's own statement
// comes first. Zero days keeps rows for ever.
Statements otel_create_table(Arena *arena, TableName name, const Object *row, uint64_t ttl_days);
