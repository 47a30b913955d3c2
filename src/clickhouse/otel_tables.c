#include "clickhouse/otel_tables.h"

#include "clickhouse/sql.h"

#include <inttypes.h>

#define LABEL " LowCardinality(String)"
#define PAIRS " Map(LowCardinality(String), String)"
#define TIME " DateTime64(9) CODEC(Delta, ZSTD)"
#define PACKED " CODEC(ZSTD)"
#define FILTER(name, what) ", INDEX " name " " what " TYPE bloom_filter(0.01) GRANULARITY 1"

#define ORIGIN \
    "ServiceName" LABEL ", ResourceAttributes" PAIRS PACKED ", ScopeName String" PACKED ", ScopeVersion" LABEL
#define SCHEMAS ", ResourceSchemaUrl" LABEL ", ScopeSchemaUrl" LABEL ", ScopeAttributes" PAIRS PACKED
#define TRACED "Timestamp" TIME ", TraceId String" PACKED ", SpanId String" PACKED ", " ORIGIN
#define POINT                                                                                                   \
    "TimeUnix" TIME ", StartTimeUnix" TIME ", MetricName" LABEL ", Attributes" PAIRS PACKED ", " ORIGIN SCHEMAS \
    ", ScopeDroppedAttrCount UInt32, MetricDescription" LABEL ", MetricUnit" LABEL ", Flags UInt32"
#define EXEMPLARS                                 \
    ", Exemplars Nested(FilteredAttributes" PAIRS \
    ", TimeUnix DateTime64(9), Value Float64, SpanId String, TraceId String)"
#define NUMBER POINT ", Value Float64" PACKED EXEMPLARS
#define TOTALS POINT ", Count UInt64" PACKED ", Sum Float64" PACKED
#define HISTOGRAM TOTALS ", Min Float64, Max Float64, AggregationTemporality Int32" EXEMPLARS
#define BY_SERIES "TimeUnix", "ServiceName, MetricName, toStartOfHour(TimeUnix), cityHash64(Attributes), TimeUnix"

typedef struct {
    const char *telltale; // a field that the tables after it lack
    const char *columns, *time, *order;
} Layout;

static const Layout layouts[] = {
    {"SpanAttributes",
     TRACED ", ParentSpanId String" PACKED ", TraceState String, SpanName" LABEL ", SpanKind" LABEL
            ", SpanAttributes" PAIRS PACKED ", Duration UInt64" PACKED ", StatusCode" LABEL
            ", StatusMessage String" PACKED ", Events Nested(Timestamp DateTime64(9), Name" LABEL ", Attributes" PAIRS
            ")"
            ", Links Nested(TraceId String, SpanId String, TraceState String, Attributes" PAIRS
            ")" FILTER("by_trace", "TraceId") FILTER("by_attribute", "mapValues(SpanAttributes)"),
     "Timestamp", "ServiceName, SpanName, toDateTime(Timestamp)"},
    {"LogAttributes",
     TRACED SCHEMAS ", TimestampTime DateTime DEFAULT toDateTime(Timestamp), TraceFlags UInt8, SeverityText" LABEL
                    ", SeverityNumber UInt8, Body String" PACKED ", LogAttributes" PAIRS PACKED
                    ", EventName" LABEL FILTER("by_trace", "TraceId")
                        FILTER("by_attribute", "mapValues(LogAttributes)"),
     "Timestamp", "toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp"},
    {"ValueAtQuantiles", TOTALS ", ValueAtQuantiles Nested(Quantile Float64, Value Float64)", BY_SERIES},
    {"PositiveOffset",
     HISTOGRAM ", Scale Int32, ZeroCount UInt64, PositiveOffset Int32, PositiveBucketCounts Array(UInt64)" PACKED
               ", NegativeOffset Int32, NegativeBucketCounts Array(UInt64)" PACKED,
     BY_SERIES},
    {"BucketCounts", HISTOGRAM ", BucketCounts Array(UInt64)" PACKED ", ExplicitBounds Array(Float64)" PACKED,
     BY_SERIES},
    {"IsMonotonic", NUMBER ", AggregationTemporality Int32, IsMonotonic Bool", BY_SERIES},
    {"MetricName", NUMBER, BY_SERIES},
};

// Grafana looks a trace's time up here first, so that it need not search all spans for it.
static const Layout trace_times = {NULL, "TraceId String" PACKED ", Start DateTime, End DateTime", "Start",
                                   "TraceId, Start"};

static const char *name_with(Arena *arena, TableName name, const char *suffix)
{
    Buf out = {.arena = arena};
    sql_table(&out, name.database, str_of(arena_format(arena, "%.*s%s", STR_ARG(name.table), suffix)));
    return buf_text(&out);
}

static Str create(Arena *arena, const char *table, const Layout *layout, uint64_t ttl_days)
{
    Buf sql = {.arena = arena};
    buf_format(&sql, "CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = MergeTree PARTITION BY toDate(%s) ORDER BY (%s)",
               table, layout->columns, layout->time, layout->order);
    if (ttl_days)
        buf_format(&sql, " TTL toDateTime(%s) + INTERVAL %" PRIu64 " DAY", layout->time, ttl_days);
    buf_add_text(&sql, " SETTINGS ttl_only_drop_parts = 1, " SAFE_TABLE_SETTINGS);
    return buf_str(&sql);
}

static bool has(const Object *row, const char *field) { return object_get(row, key_of(str_of(field))); }

Statements otel_create_table(Arena *arena, TableName name, const Object *row, uint64_t ttl_days)
{
    const Layout *layout = layouts;
    while (layout < layouts + COUNT(layouts) && !has(row, layout->telltale))
        layout++;
    if (layout == layouts + COUNT(layouts) || !has(row, "ResourceAttributes") || !has(row, "ScopeName"))
        return (Statements){0};
    const char *table = name_with(arena, name, ""), *times = name_with(arena, name, "_trace_id_ts");
    if (layout != layouts)
        return (Statements){{create(arena, table, layout, ttl_days)}, 1};
    const char *view =
        arena_format(arena,
                     "CREATE MATERIALIZED VIEW IF NOT EXISTS %s TO %s AS SELECT TraceId, min(Timestamp) AS "
                     "Start, max(Timestamp) AS End FROM %s WHERE notEmpty(TraceId) GROUP BY TraceId",
                     name_with(arena, name, "_trace_id_ts_mv"), times, table);
    return (Statements){
        {create(arena, table, layout, ttl_days), create(arena, times, &trace_times, ttl_days), str_of(view)}, 3};
}
