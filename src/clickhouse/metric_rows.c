#include "clickhouse/metric_rows.h"

#include "base/number.h"
#include "event/metric_data.h"
#include "event/record.h"

#include <math.h>

// What all the rows of one metric have in common.
typedef struct {
    Arena *arena;
    const Metric *metric;
    Value tags;
    Value host, kind, source, timestamp;
    Value *rows;
} Sample;

static ALWAYS_INLINE Value make_row(const Sample *s, Str name, Value tags, Value value)
{
    // As most from Prometheus are. Leaving out three nulls would cost as much as making the row.
    if (!s->host.kind && !s->source.kind && !s->metric->namespace.kind)
        return RECORD(s->arena, {"kind", s->kind}, {"metric_name", value_string(name)}, {"name", value_string(name)},
                      {"tags", tags}, {"timestamp", s->timestamp}, {"value", value});
    return RECORD(s->arena, {"host", s->host}, {"kind", s->kind}, {"metric_name", value_string(name)},
                  {"name", value_string(name)}, {"namespace", s->metric->namespace}, {"source", s->source},
                  {"tags", tags}, {"timestamp", s->timestamp}, {"value", value});
}

static void add_row(const Sample *s, const char *suffix, Value tags, Value value)
{
    Str name = *suffix ? str_of(arena_format(s->arena, "%.*s%s", STR_ARG(s->metric->name), suffix)) : s->metric->name;
    array_push(s->arena, s->rows, make_row(s, name, tags, value));
}

static Value tags_with(const Sample *s, Str key, double number)
{
    Buf text = {.arena = s->arena};
    if (number == INFINITY)
        buf_add(&text, STR("+Inf"));
    else
        number_print_float(&text, number);
    Object *tags = object_copy(s->arena, s->tags.object, 1);
    object_set(s->arena, tags, key_of(key), value_string(buf_str(&text)));
    return value_object(tags);
}

// A metric's buckets each count their own samples, and Prometheus's count all up to their limit. Quantiles cannot be
// added up, so each observation of a distribution stays a row, from which a query can work out any of them.
static void add_points(const Sample *s)
{
    const Metric *metric = s->metric;
    double so_far = 0;
    VEC_EACH (point, &metric->points) {
        so_far += point->amount;
        if (metric->form == METRIC_SUMMARY)
            add_row(s, "", tags_with(s, STR("quantile"), point->at), value_float(point->amount));
        else if (metric->form == METRIC_DISTRIBUTION)
            add_row(s, "", point->amount == 1 ? s->tags : tags_with(s, STR("rate"), point->amount),
                    value_float(point->at));
        else if (point->at != INFINITY)
            add_row(s, "_bucket", tags_with(s, STR("le"), point->at), value_float(so_far));
    }
    if (metric->form == METRIC_HISTOGRAM)
        add_row(s, "_bucket", tags_with(s, STR("le"), INFINITY), value_float(metric->count));
    add_row(s, "_sum", s->tags, value_float(metric->sum));
    add_row(s, "_count", s->tags, value_float(metric->count));
}

static inline Value member_or(Value object, Key key, Value fallback)
{
    const Value *found = object_get(object.object, key);
    return value_shared(found && found->kind != VALUE_NULL ? *found : fallback);
}

bool ch_metric_rows(Arena *arena, Value body, Value *rows, Error *err)
{
    Metric metric;
    if (!metric_read(arena, body, &metric, err))
        return false;
    Value tags =
        metric.tags.kind == VALUE_OBJECT ? value_object(metric.tags.object) : value_object(object_new(arena, 0));
    // A time in another form than a timestamp is for its column to read.
    Value time =
        metric.timestamp.kind ? value_shared(metric.timestamp) : member_or(body, KEY("timestamp"), value_null());
    Sample s = {arena,
                &metric,
                tags,
                member_or(tags, KEY("host"), value_null()),
                value_string(metric.is_incremental ? STR("incremental") : STR("absolute")),
                member_or(tags, KEY("source"), metric.namespace),
                time.kind != VALUE_NULL ? time : value_timestamp(timestamp_now()),
                rows};
    if (metric.form > METRIC_SET) {
        *rows = array_new(arena, metric.points.count + 3);
        add_points(&s);
    } else {
        Value row = make_row(&s, metric.name, tags,
                             metric.form == METRIC_SET ? value_float(metric.value.len) : value_shared(metric.value));
        *rows = array_of(arena, &row, 1);
    }
    return true;
}
