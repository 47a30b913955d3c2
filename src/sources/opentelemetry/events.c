// OTLP as the events that Vector makes of it.
#include "sources/opentelemetry/otlp.h"

#include "base/number.h"
#include "codec/json.h"

enum { TEMPORALITY_DELTA = 1 };

static Value make_log(Reader *in, const Context *context, const Message *log)
{
    Value observed =
        number_at(log, RECORD_OBSERVED) ? time_at(log, RECORD_OBSERVED) : value_timestamp(context->received);
    return RECORD(in->arena, {"message", any_at(in, log, RECORD_BODY)},
                  {"timestamp", number_at(log, RECORD_TIME) ? time_at(log, RECORD_TIME) : observed},
                  {"observed_timestamp", observed}, {"source_type", value_string(STR("opentelemetry"))},
                  {"attributes", object_unless_empty(log->attributes)},
                  {"dropped_attributes_count", int_at(log, RECORD_DROPPED)},
                  {"resources", object_unless_empty(context->resource.attributes)}, {"scope", context->common},
                  {"trace_id", string_unless_empty(hex_at(in, log, RECORD_TRACE_ID))},
                  {"span_id", string_unless_empty(hex_at(in, log, RECORD_SPAN_ID))},
                  {"severity_text", string_unless_empty(bytes_at(log, RECORD_SEVERITY_TEXT))},
                  {"severity_number", int_unless_zero((int64_t)number_at(log, RECORD_SEVERITY_NUMBER))},
                  {"flags", int_unless_zero((int64_t)number_at(log, RECORD_FLAGS))});
}

static Value make_moment(Reader *in, const Message *event)
{
    return RECORD(in->arena, {"name", text_at(event, MOMENT_NAME)}, {"time_unix_nano", time_at(event, MOMENT_TIME)},
                  {"attributes", event->attributes}, {"dropped_attributes_count", int_at(event, MOMENT_DROPPED)});
}

static Value make_link(Reader *in, const Message *link)
{
    return RECORD(in->arena, {"trace_id", value_string(hex_at(in, link, LINK_TRACE_ID))},
                  {"span_id", value_string(hex_at(in, link, LINK_SPAN_ID))}, {"trace_state", text_at(link, LINK_STATE)},
                  {"attributes", link->attributes}, {"dropped_attributes_count", int_at(link, LINK_DROPPED)});
}

static Value make_span(Reader *in, const Context *context, const Message *span)
{
    Message status;
    message_read(&status, in, bytes_at(span, SPAN_STATUS), 0);
    Value outcome =
        RECORD(in->arena, {"message", text_at(&status, STATUS_MESSAGE)}, {"code", int_at(&status, STATUS_CODE)});
    Value event = RECORD(
        in->arena, {"trace_id", value_string(hex_at(in, span, SPAN_TRACE_ID))},
        {"span_id", value_string(hex_at(in, span, SPAN_ID))},
        {"parent_span_id", value_string(hex_at(in, span, SPAN_PARENT))}, {"trace_state", text_at(span, SPAN_STATE)},
        {"name", text_at(span, SPAN_NAME)}, {"kind", int_at(span, SPAN_KIND)},
        {"start_time_unix_nano", time_at(span, SPAN_START)}, {"end_time_unix_nano", time_at(span, SPAN_END)},
        {"attributes", object_unless_empty(span->attributes)}, {"dropped_attributes_count", int_at(span, SPAN_DROPPED)},
        {"events", list_at(in, span, SPAN_EVENTS, MOMENT_ATTRIBUTES, make_moment)},
        {"dropped_events_count", int_at(span, SPAN_DROPPED_EVENTS)},
        {"links", list_at(in, span, SPAN_LINKS, LINK_ATTRIBUTES, make_link)},
        {"dropped_links_count", int_at(span, SPAN_DROPPED_LINKS)}, {"status", outcome},
        {"resources", object_unless_empty(context->resource.attributes)},
        {"ingest_timestamp", value_timestamp(context->received)});
    if (!has_bytes(span, SPAN_STATUS))
        object_set(in->arena, event.object, key_of(STR("status")), value_null());
    return event;
}

static void add_tags(Reader *in, FieldList *tags, const char *prefix, const Object *attributes)
{
    Arena *arena = in->arena;
    for (size_t i = 0; i < attributes->count && quota_lasts(&in->quota); i++) {
        Value value = attributes->values[i];
        Buf text = {.arena = arena};
        if (value.kind == VALUE_FLOAT)
            number_print_float(&text, value.real);
        else if (value.kind != VALUE_STRING && value.kind != VALUE_NULL)
            json_print(&text, value);
        Str key =
            *prefix ? str_of(arena_format(arena, "%s%.*s", prefix, STR_ARG(attributes->keys[i]))) : attributes->keys[i];
        if (value.kind != VALUE_NULL)
            fields_add(arena, tags, key, text.len ? value_string(buf_str(&text)) : value);
    }
}

static Value share(Reader *in, const Context *context, Signal signal)
{
    const Message *scope = &context->scope;
    Value own = RECORD(in->arena, {"name", string_unless_empty(bytes_at(scope, SCOPE_NAME))},
                       {"version", string_unless_empty(bytes_at(scope, SCOPE_VERSION))});
    if (signal != SIGNAL_METRICS)
        return object_unless_empty(
            RECORD(in->arena, {"name", string_unless_empty(bytes_at(scope, SCOPE_NAME))},
                   {"version", string_unless_empty(bytes_at(scope, SCOPE_VERSION))},
                   {"attributes", object_unless_empty(scope->attributes)},
                   {"dropped_attributes_count", int_unless_zero((int64_t)number_at(scope, SCOPE_DROPPED))}));
    FIELD_LIST(tags);
    add_tags(in, &tags, "resource.", context->resource.attributes.object);
    add_tags(in, &tags, "scope.", scope->attributes.object);
    add_tags(in, &tags, "scope.", own.object);
    return value_object(object_of_fields(in->arena, tags.items, tags.count));
}

static Value explicit_buckets(Reader *in, const Message *point)
{
    Value counts = numbers_at(in, point, PROTO_FIXED64(HISTOGRAM_COUNTS), false);
    Value bounds = numbers_at(in, point, PROTO_FIXED64(HISTOGRAM_BOUNDS), true);
    Value buckets = array_new(in->arena, counts.len);
    for (size_t i = 0; i < counts.len && quota_lasts(&in->quota); i++)
        metric_add_bucket(in->arena, &buckets, i < bounds.len ? array_items(bounds)[i].real : INFINITY,
                          as_double(array_items(counts)[i]));
    return buckets;
}

// In rising order of their limits, so the negative ones go backwards.
static void add_exponential_side(Reader *in, const Message *point, bool is_negative, Value *buckets)
{
    Message side;
    message_read(&side, in, bytes_at(point, is_negative ? EXPONENTIAL_NEGATIVE : EXPONENTIAL_POSITIVE), 0);
    Value counts = numbers_at(in, &side, PROTO_VARINT(BUCKETS_COUNTS), false);
    int32_t scale = (int32_t)proto_signed(number_at(point, EXPONENTIAL_SCALE));
    int64_t offset = (int32_t)proto_signed(number_at(&side, BUCKETS_OFFSET));
    for (int64_t step = 0; step < counts.len && quota_lasts(&in->quota); step++) {
        int64_t i = is_negative ? counts.len - 1 - step : step;
        double limit =
            is_negative ? -metric_bucket_bound(scale, offset + i) : metric_bucket_bound(scale, offset + i + 1);
        metric_add_bucket(in->arena, buckets, limit, as_double(array_items(counts)[i]));
    }
}

static Value exponential_buckets(Reader *in, const Message *point)
{
    Value buckets = array_new(in->arena, 0);
    add_exponential_side(in, point, true, &buckets);
    if (number_at(point, EXPONENTIAL_ZEROS))
        metric_add_bucket(in->arena, &buckets, 0, (double)number_at(point, EXPONENTIAL_ZEROS));
    add_exponential_side(in, point, false, &buckets);
    return buckets;
}

static Value make_quantile(Reader *in, const Message *quantile)
{
    return metric_quantile(in->arena, double_at(quantile, QUANTILE_RANK), double_at(quantile, QUANTILE_VALUE));
}

static Value make_metric(Reader *in, const Context *context, const Message *point)
{
    Arena *arena = in->arena;
    MetricHead head = {bytes_at(&context->metric, METRIC_NAME), context->common,
                       number_at(point, POINT_TIME) ? time_at(point, POINT_TIME) : value_timestamp(context->received),
                       number_at(&context->data, DATA_TEMPORALITY) == TEMPORALITY_DELTA};
    if (point->attributes.object->count > 0) {
        FIELD_LIST(tags);
        add_tags(in, &tags, "", context->common.object);
        add_tags(in, &tags, "", point->attributes.object);
        head.tags = value_object(object_of_fields(arena, tags.items, tags.count));
    }
    double count = (double)number_at(point, POINT_COUNT), sum = double_at(point, POINT_SUM);
    switch (context->kind) {
    case DATA_HISTOGRAM: return metric_histogram(arena, &head, explicit_buckets(in, point), count, sum);
    case DATA_EXPONENTIAL: return metric_histogram(arena, &head, exponential_buckets(in, point), count, sum);
    case DATA_SUMMARY: {
        Value quantiles = list_at(in, point, SUMMARY_QUANTILES, 0, make_quantile);
        return metric_summary(arena, &head, quantiles.kind ? quantiles : array_new(arena, 0), count, sum);
    }
    default:
        return (number_at(&context->data, DATA_IS_MONOTONIC) ? metric_counter : metric_gauge)(
            arena, &head, either_at(point, NUMBER_DOUBLE, NUMBER_INT, NAN));
    }
}

const Shaper vector_events = {false, share, {make_log, make_metric, make_span}};
