#include "event/metric_data.h"

#include "base/number.h"
#include "event/metric.h"

static const struct {
    const char *name, *list, *at, *amount;
} forms[] = {
    [METRIC_COUNTER] = {"counter"},
    [METRIC_GAUGE] = {"gauge"},
    [METRIC_SET] = {"set", "values"},
    [METRIC_DISTRIBUTION] = {"distribution", "samples", "value", "rate"},
    [METRIC_HISTOGRAM] = {"aggregated_histogram", "buckets", "upper_limit", "count"},
    [METRIC_SUMMARY] = {"aggregated_summary", "quantiles", "quantile", "value"},
};

static inline Value member(Value object, Key key)
{
    const Value *found = object.kind == VALUE_OBJECT ? object_get(object.object, key) : NULL;
    return found ? *found : value_null();
}

static Value get(Value object, const char *key) { return member(object, key_of(str_of(key))); }

// JSON has no infinity, so text stands for it.
static bool get_number(Value object, const char *key, double *number, Error *err)
{
    Value value = get(object, key);
    if (value_is_number(value))
        *number = as_double(value);
    else if (value.kind != VALUE_STRING || !number_parse_float(as_str(value), number))
        return fail(err, ERR_DATA, "its `%s` is not a number", key);
    return true;
}

static ALWAYS_INLINE bool read_either(Value value, const char *key, const char *no, const char *yes, bool *is_yes,
                                      Error *err)
{
    Str word = value.kind == VALUE_STRING ? as_str(value) : STR("");
    *is_yes = str_is(word, yes);
    return *is_yes || str_is(word, no) || fail(err, ERR_DATA, "its `%s` is neither %s nor %s", key, no, yes);
}

static bool read_points(Arena *arena, Value body, Value list, Metric *metric, Error *err)
{
    for (size_t i = 0; i < list.len; i++) {
        MetricPoint point;
        if (!get_number(array_items(list)[i], forms[metric->form].at, &point.at, err) ||
            !get_number(array_items(list)[i], forms[metric->form].amount, &point.amount, err))
            return false;
        VEC_PUSH_IN(arena, &metric->points, point);
        metric->sum += point.at * point.amount;
        metric->count += point.amount;
    }
    if (metric->form == METRIC_DISTRIBUTION)
        return read_either(get(body, "statistic"), "statistic", "histogram", "summary", &metric->wants_quantiles, err);
    return get_number(body, "sum", &metric->sum, err) && get_number(body, "count", &metric->count, err);
}

static NOINLINE bool read_form(Arena *arena, Value body, Metric *metric, Error *err)
{
    const char *key = forms[metric->form].list;
    if (!key) {
        metric->value = value_float(0);
        return get_number(body, "value", &metric->value.real, err);
    }
    metric->value = get(body, key);
    if (metric->value.kind != VALUE_ARRAY)
        return fail(err, ERR_DATA, "its `%s` is not an array", key);
    if (metric->form != METRIC_SET)
        return read_points(arena, body, metric->value, metric, err);
    for (size_t i = 0; i < metric->value.len; i++)
        if (array_items(metric->value)[i].kind != VALUE_STRING)
            return fail(err, ERR_DATA, "its `values` are not all strings");
    return true;
}

// Where the parts of a metric are in its body, counting from 1; 0 for one that is absent.
typedef struct {
    const Shape *shape;
    uint32_t name, namespace, tags, timestamp, interval_ms, kind;
    uint32_t forms[COUNT(forms)];
} Places;

static uint32_t place_of(const Object *body, const char *key)
{
    size_t index;
    return object_search(body, str_of(key), &index) ? (uint32_t)index + 1 : 0;
}

static NOINLINE void find_places(Places *places, const Object *body)
{
    *places = (Places){body->shape,
                       place_of(body, "name"),
                       place_of(body, "namespace"),
                       place_of(body, "tags"),
                       place_of(body, "timestamp"),
                       place_of(body, "interval_ms"),
                       place_of(body, "kind")};
    for (size_t i = 0; i < COUNT(forms); i++)
        places->forms[i] = place_of(body, forms[i].name);
}

static inline Value part(const Value *values, uint32_t place, ValueKind kind)
{
    return place && values[place - 1].kind == kind ? value_shared(values[place - 1]) : value_null();
}

bool metric_read(Arena *arena, Value body, Metric *metric, Error *err)
{
    static _Thread_local Places known[64];
    const Object *object = body.kind == VALUE_OBJECT ? body.object : object_new(arena, 0);
    const Value *values = object->values;
    Places *at = &known[(uintptr_t)object->shape * 0x9e3779b97f4a7c15U >> 58];
    if (UNLIKELY(!object->shape || at->shape != object->shape))
        find_places(at, object);

    Value name = part(values, at->name, VALUE_STRING);
    if (name.kind != VALUE_STRING)
        return fail(err, ERR_DATA, "the metric has no name");
    MetricForm form = 0;
    while (form < COUNT(forms) && !(at->forms[form] && values[at->forms[form] - 1].kind != VALUE_NULL))
        form++;
    if (form == COUNT(forms))
        return fail(err, ERR_DATA, "the metric %s has no counter, gauge, set, distribution, histogram or summary",
                    quoted(as_str(name)).text);

    // Field by field: an initializer would first clear the whole struct, with an instruction that is slow to start.
    Value data = values[at->forms[form] - 1];
    metric->name = as_str(name);
    metric->namespace = part(values, at->namespace, VALUE_STRING);
    metric->tags = part(values, at->tags, VALUE_OBJECT);
    metric->timestamp = part(values, at->timestamp, VALUE_TIMESTAMP);
    metric->interval_ms = (uint32_t)part(values, at->interval_ms, VALUE_INT).integer;
    metric->form = form;
    metric->wants_quantiles = false;
    metric->value = member(data, KEY("value"));
    memset(&metric->points, 0, sizeof metric->points);
    metric->sum = metric->count = 0;
    return (read_either(part(values, at->kind, VALUE_STRING), "kind", "absolute", "incremental",
                        &metric->is_incremental, err) &&
            ((form <= METRIC_GAUGE && value_is_number(metric->value)) || read_form(arena, data, metric, err))) ||
           fail_in(err, "the %s %s", forms[form].name, quoted(metric->name).text);
}

static Value list_points(Arena *arena, const Metric *metric)
{
    Value list = array_new(arena, metric->points.count);
    VEC_EACH (point, &metric->points) {
        if (metric->form == METRIC_HISTOGRAM)
            metric_add_bucket(arena, &list, point->at, point->amount);
        else if (metric->form == METRIC_SUMMARY)
            array_push(arena, &list, metric_quantile(arena, point->at, point->amount));
        else
            array_push(arena, &list,
                       RECORD(arena, {"value", value_float(point->at)},
                              {"rate", value_int(fabs(point->amount) < 0x1p63 ? (int64_t)point->amount : 0)}));
    }
    return list;
}

static Value make_body(Arena *arena, const Metric *metric)
{
    MetricHead head = {metric->name, metric->tags, metric->timestamp, metric->is_incremental};
    Value data = metric->form <= METRIC_SET ? metric->value : list_points(arena, metric), body;
    switch (metric->form) {
    case METRIC_HISTOGRAM: return metric_histogram(arena, &head, data, metric->count, metric->sum);
    case METRIC_SUMMARY: return metric_summary(arena, &head, data, metric->count, metric->sum);
    case METRIC_DISTRIBUTION: body = metric_observation(arena, &head, 0, 0, metric->wants_quantiles); break;
    case METRIC_SET: body = metric_member(arena, &head, STR("")); break;
    default: return metric_number(arena, &head, metric->form == METRIC_COUNTER, data);
    }
    *object_get(get(body, forms[metric->form].name).object, key_of(str_of(forms[metric->form].list))) = data;
    return body;
}

Value metric_body(Arena *arena, const Metric *metric)
{
    Value body = make_body(arena, metric);
    if (metric->namespace.kind != VALUE_NULL)
        object_set(arena, body.object, KEY("namespace"), metric->namespace);
    if (metric->interval_ms)
        object_set(arena, body.object, KEY("interval_ms"), value_int(metric->interval_ms));
    return body;
}

bool metric_same_buckets(const Metric *a, const Metric *b)
{
    bool same = a->points.count == b->points.count;
    for (size_t i = 0; same && i < a->points.count; i++)
        same = a->points.items[i].at == b->points.items[i].at;
    return same;
}

bool metric_tag_text(Value tag, Str *text)
{
    for (size_t i = tag.kind == VALUE_ARRAY ? tag.len : 0; i-- > 0;)
        if (metric_tag_text(array_items(tag)[i], text))
            return true;
    if (tag.kind == VALUE_STRING)
        *text = as_str(tag);
    return tag.kind == VALUE_STRING;
}
