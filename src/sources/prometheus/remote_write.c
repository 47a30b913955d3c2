// The prometheus_remote_write source, for version 1 of the protocol.
#include "codec/json.h"
#include "codec/protobuf.h"
#include "codec/quota.h"
#include "sources/decoding/decoder.h"
#include "sources/decoding/requests.h"
#include "sources/prometheus/families.h"

enum { WRITE_SERIES = 1, WRITE_METADATA = 3 };
enum { SERIES_LABELS = 1, SERIES_SAMPLES, SERIES_HISTOGRAMS = 4 };
enum { SCHEMA_CUSTOM_BOUNDS = -53 };

typedef struct {
    Receiver receiver;
    const char *path;
    bool skip_nan_values;
    enum { CONFLICT_REJECT, CONFLICT_IGNORE } metadata_conflict_strategy;
} RemoteWrite;

typedef struct {
    const RemoteWrite *options;
    Families families;
    Arena *arena;
    const Shape *tags; // of the series before, or NULL
    Quota quota;       // for a series' labels, and then for each of its histograms
    bool malformed;    // also set to stop at a spent quota
} Writing;

static inline bool may_grow(Writing *w) { return quota_lasts(&w->quota) || !(w->malformed = true); }

static bool read_metadata(Writing *w, Str bytes, Error *err)
{
    static const FamilyType types[] = {FAMILY_GAUGE,     FAMILY_COUNTER,   FAMILY_GAUGE,
                                       FAMILY_HISTOGRAM, FAMILY_HISTOGRAM, FAMILY_SUMMARY};
    Str name = {0};
    FamilyType type = FAMILY_GAUGE;
    for (Proto in = proto_open(bytes, &w->malformed); proto_next(&in);)
        if (in.tag == PROTO_VARINT(1) && in.number < COUNT(types))
            type = types[in.number];
        else if (in.tag == PROTO_BYTES(2))
            name = in.bytes;
    return families_declare(&w->families, name, type) || w->options->metadata_conflict_strategy == CONFLICT_IGNORE ||
           fail(err, ERR_DATA, "%s is given two types (metadata_conflict_strategy)", quoted(name).text);
}

static inline Value time_of(Writing *w, uint64_t millis)
{
    w->malformed |= !timestamp_in_range((int64_t)millis / 1000);
    return value_timestamp(timestamp_from_units((int64_t)millis, 1000));
}

static void take_sample(Writing *w, MetricHead *head, Str bytes)
{
    uint64_t bits = 0, millis = 0;
    for (Proto in = proto_open(bytes, &w->malformed); proto_next(&in);)
        if (in.tag == PROTO_FIXED64(1))
            bits = in.number;
        else if (in.tag == PROTO_VARINT(2))
            millis = in.number;
    head->timestamp = time_of(w, millis);
    if (w->options->skip_nan_values && isnan(proto_double(bits)))
        work_drop(w->families.work);
    else if (!w->malformed)
        families_add(&w->families, head, proto_double(bits));
}

typedef VEC(double) Numbers;

// The buckets on one side of zero, of a native histogram.
typedef struct {
    VEC(Str) spans;
    Numbers counts;
} Side;

// Doubles stand for themselves, and integers for their difference from the one before.
static void read_numbers(Writing *w, Proto field, uint32_t tag, Numbers *numbers)
{
    Proto list = proto_open(field.tag == tag ? STR("") : field.bytes, &w->malformed);
    list.number = field.number;
    for (bool is_lone = field.tag == tag; (is_lone || proto_next_packed(&list, tag)) && may_grow(w); is_lone = false)
        VEC_PUSH_IN(w->arena, numbers,
                    tag == PROTO_FIXED64(tag >> 3) ? proto_double(list.number)
                                                   : (double)proto_signed(list.number) +
                                                         (numbers->count ? numbers->items[numbers->count - 1] : 0));
}

static int64_t *indexes_of(Writing *w, const Side *side)
{
    int64_t *indexes = ARENA_ARRAY(w->arena, int64_t, side->counts.count), next = 0;
    size_t at = 0;
    VEC_EACH (span, &side->spans) {
        uint64_t length = 0;
        for (Proto in = proto_open(*span, &w->malformed); proto_next(&in);)
            if (in.tag == PROTO_VARINT(1))
                next += (int32_t)proto_signed(in.number);
            else if (in.tag == PROTO_VARINT(2))
                length = in.number;
        for (; length > 0 && at < side->counts.count; length--)
            indexes[at++] = next++;
    }
    w->malformed |= at < side->counts.count;
    return indexes;
}

static void take_histogram(Writing *w, MetricHead *head, Str bytes)
{
    double count = 0, sum = 0, zeros = 0, zero_width = 0;
    int32_t schema = 0;
    Side negative = {0}, positive = {0};
    Numbers bounds = {0};
    head->timestamp = time_of(w, 0);
    w->quota = quota_start(w->arena);
    for (Proto in = proto_open(bytes, &w->malformed); proto_next(&in) && may_grow(w);) {
        uint32_t field = in.tag >> 3;
        Side *side = field <= 10 ? &negative : &positive;
        switch (in.tag) {
        case PROTO_VARINT(1): count = (double)in.number; break;
        case PROTO_FIXED64(2): count = proto_double(in.number); break;
        case PROTO_FIXED64(3): sum = proto_double(in.number); break;
        case PROTO_VARINT(4): schema = (int32_t)proto_signed(in.number); break;
        case PROTO_FIXED64(5): zero_width = proto_double(in.number); break;
        case PROTO_VARINT(6): zeros = (double)in.number; break;
        case PROTO_FIXED64(7): zeros = proto_double(in.number); break;
        case PROTO_BYTES(8):
        case PROTO_BYTES(11): VEC_PUSH_IN(w->arena, &side->spans, in.bytes); break;
        case PROTO_BYTES(9):
        case PROTO_VARINT(9):
        case PROTO_BYTES(12):
        case PROTO_VARINT(12): read_numbers(w, in, PROTO_VARINT(field), &side->counts); break;
        case PROTO_BYTES(10):
        case PROTO_BYTES(13): read_numbers(w, in, PROTO_FIXED64(field), &side->counts); break;
        case PROTO_BYTES(16): read_numbers(w, in, PROTO_FIXED64(field), &bounds); break;
        case PROTO_VARINT(15): head->timestamp = time_of(w, in.number); break;
        default: break;
        }
    }
    size_t bucket_count = negative.counts.count + 1 + positive.counts.count;
    if ((w->malformed |= !quota_allows(&w->quota, bucket_count * (sizeof(Object) + 4 * sizeof(Value)))))
        return;
    Value buckets = array_new(w->arena, bucket_count);
    const int64_t *below = indexes_of(w, &negative), *above = indexes_of(w, &positive);
    for (size_t i = negative.counts.count; i-- > 0;)
        metric_add_bucket(w->arena, &buckets, -metric_bucket_bound(schema, below[i] - 1), negative.counts.items[i]);
    if (zeros > 0)
        metric_add_bucket(w->arena, &buckets, zero_width, zeros);
    for (size_t i = 0; i < positive.counts.count; i++) {
        double limit = schema != SCHEMA_CUSTOM_BOUNDS    ? metric_bucket_bound(schema, above[i])
                       : (size_t)above[i] < bounds.count ? bounds.items[above[i]]
                                                         : INFINITY;
        metric_add_bucket(w->arena, &buckets, limit, positive.counts.items[i]);
    }
    if (!w->malformed)
        families_emit(&w->families, metric_histogram(w->arena, head, buckets, count, sum));
}

// Gives the rest of the series from its first field that is no label.
static MetricHead read_labels(Writing *w, Str series, Str *rest)
{
    MetricHead head = {0};
    FIELD_LIST(labels);
    const char *others = NULL, *field = series.ptr;
    w->quota = quota_start(w->arena);
    for (Proto in = proto_open(series, &w->malformed); proto_next(&in) && may_grow(w); field = in.at) {
        if (in.tag != PROTO_BYTES(SERIES_LABELS)) {
            others = others ? others : field;
            continue;
        }
        Str name, value;
        proto_pair(in.bytes, &name, &value, &w->malformed);
        if (str_eq(name, STR("__name__")))
            head.name = value;
        else
            fields_add(w->arena, &labels, name, value_string(value.ptr ? value : STR("")));
    }
    head.tags = value_object(object_of_fields(w->arena, labels.items, labels.count));
    *rest = others ? str_span(others, str_end(series)) : STR("");
    return head;
}

// The same for the usual series: its name, then the same labels as the one before it, and then its samples.
static bool read_familiar_labels(Writing *w, Str series, MetricHead *head, Str *rest)
{
    Proto in = proto_open(series, &w->malformed);
    Str name, value;
    if (!w->tags || !proto_next(&in) || in.tag != PROTO_BYTES(SERIES_LABELS))
        return false;
    proto_pair(in.bytes, &name, &value, &w->malformed);
    if (!str_eq(name, STR("__name__")))
        return false;
    Object *tags = object_of_shape(w->arena, w->tags, 0);
    *head = (MetricHead){value, value_object(tags)};
    for (size_t i = 0; i < tags->count; i++) {
        if (!proto_next(&in) || in.tag != PROTO_BYTES(SERIES_LABELS))
            return false;
        proto_pair(in.bytes, &name, &value, &w->malformed);
        if (!value.ptr || !str_eq(name, tags->keys[i]))
            return false;
        tags->values[i] = value_string(value);
    }
    *rest = str_span(in.at, in.end);
    while (proto_next(&in))
        if (in.tag == PROTO_BYTES(SERIES_LABELS))
            return false;
    return true;
}

static void take_series(Writing *w, Str series, Request *request)
{
    Str rest;
    MetricHead head;
    if (!read_familiar_labels(w, series, &head, &rest)) {
        head = read_labels(w, series, &rest);
        w->tags = head.tags.object->shape;
    }
    if (UNLIKELY(head.name.len == 0) && !w->malformed) {
        request->problem = "a series has no label __name__";
        request->rejected++;
        unreadable_reject(w->families.work, series,
                          arena_format(w->arena, "%s: %s", request->problem, json_excerpt(head.tags).text));
        return;
    }
    size_t taken = 0;
    for (Proto in = proto_open(rest, &w->malformed); !w->malformed && proto_next(&in);) {
        if (in.tag == PROTO_BYTES(SERIES_SAMPLES))
            take_sample(w, &head, in.bytes);
        else if (in.tag == PROTO_BYTES(SERIES_HISTOGRAMS))
            take_histogram(w, &head, in.bytes);
        if (UNLIKELY(w->families.groups.count > 0) && arena_used(&w->families.arena) > QUOTA_BYTES)
            w->malformed = w->quota.is_spent = true;
        // A series with much history must outlast the slices that its samples fill.
        if (UNLIKELY(++taken == 64))
            head.tags = value_clone(&request->exchange->arena, head.tags);
        if (UNLIKELY(taken >= 64))
            work_checkpoint(w->families.work);
    }
}

static bool decode(const void *self, Request *request, Work *work, Error *err)
{
    Writing w = {self, {work}, work_arena(work)};
    bool ok = true;
    for (Proto in = proto_open(request->body, &w.malformed); ok && proto_next(&in);) {
        // Each step waits for the length before it, in memory that another core has written.
        __builtin_prefetch(in.at + 1024);
        __builtin_prefetch(in.at + 1088);
        if (in.tag == PROTO_BYTES(WRITE_METADATA))
            ok = read_metadata(&w, in.bytes, err);
    }
    for (Proto in = proto_open(request->body, &w.malformed); ok && !w.malformed && proto_next(&in);
         work_checkpoint(work))
        if (in.tag == PROTO_BYTES(WRITE_SERIES))
            take_series(&w, in.bytes, request);
    families_finish(&w.families);
    request->taken = w.families.emitted;
    if (w.quota.is_spent)
        return fail(err, ERR_DATA, "a series cannot be read: " QUOTA_PROBLEM);
    return ok && (!w.malformed || fail(err, ERR_DATA, "the protobuf is damaged, or not a WriteRequest"));
}

static const RequestType *route(const void *self, Exchange *exchange)
{
    static const RequestType write = {decode, {200}, "snappy"};
    // Senders take this status to mean that they should fall back to version 1.
    if (str_find(exchange_header(exchange, "content-type"), STR("io.prometheus.write.v2"))) {
        exchange_refuse(exchange, 415, "only version 1 of remote write is taken, with prometheus.WriteRequest");
        return NULL;
    }
    return exchange_expect_path(exchange, ((const RemoteWrite *)self)->path, true) &&
                   exchange_expect_method(exchange, "POST")
               ? &write
               : NULL;
}

static bool write_prepare(void *self, Setup *setup)
{
    RemoteWrite *s = self;
    s->receiver.route = route;
    s->receiver.self = s;
    return receiver_prepare(&s->receiver, setup, NULL);
}

static bool write_run(void *self, Source *source, Error *err)
{
    return receiver_run(&((RemoteWrite *)self)->receiver, source, err);
}
static void write_release(void *self) { receiver_release(&((RemoteWrite *)self)->receiver); }

static const Option options[] = {
    RECEIVER_OPTIONS(RemoteWrite, receiver, NULL),
    OPTION(RemoteWrite, path, OPT_TEXT, "/", "The path that requests must have."),
    OPTION(RemoteWrite, skip_nan_values, OPT_BOOL, "false",
           "Drop samples that are NaN, as Prometheus's stale markers are."),
    OPTION(RemoteWrite, metadata_conflict_strategy, OPT_CHOICE, "reject",
           "For a request that gives a metric two types: refuse it, or go by the first.", CHOICES("reject", "ignore")),
    {0},
};

const SourceType prometheus_remote_write_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "prometheus_remote_write",
            .help = "Receive Prometheus's remote write.",
            .size = sizeof(RemoteWrite),
            .options = options,
            .gives = EVENT_METRIC,
            .prepare = write_prepare,
            .release = write_release,
        },
    .run = write_run,
    .decode = requests_decode,
    .replay = unreadable_replay,
};
