// clickhouse.h: what the two parts of the clickhouse_series sink share. It makes blocks, and leaves all inserting to
// the clickhouse sink, whose state it extends.
//
//     clickhouse.c   options, tables, and single points, which workers turn into blocks at once
//     admission.c    whole series, which wait in a lane of their own until a sender has asked what the table lacks
#pragma once

#include "series/table.h"
#include "sinks/clickhouse/sink.h"
#include "sinks/series/graphite_rows.h"
#include "sinks/series/writer.h"

typedef struct {
    ClickHouse ch;
    Layout layout;
    const char *index_table, *tagged_table, *rollup;
    bool utc_dates, verify;

    const Zone *zone;
    const char *address;
    Str tables[GRAPHITE_TABLES], waiting_room; // destinations
    pthread_mutex_t creating;
    _Atomic bool has_tables;

    // For the one sender that is admitting series.
    GraphiteRows rows;
    Map unsettled; // from a key to the times of its rows that may not have reached the table yet
    bool knows_unsettled;
    bool joins_blocks; // series come a few at a time, and each parcel costs the server a query
} SeriesSink;

static inline LaneName waiting_lane(const SeriesSink *sink)
{
    return (LaneName){sink->waiting_room, .solo = !sink->joins_blocks};
}

// The parcel passes for one of the table of points.
bool admit_series(SeriesSink *sink, Delivery *delivery);
void unsettled_free(Map *unsettled);
