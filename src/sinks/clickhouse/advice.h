// advice.h: what the clickhouse sink can say before a row is sent. None of it changes a table.
//
//     check.c     servers, logins, grants and tables
//     fit.c       what is known of the events, held against a table's columns
//     preview.c   sample events, as a table would hold them
#pragma once

#include "clickhouse/ddl.h"
#include "pipeline/outline.h"
#include "sinks/clickhouse/sink.h"

ClickHouse *as_clickhouse(const Component *component); // NULL if it is anything else

// The servers of a sink that is not running. The embedded one is started, but only if it has been used before.
typedef struct {
    Endpoints endpoints;
    Embedded *embedded;
} Visit;

enum { VISIT_TIMEOUT_MS = 10000 };

bool visit_begin(const ClickHouse *ch, Arena *arena, Visit *visit, Error *err);
void visit_end(Visit *visit);

void clickhouse_check(void *self, Place place, Report *report);
void clickhouse_check_against(const ClickHouse *ch, const Definitions *tables, Place place, Report *report);

// What reaches the sink, as rows: after its `encoding`, and with the fields that a metric offers.
Outlines row_outlines(const ClickHouse *ch, Arena *arena);
void check_fit(const ClickHouse *ch, const Schema *schema, Place place, Report *report);

typedef struct {
    Str column; // or field; may be empty
    const char *reason;
    size_t count;
} Refusal;

// The rows of one table.
typedef struct {
    Str destination;
    VEC(Row) rows;

    // From preview_store().
    const char *remark; // on the table; or NULL
    Rows stored;        // the first few
    size_t stored_count;
    VEC(Refusal) refusals; // the first for each column
    VEC(Str) left_out;     // fields without a column
    VEC(Str) unfilled;     // columns without a default that got no value
} Preview;

typedef VEC(Preview) Previews;

// Sorts events by table. Those that can have none are the refusals of a preview without a destination.
Previews preview_route(ClickHouse *ch, const Event *events, size_t count, Arena *arena);

// Encodes the rows for the live table, or for the one that millrace would create, and decodes them again.
void preview_store(ClickHouse *ch, const Visit *visit, Preview *preview, size_t max_shown, Arena *arena);
