// graphite_rows.h: points as the blocks of graphite-clickhouse's three tables.
//
// The tables have a partition for each month, and an insert makes a part in each that it touches. So a block holds one
// month, and the spool gathers each month's blocks into inserts of their own.
#pragma once

#include "pipeline/sink.h"
#include "series/digests.h"
#include "series/series.h"

typedef enum { TABLE_POINTS, TABLE_INDEX, TABLE_TAGGED, GRAPHITE_TABLES } GraphiteTable;

extern const char *const graphite_columns[GRAPHITE_TABLES]; // for CREATE TABLE

// A lane's variant is this mark and a month, and then the clickhouse sink's own variant.
enum { MONTH_MARK = 'M', MONTH_PREFIX_BYTES = 3 };
Str variant_in_month(Arena *arena, uint16_t month, Str variant);

typedef struct GraphiteName GraphiteName;

typedef struct {
    const GraphiteName *name;
    Points points;
} Slice;

typedef struct {
    uint16_t number; // since January 1970
    int64_t from, until;
    VEC(Slice) slices;
} Month;

enum { SHEET_COLUMNS = 6 };

typedef struct {
    Buf columns[SHEET_COLUMNS];
    size_t rows;
} Sheet;

typedef void BlockTaker(void *context, GraphiteTable table, Str variant, Block block);

// A zeroed one with a zone is empty. One thread uses it at a time.
typedef struct {
    const Zone *zone; // of the column Date
    Digests indexed;  // names and days that have had their rows in the other two tables

    Arena arena;
    VEC(Month) months;
    Month *latest;
    int64_t day_from, day_until;
    uint16_t day;
    Sheet sheets[GRAPHITE_TABLES];
    Buf plain, frames;
} GraphiteRows;

// Copies what it needs of the metric.
const GraphiteName *graphite_rows_name(GraphiteRows *rows, Value metric);
// Borrows the points until they are written.
void graphite_rows_add(GraphiteRows *rows, const GraphiteName *name, Points points);
void graphite_rows_write(GraphiteRows *rows, BlockTaker *take, void *context);
void graphite_rows_free(GraphiteRows *rows);

// The month of a time, in the zone, and when it starts and ends.
Month month_at(const Zone *zone, int64_t time);
