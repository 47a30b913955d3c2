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

static inline bool get_either(Value object, Key key, const char *no, const char *yes, bool *is_yes, Error *err)
{
    Value value = member(object, key);
    Str word = value.kind == VALUE_STRING ? as_str(value) : STR("");
    *is_yes = str_is(word, yes);
    return *is_yes || str_is(word, no) || fail(err, ERR_DATA, "its `%s` is neither %s nor %s", key.ptr, no, yes);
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
        return get_either(body, KEY("statistic"), "histogram", "summary", &metric->wants_quantiles, err);
    return get_number(body, "sum", &metric->sum, err) && get_number(body, "count", &metric->count, err);
}

static bool read_form(Arena *arena, Value body, Metric *metric, Error *err)
{
    const char *key = forms[metric->form].list;
    metric->value = key ? get(body, key) : member(body, KEY("value"));
    if (!key) {
        if (value_is_number(metric->value))
            return true;
        metric->value = value_float(0);
        return get_number(body, "value", &metric->value.real, err);
    }
    if (metric->value.kind != VALUE_ARRAY)
        return fail(err, ERR_DATA, "its `%s` is not an array", key);
    if (metric->form != METRIC_SET)
        return read_points(arena, body, metric->value, metric, err);
    for (size_t i = 0; i < metric->value.len; i++)
        if (array_items(metric->value)[i].kind != VALUE_STRING)
            return fail(err, ERR_DATA, "its `values` are not all strings");
    return true;
}

static Value if_kind(Value value, ValueKind kind) { return value.kind == kind ? value_shared(value) : value_null(); }

bool metric_read(Arena *arena, Value body, Metric *metric, Error *err)
{
    Value name = member(body, KEY("name")), interval = member(body, KEY("interval_ms"));
    if (name.kind != VALUE_STRING)
        return fail(err, ERR_DATA, "the metric has no name");
    *metric = (Metric){as_str(name), if_kind(member(body, KEY("namespace")), VALUE_STRING),
                       if_kind(member(body, KEY("tags")), VALUE_OBJECT),
                       if_kind(member(body, KEY("timestamp")), VALUE_TIMESTAMP),
                       interval.kind == VALUE_INT ? (uint32_t)interval.integer : 0};
    for (; metric->form < COUNT(forms); metric->form++) {
        Value data = get(body, forms[metric->form].name);
        if (data.kind != VALUE_NULL)
            return (get_either(body, KEY("kind"), "absolute", "incremental", &metric->is_incremental, err) &&
                    read_form(arena, data, metric, err)) ||
                   fail_in(err, "the %s %s", forms[metric->form].name, quoted(metric->name).text);
    }
    return fail(err, ERR_DATA, "the metric %s has no counter, gauge, set, distribution, histogram or summary",
                quoted(metric->name).text);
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
    default: body = (metric->form == METRIC_GAUGE ? metric_gauge : metric_counter)(arena, &head, 0);
    }
    const char *list = forms[metric->form].list;
    *object_get(get(body, forms[metric->form].name).object, key_of(str_of(list ? list : "value"))) = data;
    return body;
}

Value metric_body(Arena *arena, const Metric *metric)
{
    Value body = make_body(arena, metric);
    if (metric->namespace.kind != VALUE_NULL)
        object_set(arena, body.object, key_of(STR("namespace")), metric->namespace);
    if (metric->interval_ms)
        object_set(arena, body.object, key_of(STR("interval_ms")), value_int(metric->interval_ms));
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
