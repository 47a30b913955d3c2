// table.h: asking a ClickHouse table for series, in graphite-clickhouse's layout or in that of millrace's metrics.
#pragma once

#include "clickhouse/schema.h"
#include "series/series.h"

typedef enum { LAYOUT_GRAPHITE, LAYOUT_METRICS } Layout;
#define LAYOUT_OPTION(Struct)                                                                                    \
    OPTION(Struct, layout, OPT_CHOICE, "graphite",                                                               \
           "`graphite` for the tables of graphite-clickhouse; `metrics` for the one that the `clickhouse` sink " \
           "makes for metrics.",                                                                                 \
           CHOICES("graphite", "metrics"))
#define TABLE_HELP "The table of points. By default it has the layout's name."

const char *layout_word(Layout layout);

typedef struct {
    Layout layout;
    Str name; // as sql_table() prints it
    bool keeps_millis, has_host;
    // Expressions in its columns.
    const char *key, *seconds, *nanos, *value, *metric;
} SeriesTable;

// Fails, as ERR_CONFIG, if the table lacks a column that the layout needs.
bool series_table_open(Arena *arena, Layout layout, Str name, const Schema *schema, SeriesTable *table, Error *err);

typedef struct {
    Str key; // by which the table knows it
    Value metric;
    int64_t first, last; // seconds
    uint64_t rows;       // only from a listing
    Points points;       // only from a fetch
} StoredSeries;

typedef VEC(StoredSeries) StoredList;

Str series_table_key(Arena *arena, const SeriesTable *table, Value metric);

// Those whose keys follow `after`, in order. There are more unless it is empty.
bool series_table_list(Client *client, const SeriesTable *table, Str after, Arena *arena, StoredList *list,
                       Failure *failure);
bool series_table_count(Client *client, const SeriesTable *table, Str after, uint64_t *rows, Failure *failure);

// Gives each series at least its points from `first` to `last`. Of rows that one day a merge will make one,
// `only_latest` takes the one that would stay.
bool series_table_fetch(Client *client, const SeriesTable *table, StoredList wanted, bool only_latest, Arena *arena,
                        Failure *failure);

// A condition for the rows of the series' `points`, which lie between `first` and `last`.
Str series_table_condition(Arena *arena, const SeriesTable *table, StoredList series);

// Whether a rule of the table's TTL would already delete a row of this time. If so, *rule is set to it.
bool table_ttl_erases(Client *client, TableName name, int64_t time, Arena *arena, Str *rule, Failure *failure);
