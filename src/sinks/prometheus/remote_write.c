// A record is one sample: its family's type, the length of the family's name, and a TimeSeries message.
#include "base/thread.h"
#include "base/utf8.h"
#include "codec/protobuf.h"
#include "pipeline/template.h"
#include "sinks/prometheus/samples.h"
#include "sinks/remote.h"

enum { REQUEST_SERIES = 1, REQUEST_METADATA = 3 };
enum { SERIES_LABEL = 1, SERIES_SAMPLE = 2 };

#define NAME_LABEL STR("__name__")

typedef struct {
    const char *endpoint, *tenant_text;
    bool unconfined;
    int64_t expire_ms;
    SampleOptions samples;
    BatchOptions batch;
    Upload upload;

    Template tenant;
    pthread_mutex_t lock;
    Lru totals;
} RemoteWrite;

// A series that is incremental, or has no time of its own. A server takes one sample for each millisecond, so such a
// series gives one for each batch.
typedef struct {
    Series series;
    size_t tenant_len; // the key ends with the tenant
    int64_t used_ms, sent_time;
} Total;

typedef struct {
    Gatherer gatherer;
    Map changed; // the keys of totals
    Buf record;
} Encoder;

static bool remote_write_prepare(void *self, Setup *setup)
{
    RemoteWrite *r = self;
    r->upload.splits_bad_requests = true;
    return upload_prepare(&r->upload, setup, "endpoint", r->endpoint) && sample_options_prepare(&r->samples, setup) &&
           template_prepare(&r->tenant, r->tenant_text, !r->unconfined, setup, "tenant_id");
}

static void remote_write_release(void *self) { series_free_all(&((RemoteWrite *)self)->totals); }

static bool remote_write_start(void *self, Sink *sink, Pace *pace, __attribute__((unused)) Error *err)
{
    RemoteWrite *r = self;
    r->upload.cancel = sink_cancel(sink);
    *pace = pace_of(&r->batch, &r->upload.request);
    return true;
}

static void put_label(Buf *out, Arena *arena, Label label)
{
    size_t begun = proto_begin(out, SERIES_LABEL);
    proto_put_bytes(out, 1, utf8_lossy(arena, label.name));
    proto_put_bytes(out, 2, utf8_lossy(arena, label.value));
    proto_end(out, begun);
}

static void write_metric(RemoteWrite *r, Encoder *encoder, Work *work, Str tenant, const Metric *metric, int64_t time)
{
    Arena *arena = work_arena(work);
    Pile *pile = gather_pile(&encoder->gatherer, tenant);
    Str family = utf8_lossy(arena, family_name(&r->samples, arena, metric));
    Samples samples = samples_of(&r->samples, arena, metric);
    VEC_EACH (sample, &samples) {
        Str name = sample->suffix.len == 0
                       ? family
                       : str_of(arena_format(arena, "%.*s%.*s", STR_ARG(family), STR_ARG(sample->suffix)));
        Label own[] = {{NAME_LABEL, name}, {sample->label, sample->bound}};
        Labels labels = labels_of(arena, metric, own, sample->label.len > 0 ? 2 : 1);
        Buf *out = &encoder->record;
        out->len = 0;
        wire_put_u8(out, (uint8_t)family_type(metric));
        wire_put_varint(out, family.len);
        VEC_EACH (label, &labels)
            put_label(out, arena, *label);
        size_t begun = proto_begin(out, SERIES_SAMPLE);
        proto_put_double(out, 1, sample->value);
        proto_put_varint(out, 2, (uint64_t)time);
        proto_end(out, begun);
        pile_add_record(pile, buf_str(out));
    }
    pile_check(pile, work, &r->batch);
}

static void accumulate(RemoteWrite *r, Encoder *encoder, Work *work, Str tenant, const Metric *metric)
{
    Buf key = series_key(work_arena(work), metric);
    buf_add(&key, tenant);
    map_set(&encoder->changed, buf_str(&key), encoder);
    work_await_turn(work);
    LOCK(&r->lock);
    Total *total = lru_use(&r->totals, buf_str(&key), sizeof *total);
    int64_t now = monotonic_ms();
    if (r->expire_ms && now - total->used_ms > r->expire_ms)
        total->series.has_value = false;
    total->tenant_len = tenant.len;
    total->used_ms = now;
    samples_accumulate(&r->totals, &total->series, metric);
}

static void remote_write_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    RemoteWrite *r = self;
    Arena *arena = work_arena(work);
    for (const Event *event = events; event < events + count; event++) {
        ArenaMark mark = arena_mark(arena);
        Metric metric;
        Str tenant = work_destination(work);
        Error err;
        if (!metric_read(arena, event->body, &metric, &err) ||
            (tenant.len == 0 && !template_is_constant(&r->tenant) &&
             !template_render(&r->tenant, event, arena, &tenant, &err))) {
            work_reject(work, event, (Fault){.reason = err.text});
            continue;
        }
        samples_bucket(&r->samples, arena, &metric);
        if (metric.is_incremental || metric.timestamp.kind == VALUE_NULL)
            accumulate(r, state, work, tenant, &metric);
        else
            write_metric(r, state, work, tenant, &metric, timestamp_ms(as_timestamp(metric.timestamp)));
        arena_rewind(arena, mark);
    }
}

static void write_totals(RemoteWrite *r, Encoder *encoder, Work *work)
{
    Arena *arena = work_arena(work);
    Timestamp now = timestamp_now();
    LOCK(&r->lock);
    MAP_EACH (changed, &encoder->changed) {
        Total *total = lru_find(&r->totals, changed->key);
        if (!total)
            continue;
        ArenaMark mark = arena_mark(arena);
        Metric metric = series_metric(arena, &total->series);
        int64_t time = timestamp_ms(metric.timestamp.kind == VALUE_NULL ? now : as_timestamp(metric.timestamp));
        total->sent_time = MAX(time, total->sent_time + 1);
        write_metric(r, encoder, work, str_skip(changed->key, changed->key.len - total->tenant_len), &metric,
                     total->sent_time);
        arena_rewind(arena, mark);
    }
    samples_trim(&r->samples, &r->totals);
}

static void remote_write_finish(void *self, void *state, Work *work)
{
    Encoder *encoder = state;
    if (encoder->changed.count > 0)
        write_totals(self, encoder, work);
    map_free(&encoder->changed);
    gather_finish(self, &encoder->gatherer, work);
}

static void remote_write_encoder_release(void *state)
{
    buf_free(&((Encoder *)state)->record);
    gather_release(state);
}

static Label read_label(Str message)
{
    Label label;
    proto_pair(message, &label.name, &label.value, &(bool){0});
    return label;
}

// As a gauge or a counter that gives the same sample again.
static Event restore_sample(Arena *arena, Str record)
{
    Wire in = {record};
    Metric metric = {.form = wire_u8(&in) == FAMILY_COUNTER ? METRIC_COUNTER : METRIC_GAUGE,
                     .namespace = value_string(STR(""))};
    wire_varint(&in);
    FIELD_LIST(tags);
    bool malformed = false;
    for (Proto series = proto_open(in.rest, &malformed); proto_next(&series);) {
        if (series.tag == PROTO_BYTES(SERIES_LABEL)) {
            Label label = read_label(series.bytes);
            if (str_eq(label.name, NAME_LABEL))
                metric.name = label.value;
            else
                fields_add(arena, &tags, label.name, value_string(label.value));
            continue;
        }
        for (Proto sample = proto_open(series.bytes, &malformed); proto_next(&sample);)
            if (sample.tag == PROTO_FIXED64(1))
                metric.value = value_float(proto_double(sample.number));
            else
                metric.timestamp = value_timestamp(timestamp_from_units((int64_t)sample.number, 1000));
    }
    metric.tags = value_object(object_of_fields(arena, tags.items, tags.count));
    return (Event){metric_body(arena, &metric), .type = EVENT_METRIC};
}

static Str name_in(Str series)
{
    bool malformed = false;
    for (Proto in = proto_open(series, &malformed); proto_next(&in) && in.tag == PROTO_BYTES(SERIES_LABEL);) {
        Label label = read_label(in.bytes);
        if (str_eq(label.name, NAME_LABEL))
            return label.value;
    }
    return STR("");
}

static void write_request(Buf *body, Records records)
{
    AUTO(map_free) Map families = {0};
    AUTO(buf_free) Buf metadata = {0};
    VEC_EACH (record, &records) {
        Wire in = {*record};
        uint8_t type = wire_u8(&in);
        size_t family_len = wire_varint(&in);
        proto_put_bytes(body, REQUEST_SERIES, in.rest);
        MapEntry *family = map_claim(&families, str_take(name_in(in.rest), family_len));
        if (family->value)
            continue;
        family->value = body;
        size_t begun = proto_begin(&metadata, REQUEST_METADATA);
        proto_put_varint(&metadata, 1, type);
        proto_put_bytes(&metadata, 2, family->key);
        proto_end(&metadata, begun);
    }
    buf_add(body, buf_str(&metadata));
}

static Answer send_samples(void *self, Parcel *parcel, Records records, Error *err)
{
    const RemoteWrite *r = self;
    Arena *arena = parcel->arena;
    Buf body = {.arena = arena};
    write_request(&body, records);
    HeaderList headers = {0};
    Str tenant = template_is_constant(&r->tenant) ? r->tenant.text : parcel->lane.destination;
    if (tenant.len > 0)
        headers_offer(arena, &headers, "X-Scope-OrgID", arena_text(arena, tenant));
    VEC_EACH (header, &r->upload.headers)
        headers_offer(arena, &headers, header->name, header->value);
    headers_offer(arena, &headers, "Content-Type", "application/x-protobuf");
    headers_offer(arena, &headers, "X-Prometheus-Remote-Write-Version", "0.1.0");
    return upload_send(&r->upload, parcel, (HttpRequest){"POST", r->endpoint}, headers, buf_str(&body), err);
}

// No parcel overtakes another: a server refuses a sample that is older than the last of its series.
static bool remote_write_deliver(void *self, Parcel *parcel, Error *err)
{
    RemoteWrite *r = self;
    return remote_deliver(r, parcel, &(Remote){send_samples, restore_sample}, &r->upload.request, r->upload.cancel,
                          err);
}

static const Option batch_options[] = {
    BATCH_OPTIONS("2000", "4MiB"),
    OPTION_IGNORED("aggregate", "every sample that has a time of its own is sent"),
    {0},
};

static const Option options[] = {
    OPTION(RemoteWrite, endpoint, OPT_SECRET, NULL, "The whole URL: `http://localhost:9090/api/v1/write`.",
           .required = true),
    OPTION_NAMED("tenant_id", RemoteWrite, tenant_text, OPT_TEXT, "", "A template for the header `X-Scope-OrgID`."),
    OPTION_UNCONFINED(RemoteWrite, unconfined),
    OPTION_INLINE(RemoteWrite, samples, sample_options),
    OPTION_NAMED("expire_metrics_secs", RemoteWrite, expire_ms, OPT_SECONDS, NULL,
                 "An incremental series that has been quiet for this long starts again from zero."),
    OPTION_COMPRESSION(RemoteWrite, upload, "snappy"),
    OPTION(RemoteWrite, batch, OPT_GROUP, NULL, "When a request closes. Each sample counts as an event.",
           .group = batch_options),
    OPTION_INLINE(RemoteWrite, upload, upload_options),
    OPTION_REFUSED("aws", "send through a proxy that signs requests."),
    {0},
};

const SinkType prometheus_remote_write_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "prometheus_remote_write",
                  .help = "Send metrics to Prometheus, or to a store that speaks its remote-write protocol.",
                  .size = sizeof(RemoteWrite),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .prepare = remote_write_prepare,
                  .release = remote_write_release},
    .start = remote_write_start,
    .encoder_size = sizeof(Encoder),
    .encode = remote_write_encode,
    .finish = remote_write_finish,
    .encoder_release = remote_write_encoder_release,
    .sender_size = sizeof(HttpClient *),
    .deliver = remote_write_deliver,
    .sender_release = upload_sender_release,
};
