#include "cli/monitor/charts.h"

#include "cli/control.h"
#include "clickhouse/link.h"
#include "clickhouse/sql.h"
#include "codec/json.h"
#include "sinks/clickhouse/advice.h"

#include <inttypes.h>

enum { TIMEOUT_MS = 20000, POINTS = 180 };

static const struct {
    const char *name;
    int64_t seconds, fresh_ms;
} spans[] = {{"15m", 900, 2000}, {"1h", 3600, 5000}, {"24h", 86400, 60000}, {"7d", 604800, 300000}};

struct Charts {
    const ClickHouse *sink;
    Link link;
    Cancel *cancel;

    pthread_mutex_t lock;
    pthread_t thread;
    enum { THREAD_NONE, THREAD_ASKING, THREAD_DONE } state;
    size_t asked; // the span
    struct {
        Buf json;
        int64_t stale_ms;
    } answers[COUNT(spans)];
};

// Each series gives its last value in each step, or its rate since the step before; a counter that fell gives nothing.
// Only whole disks and real interfaces are summed, as the others repeat their traffic.
#define CHARTS_SQL                                                                                              \
    "SELECT line, toInt64(max(at)) AS last, toFloat64(sum(if(is_counter, (v - v0) / (at - at0), v))) FROM ("    \
    " SELECT *, endsWith(n, '_total') AS is_counter, lagInFrame(v) OVER w AS v0, lagInFrame(at) OVER w AS at0," \
    "  if(n = 'cpu_seconds_total', concat('cpu_', g['mode']), n) AS line FROM ("                                \
    "  SELECT toString(metric_name) AS n, CAST(tags, 'Map(String, String)') AS g,"                              \
    "   intDiv(toUnixTimestamp(timestamp), %" PRId64 ") AS step, toFloat64(argMax(value, timestamp)) AS v,"     \
    "   toFloat64(toDateTime64(max(timestamp), 3)) AS at FROM %.*s"                                             \
    "  WHERE host = %s AND timestamp >= toDateTime(%" PRId64 ") AND metric_name IN ('cpu_seconds_total',"       \
    "   'memory_total_bytes', 'memory_available_bytes', 'network_receive_bytes_total',"                         \
    "   'network_transmit_bytes_total', 'disk_read_bytes_total', 'disk_written_bytes_total')"                   \
    "   AND NOT match(tags['device'], '^(lo$|veth|br-|docker|virbr|bond|loop|ram|zram|dm-|md)"                  \
    "|^(sd|vd|xvd)[a-z]+[0-9]+$|^(nvme|mmcblk).*p[0-9]+$')"                                                     \
    "  GROUP BY n, g, step)"                                                                                    \
    " WINDOW w AS (PARTITION BY n, g ORDER BY step))"                                                           \
    " WHERE NOT is_counter OR (at0 > 0 AND v >= v0) GROUP BY line, step ORDER BY step"

static Value ask(Charts *charts, Arena *arena, int64_t seconds)
{
    Str table = charts->sink->only_destination;
    // The shortest span shows every sample, so that a rate appears with the second.
    int64_t now = timestamp_now().seconds, step = seconds == spans[0].seconds ? 1 : seconds / POINTS;
    Buf host = {.arena = arena};
    sql_literal(&host, str_of(charts->sink->globals->hostname));
    Str sql = str_of(arena_format(arena, CHARTS_SQL, step, STR_ARG(table), buf_text(&host), now - seconds));
    Rows rows = {0};
    Failure failure = {0};
    const Globals *globals = charts->sink->globals;
    if ((!charts->link.client &&
         !link_open(&charts->link, charts->sink->endpoints.items, globals->data_dir, globals->embedded.memory_bytes,
                    TIMEOUT_MS, charts->cancel, &failure.error)) ||
        (!client_select(charts->link.client, sql, (TextMap){0}, arena, &rows, &failure) &&
         failure.code != CODE_UNKNOWN_TABLE))
        return RECORD(arena, {"error", value_string(arena_copy(arena, str_of(failure.error.text)))});
    Value points = array_new(arena, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        array_push(arena, &points, array_of(arena, rows_at(&rows, i), rows.width));
    return RECORD(arena, {"table", value_string(table)}, {"from", value_int(now - seconds)}, {"until", value_int(now)},
                  {"step", value_int(step)}, {"points", points});
}

static void *refresh(void *argument)
{
    Charts *charts = argument;
    AUTO(arena_free) Arena arena = {0};
    size_t span = charts->asked;
    Value answer = ask(charts, &arena, spans[span].seconds);
    LOCK(&charts->lock);
    charts->answers[span].json.len = 0;
    json_print(&charts->answers[span].json, answer);
    charts->answers[span].stale_ms = monotonic_ms() + spans[control_text(&arena, answer, "error") ? 1 : span].fresh_ms;
    charts->state = THREAD_DONE;
    return NULL;
}

bool charts_print(Charts *charts, Str name, Buf *out)
{
    size_t span = 0;
    while (span < COUNT(spans) && !str_is(name, spans[span].name))
        span++;
    if (span == COUNT(spans))
        return false;
    LOCK(&charts->lock);
    if (charts->state != THREAD_ASKING && monotonic_ms() >= charts->answers[span].stale_ms) {
        if (charts->state == THREAD_DONE)
            pthread_join(charts->thread, NULL);
        charts->state = THREAD_ASKING;
        charts->asked = span;
        charts->thread = thread_start("charts", refresh, charts);
    }
    Str json = buf_str(&charts->answers[span].json);
    buf_add(out, json.len > 0 ? json : STR("{\"pending\":true}"));
    return true;
}

static bool stores_host_metrics(const Component *component)
{
    const ClickHouse *sink = as_clickhouse(component);
    if (!sink || sink->only_destination.len == 0)
        return false;
    VEC_EACH (input, &component->inputs)
        if (strcmp(input->from->type->name, "host_metrics") == 0)
            return true;
    return false;
}

Charts *charts_new(const Graph *graph)
{
    VEC_EACH (component, &graph->components) {
        if (stores_host_metrics(*component)) {
            Charts *charts = NEW(Charts);
            *charts = (Charts){(*component)->self, .cancel = cancel_new(), .lock = PTHREAD_MUTEX_INITIALIZER};
            return charts;
        }
    }
    return NULL;
}

void charts_free(Charts *charts)
{
    if (!charts)
        return;
    cancel_fire(charts->cancel);
    pthread_mutex_lock(&charts->lock);
    bool has_thread = charts->state != THREAD_NONE;
    pthread_mutex_unlock(&charts->lock);
    if (has_thread)
        pthread_join(charts->thread, NULL);
    link_close(&charts->link);
    cancel_free(charts->cancel);
    for (size_t i = 0; i < COUNT(spans); i++)
        buf_free(&charts->answers[i].json);
    free(charts);
}
