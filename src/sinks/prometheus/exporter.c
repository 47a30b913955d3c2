// The series are kept in memory by the sender, which gets the metrics out of the spool in their order.
#include "base/number.h"
#include "base/thread.h"
#include "codec/prometheus_print.h"
#include "net/server/http.h"
#include "sinks/gather.h"
#include "sinks/prometheus/samples.h"

typedef struct {
    HttpServerOptions http;
    const char *path;
    SampleOptions samples;
    int64_t expire_ms;
    bool suppress_timestamp, distributions_as_summaries;

    HttpServer *server;
    pthread_mutex_t lock;
    Lru table; // of Shown
} Exporter;

typedef struct {
    Series series;
    int64_t changed_ms;
    size_t own_len; // of its name, without the namespace
} Shown;

static bool exporter_prepare(void *self, Setup *setup)
{
    Exporter *e = self;
    Error err;
    return (http_server_check(&e->http, &err) || setup_fail(setup, NULL, "%s", err.text)) &&
           sample_options_prepare(&e->samples, setup);
}

static void exporter_release(void *self) { series_free_all(&((Exporter *)self)->table); }

static void exporter_encode(__attribute__((unused)) void *self, void *state, Work *work, const Event *events,
                            size_t count)
{
    Pile *pile = gather_pile(state, STR(""));
    for (const Event *event = events; event < events + count; event++) {
        pile_add_event(pile, work_arena(work), event);
        pile_check(pile, work, NULL);
    }
}

static void expire(Exporter *e)
{
    for (int64_t now = monotonic_ms();
         e->expire_ms && e->table.oldest && now - ((Shown *)e->table.oldest)->changed_ms > e->expire_ms;)
        series_remove(&e->table, (Series *)e->table.oldest);
}

// Prometheus refuses the whole page if one series has a label twice, as the tags `a.b` and `a_b` would give it.
static bool check_labels(Arena *arena, const Metric *metric, Error *err)
{
    Labels labels = labels_of(arena, metric, NULL, 0);
    FIELD_LIST(names);
    fields_add(arena, &names, STR("__name__"), value_null());
    VEC_EACH (label, &labels) {
        Buf name = {.arena = arena};
        prometheus_print_label_name(&name, label->name);
        fields_add(arena, &names, buf_str(&name), value_null());
    }
    return object_of_fields(arena, names.items, names.count)->count == names.count ||
           fail(err, ERR_DATA,
                "the tags of %s would give a label twice, since a label's name has only letters, digits and _",
                quoted(metric->name).text);
}

static bool exporter_deliver(void *self, Parcel *parcel, Error *err)
{
    Exporter *e = self;
    Arena *arena = parcel->arena;
    Records records = parcel_records(parcel);
    ArenaMark mark = arena_mark(arena);
    int64_t now = monotonic_ms();
    LOCK(&e->lock);
    expire(e);
    VEC_EACH (record, &records) {
        arena_rewind(arena, mark);
        Event event = record_event(arena, *record);
        Metric metric;
        if (!metric_read(arena, event.body, &metric, err)) {
            parcel_reject(parcel, &event, (Fault){.reason = err->text});
            continue;
        }
        metric.wants_quantiles = metric.form == METRIC_DISTRIBUTION && e->distributions_as_summaries;
        samples_bucket(&e->samples, arena, &metric);
        size_t own_len = metric.name.len;
        metric.name = family_name(&e->samples, arena, &metric);
        metric.namespace = value_null();
        Buf key = series_key(arena, &metric);
        Shown *shown = lru_use(&e->table, buf_str(&key), sizeof *shown);
        if (!shown->series.has_value && !check_labels(arena, &metric, err)) {
            series_remove(&e->table, &shown->series);
            parcel_reject(parcel, &event, (Fault){.reason = err->text});
            continue;
        }
        shown->changed_ms = now;
        shown->own_len = own_len;
        samples_accumulate(&e->table, &shown->series, &metric);
        samples_trim(&e->samples, &e->table);
    }
    return true;
}

static void print_samples(const Exporter *e, Buf *out, Arena *arena, const Metric *metric)
{
    Samples samples = samples_of(&e->samples, arena, metric);
    VEC_EACH (sample, &samples) {
        prometheus_print_name(out, metric->name);
        buf_add(out, sample->suffix);
        Labels labels = labels_of(arena, metric, &(Label){sample->label, sample->bound}, sample->label.len > 0);
        VEC_EACH (label, &labels)
            prometheus_print_label(out, arena, label->name, label->value);
        prometheus_print_value(out, sample->value);
        if (!e->suppress_timestamp && metric->timestamp.kind == VALUE_TIMESTAMP) {
            buf_add_char(out, ' ');
            number_print_int(out, timestamp_ms(as_timestamp(metric->timestamp)));
        }
        buf_add_char(out, '\n');
    }
}

// The samples of one family must stand together, under one heading.
static void print_page(Exporter *e, Buf *page)
{
    static const char *const types[] = {[FAMILY_COUNTER] = "counter",
                                        [FAMILY_GAUGE] = "gauge",
                                        [FAMILY_HISTOGRAM] = "histogram",
                                        [FAMILY_SUMMARY] = "summary"};
    AUTO(map_free) Map families = {0};
    AUTO(arena_free) Arena arena = {0};
    LOCK(&e->lock);
    expire(e);
    for (LruEntry *entry = e->table.oldest; entry; entry = entry->newer, arena_reset(&arena)) {
        Metric metric = series_metric(&arena, (Series *)entry);
        Buf name = {.arena = &arena};
        prometheus_print_name(&name, metric.name);
        MapEntry *family = map_claim(&families, buf_str(&name));
        if (!family->value) {
            family->value = NEW(Buf);
            buf_format(family->value, "# HELP %s %s\n# TYPE %s %s\n", family->key.ptr,
                       str_end(family->key) - ((Shown *)entry)->own_len, family->key.ptr, types[family_type(&metric)]);
        }
        print_samples(e, family->value, &arena, &metric);
    }
    Str *names = ARENA_ARRAY(&arena, Str, families.count), *next = names;
    MAP_EACH (family, &families)
        *next++ = family->key;
    qsort(names, families.count, sizeof *names, str_compare_at);
    for (Str *name = names; name < next; name++) {
        Buf *text = map_get(&families, *name);
        buf_add(page, buf_str(text));
        buf_free(text);
        free(text);
    }
}

static void serve(void *context, Exchange *exchange)
{
    Exporter *e = context;
    if (!str_is(exchange->method, "GET") || !str_is(exchange->path, e->path)) {
        exchange_refuse(exchange, 404, "the metrics are at %s", e->path);
        return;
    }
    AUTO(buf_free) Buf page = {0};
    print_page(e, &page);
    exchange_answer(exchange, (HttpAnswer){200, PROMETHEUS_CONTENT_TYPE, buf_str(&page)});
}

static bool exporter_open(void *self, Error *err)
{
    Exporter *e = self;
    e->server = http_server_open(NULL, e->samples.id, &e->http, (HttpHandler){serve, .context = e}, err);
    return e->server != NULL;
}

static void exporter_stop(void *self) { http_server_close(((Exporter *)self)->server); }

static const Option options[] = {
    OPTION_NAMED("address", Exporter, http.listen.address, OPT_TEXT, "127.0.0.1:9598", "Where to listen."),
    OPTION(Exporter, path, OPT_TEXT, "/metrics", "Of the page."),
    OPTION_INLINE(Exporter, samples, sample_options),
    OPTION(Exporter, distributions_as_summaries, OPT_BOOL, "false",
           "Show distributions with `quantiles`, instead of `buckets`."),
    OPTION_NAMED("flush_period_secs", Exporter, expire_ms, OPT_SECONDS, "60",
                 "A series that gets no metric for this long is forgotten. Zero for never."),
    OPTION(Exporter, suppress_timestamp, OPT_BOOL, "false", "Leave out the metrics' times."),
    OPTION_INLINE(Exporter, http, http_server_options),
    {0},
};

const SinkType prometheus_exporter_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "prometheus_exporter",
                  .help = "Serve the latest value of each series, for Prometheus to scrape.",
                  .size = sizeof(Exporter),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .prepare = exporter_prepare,
                  .release = exporter_release},
    .open = exporter_open,
    .stop = exporter_stop,
    GATHERER,
    .encode = exporter_encode,
    .deliver = exporter_deliver,
};
