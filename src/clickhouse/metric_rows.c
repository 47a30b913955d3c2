#include "clickhouse/metric_rows.h"

#include "base/number.h"
#include "event/record.h"

#include <math.h>

// What all the rows of one metric have in common.
typedef struct {
    Arena *arena;
    Str name;
    Value tags;
    Value host, kind, namespace, source, timestamp;
    Value rows;
    Error *err;
} Sample;

// Null unless the value is an object that has the key.
static inline Value get(Value object, Key key)
{
    const Value *found = object.kind == VALUE_OBJECT ? object_get(object.object, key) : NULL;
    return found ? *found : value_null();
}

// JSON has no infinity, so text stands for it.
static bool get_number(const Sample *s, Value object, Key key, double *number)
{
    Value value = get(object, key);
    if (value_is_number(value))
        *number = as_double(value);
    else if (value.kind != VALUE_STRING || !number_parse_float(as_str(value), number))
        return fail(s->err, ERR_DATA, "its `%s` is not a number", key.ptr);
    return true;
}

static bool get_array(const Sample *s, Value object, Key key, Value *array)
{
    *array = get(object, key);
    return array->kind == VALUE_ARRAY || fail(s->err, ERR_DATA, "its `%s` is not an array", key.ptr);
}

static void add_row(Sample *s, const char *suffix, Value tags, Value value)
{
    Value name = value_string(*suffix ? str_of(arena_format(s->arena, "%.*s%s", STR_ARG(s->name), suffix)) : s->name);
    array_push(s->arena, &s->rows,
               RECORD(s->arena, {"host", s->host}, {"kind", s->kind}, {"metric_name", name}, {"name", name},
                      {"namespace", s->namespace}, {"source", s->source}, {"tags", tags}, {"timestamp", s->timestamp},
                      {"value", value}));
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

static void add_totals(Sample *s, double sum, double count)
{
    add_row(s, "_sum", s->tags, value_float(sum));
    add_row(s, "_count", s->tags, value_float(count));
}

// The value goes as it is, so that an integer keeps all its digits.
static bool add_plain(Sample *s, Value body)
{
    Value value = get(body, KEY("value"));
    if (!value_is_number(value) && !get_number(s, body, KEY("value"), &(double){0}))
        return false;
    add_row(s, "", s->tags, value);
    return true;
}

static bool add_set(Sample *s, Value body)
{
    Value values;
    if (!get_array(s, body, KEY("values"), &values))
        return false;
    add_row(s, "", s->tags, value_float(values.len));
    return true;
}

// A metric's buckets each count their own samples, and Prometheus's count all up to their limit.
static bool add_histogram(Sample *s, Value body)
{
    Value buckets;
    double sum, count, limit = 0, in_bucket, so_far = 0;
    if (!get_array(s, body, KEY("buckets"), &buckets) || !get_number(s, body, KEY("sum"), &sum) ||
        !get_number(s, body, KEY("count"), &count))
        return false;
    for (size_t i = 0; i < buckets.len; i++) {
        Value bucket = array_items(buckets)[i];
        if (!get_number(s, bucket, KEY("upper_limit"), &limit) || !get_number(s, bucket, KEY("count"), &in_bucket))
            return false;
        so_far += in_bucket;
        if (limit != INFINITY)
            add_row(s, "_bucket", tags_with(s, STR("le"), limit), value_float(so_far));
    }
    add_row(s, "_bucket", tags_with(s, STR("le"), INFINITY), value_float(count));
    add_totals(s, sum, count);
    return true;
}

static bool add_summary(Sample *s, Value body)
{
    Value quantiles;
    double sum, count, quantile, value;
    if (!get_array(s, body, KEY("quantiles"), &quantiles) || !get_number(s, body, KEY("sum"), &sum) ||
        !get_number(s, body, KEY("count"), &count))
        return false;
    for (size_t i = 0; i < quantiles.len; i++) {
        Value item = array_items(quantiles)[i];
        if (!get_number(s, item, KEY("quantile"), &quantile) || !get_number(s, item, KEY("value"), &value))
            return false;
        add_row(s, "", tags_with(s, STR("quantile"), quantile), value_float(value));
    }
    add_totals(s, sum, count);
    return true;
}

// Quantiles cannot be added up, so each observation stays a row, from which a query can work out any of them.
static bool add_distribution(Sample *s, Value body)
{
    Value samples;
    double value, rate, sum = 0, count = 0;
    if (!get_array(s, body, KEY("samples"), &samples))
        return false;
    for (size_t i = 0; i < samples.len; i++) {
        Value sample = array_items(samples)[i];
        if (!get_number(s, sample, KEY("value"), &value) || !get_number(s, sample, KEY("rate"), &rate))
            return false;
        add_row(s, "", rate == 1 ? s->tags : tags_with(s, STR("rate"), rate), value_float(value));
        sum += value * rate;
        count += rate;
    }
    add_totals(s, sum, count);
    return true;
}

static Value or_else(Value value, Value fallback) { return value.kind != VALUE_NULL ? value : fallback; }

bool ch_metric_rows(Arena *arena, Value metric, Value *rows, Error *err)
{
    Value name = get(metric, KEY("name")), tags = get(metric, KEY("tags")), time = get(metric, KEY("timestamp"));
    if (name.kind != VALUE_STRING)
        return fail(err, ERR_DATA, "the metric has no name");
    if (tags.kind != VALUE_OBJECT)
        tags = value_object(object_new(arena, 0));
    Value namespace = get(metric, KEY("namespace"));
    Sample s = {arena,
                as_str(name),
                tags,
                get(tags, KEY("host")),
                get(metric, KEY("kind")),
                namespace,
                or_else(get(tags, KEY("source")), namespace),
                time.kind != VALUE_NULL ? time : value_timestamp(timestamp_now()),
                array_new(arena, 1),
                err};
    const struct {
        Key key;
        bool (*add)(Sample *s, Value body);
    } forms[] = {
        {KEY("gauge"), add_plain},
        {KEY("counter"), add_plain},
        {KEY("aggregated_histogram"), add_histogram},
        {KEY("aggregated_summary"), add_summary},
        {KEY("distribution"), add_distribution},
        {KEY("set"), add_set},
    };
    for (size_t i = 0; i < COUNT(forms); i++) {
        Value body = get(metric, forms[i].key);
        if (body.kind == VALUE_NULL)
            continue;
        if (!forms[i].add(&s, body))
            return fail_in(err, "the %s %s", forms[i].key.ptr, quoted(s.name).text);
        *rows = s.rows;
        return true;
    }
    return fail(err, ERR_DATA, "the metric %s has no value of a kind that can be a row", quoted(s.name).text);
}
