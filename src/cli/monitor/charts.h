// charts.h: this host's metrics, read back from the ClickHouse table that a graph stores them in.
// The server is asked on a thread of its own, and only when someone looks, so a slow one holds up nothing.
#pragma once

#include "pipeline/graph.h"

typedef struct Charts Charts;

// NULL unless a `host_metrics` source feeds a `clickhouse` sink directly. Borrows the graph.
Charts *charts_new(const Graph *graph);
void charts_free(Charts *charts); // takes NULL

// Appends, as JSON, the latest answer for a span such as "1h", and asks for a newer one. False if the span is unknown.
//     {"table": T, "from": SECONDS, "until": SECONDS, "step": SECONDS, "points": [[LINE, SECONDS, VALUE]...]}
// Before the first answer that is {"pending": true}, and after a failure {"error": TEXT}.
bool charts_print(Charts *charts, Str span, Buf *out);
