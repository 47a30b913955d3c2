#include "codec/vector_event.h"

#include "base/utf8.h"
#include "codec/protobuf.h"
#include "codec/quota.h"
#include "event/metric_data.h"

#include <math.h>

enum { WRAPPED_LOG = 1, WRAPPED_METRIC = 2, WRAPPED_TRACE = 3 };
enum { LOG_VALUE = 2, LOG_OLD_METADATA = 3, LOG_METADATA = 4, TRACE_OLD_METADATA = 2, TRACE_METADATA = 3 };
enum { IS_BYTES = 1, IS_TIME = 2, IS_INT = 4, IS_FLOAT = 5, IS_BOOL = 6, IS_MAP = 7, IS_ARRAY = 8, IS_NULL = 9 };
enum {
    M_NAME = 1,
    M_TIME = 2,
    M_OLD_TAG = 3,
    M_KIND = 4,
    M_NAMESPACE = 11,
    M_SKETCH = 15,
    M_INTERVAL = 18,
    M_OLD_METADATA = 19,
    M_TAG = 20,
    M_METADATA = 21
};

// The forms of a metric's value, by field. The oldest keep their points as two lists of numbers.
static const struct {
    uint32_t field;
    MetricForm form;
    bool has_two_lists;
} forms[] = {
    {5, METRIC_COUNTER},         {6, METRIC_GAUGE},          {7, METRIC_SET},
    {12, METRIC_DISTRIBUTION},   {16, METRIC_HISTOGRAM},     {17, METRIC_SUMMARY},
    {13, METRIC_HISTOGRAM},      {14, METRIC_SUMMARY},       {8, METRIC_DISTRIBUTION, true},
    {9, METRIC_HISTOGRAM, true}, {10, METRIC_SUMMARY, true},
};

// ---- Reading

enum { METRIC_POINT_BYTES = sizeof(Object) + 3 * sizeof(Value) }; // in an event

typedef struct {
    Arena *arena;
    Quota quota;
    bool malformed;
    const char *problem;
} Reader;

#define EACH_FIELD(in, reader, message) \
    for (Proto in = proto_open(message, &(reader)->malformed); proto_next(&(in)) && quota_lasts(&(reader)->quota);)

static Str member(Reader *reader, Str message, uint32_t field)
{
    Str found = STR("");
    EACH_FIELD (in, reader, message)
        if (in.tag == PROTO_BYTES(field))
            found = in.bytes;
    return found;
}

static Value read_time(Reader *reader, Str message)
{
    uint64_t seconds = 0, nanos = 0;
    EACH_FIELD (in, reader, message)
        if (in.tag == PROTO_VARINT(1) || in.tag == PROTO_VARINT(2))
            *(in.tag == PROTO_VARINT(1) ? &seconds : &nanos) = in.number;
    // A leap second comes as nanoseconds that run on.
    if (nanos >= 2 * (uint64_t)NANOS_PER_SECOND || !timestamp_in_range((int64_t)seconds))
        reader->problem = "a timestamp is out of range";
    return value_timestamp((Timestamp){(int64_t)seconds, (uint32_t)MIN(nanos, NANOS_PER_SECOND - 1)});
}

static Value read_value(Reader *reader, Str message, size_t depth);

static Value read_container(Reader *reader, Str message, bool is_map, size_t depth)
{
    if (depth >= VALUE_MAX_DEPTH) {
        reader->problem = "it is nested too deeply";
        return value_null();
    }
    FIELD_LIST(fields);
    Value array = is_map ? value_null() : array_new(reader->arena, 4);
    EACH_FIELD (in, reader, message) {
        if (in.tag == PROTO_BYTES(1) && is_map)
            fields_add(reader->arena, &fields, member(reader, in.bytes, 1),
                       read_value(reader, member(reader, in.bytes, 2), depth + 1));
        else if (in.tag == PROTO_BYTES(1))
            array_push(reader->arena, &array, read_value(reader, in.bytes, depth + 1));
    }
    return is_map ? value_object(object_of_fields(reader->arena, fields.items, fields.count)) : array;
}

static Value read_value(Reader *reader, Str message, size_t depth)
{
    Value value = value_null();
    EACH_FIELD (in, reader, message) {
        switch (in.tag) {
        case PROTO_BYTES(IS_BYTES): value = value_string(in.bytes); break;
        case PROTO_BYTES(IS_TIME): value = read_time(reader, in.bytes); break;
        case PROTO_VARINT(IS_INT): value = value_int((int64_t)in.number); break;
        case PROTO_FIXED64(IS_FLOAT): value = value_float(proto_double(in.number)); break;
        case PROTO_VARINT(IS_BOOL): value = value_bool(in.number != 0); break;
        case PROTO_BYTES(IS_MAP): value = read_container(reader, in.bytes, true, depth); break;
        case PROTO_BYTES(IS_ARRAY): value = read_container(reader, in.bytes, false, depth); break;
        default: break;
        }
    }
    return value;
}

static Value read_metadata(Reader *reader, Str message, uint32_t field, uint32_t old_field)
{
    Str value = member(reader, member(reader, message, field), 1);
    return read_value(reader, value.len > 0 ? value : member(reader, message, old_field), 0);
}

static Event read_log(Reader *reader, Str message)
{
    Str whole = member(reader, message, LOG_VALUE);
    return (Event){whole.len > 0 ? read_value(reader, whole, 0) : read_container(reader, message, true, 0),
                   read_metadata(reader, message, LOG_METADATA, LOG_OLD_METADATA), .type = EVENT_LOG};
}

static double number_in(const Proto *in, uint32_t tag)
{
    return (tag & 7) == 1 ? proto_double(in->number) : (double)in->number;
}

static uint32_t amount_tag(MetricForm form) { return form == METRIC_SUMMARY ? PROTO_FIXED64(2) : PROTO_VARINT(2); }

static MetricPoint read_point(Reader *reader, Str message, MetricForm form)
{
    MetricPoint point = {0};
    EACH_FIELD (in, reader, message)
        if (in.tag == PROTO_FIXED64(1) || in.tag == amount_tag(form))
            *(in.tag == PROTO_FIXED64(1) ? &point.at : &point.amount) = number_in(&in, in.tag);
    return point;
}

static void read_two_lists(Reader *reader, Str message, Metric *metric)
{
    Proto ats = proto_open(member(reader, message, 1), &reader->malformed);
    Proto amounts = proto_open(member(reader, message, 2), &reader->malformed);
    uint32_t tag = amount_tag(metric->form);
    while (proto_next_packed(&ats, PROTO_FIXED64(1)) && proto_next_packed(&amounts, tag) && quota_lasts(&reader->quota))
        VEC_PUSH_IN(reader->arena, &metric->points, (MetricPoint){proto_double(ats.number), number_in(&amounts, tag)});
}

static void read_form(Reader *reader, Str message, Metric *metric, bool has_two_lists)
{
    metric->value = metric->form == METRIC_SET ? array_new(reader->arena, 4) : value_float(0);
    if (has_two_lists)
        read_two_lists(reader, message, metric);
    EACH_FIELD (in, reader, message) {
        if (in.tag == PROTO_FIXED64(1) && metric->form <= METRIC_GAUGE)
            metric->value = value_float(proto_double(in.number));
        else if (in.tag == PROTO_BYTES(1) && metric->form == METRIC_SET)
            array_push(reader->arena, &metric->value, value_string(in.bytes));
        else if (in.tag == PROTO_BYTES(1) && !has_two_lists)
            VEC_PUSH_IN(reader->arena, &metric->points, read_point(reader, in.bytes, metric->form));
        else if (in.tag ==
                 PROTO_VARINT(2 + has_two_lists)) // a distribution's statistic stands where the others' count does
            metric->count = (double)in.number;
        else if (in.tag == PROTO_FIXED64(3 + has_two_lists))
            metric->sum = proto_double(in.number);
    }
    metric->wants_quantiles = metric->form == METRIC_DISTRIBUTION && metric->count == 1;
}

static Value read_tag_values(Reader *reader, Str message)
{
    Value values = array_new(reader->arena, 1);
    EACH_FIELD (in, reader, message)
        if (in.tag == PROTO_BYTES(1))
            array_push(reader->arena, &values,
                       in.bytes.len > 0 ? value_string(member(reader, in.bytes, 1)) : value_null());
    return values.len > 1 ? values : values.len == 1 ? array_items(values)[0] : value_null();
}

// Vector writes each tag twice, and the newer form says more.
static Value read_tags(Reader *reader, Str message)
{
    FIELD_LIST(tags);
    EACH_FIELD (in, reader, message)
        if (in.tag == PROTO_BYTES(M_OLD_TAG))
            fields_add(reader->arena, &tags, member(reader, in.bytes, 1), value_string(member(reader, in.bytes, 2)));
    EACH_FIELD (in, reader, message)
        if (in.tag == PROTO_BYTES(M_TAG))
            fields_add(reader->arena, &tags, member(reader, in.bytes, 1),
                       read_tag_values(reader, member(reader, in.bytes, 2)));
    return value_object(object_of_fields(reader->arena, tags.items, tags.count));
}

static Event read_metric(Reader *reader, Str message)
{
    Metric metric = {STR(""), .tags = read_tags(reader, message), .is_incremental = true};
    const char *lack = "the metric has no value";
    EACH_FIELD (in, reader, message) {
        switch (in.tag) {
        case PROTO_BYTES(M_NAME): metric.name = in.bytes; break;
        case PROTO_BYTES(M_TIME): metric.timestamp = read_time(reader, in.bytes); break;
        case PROTO_VARINT(M_KIND): metric.is_incremental = in.number != 1; break;
        case PROTO_BYTES(M_NAMESPACE):
            metric.namespace = in.bytes.len > 0 ? value_string(in.bytes) : value_null();
            break;
        case PROTO_VARINT(M_INTERVAL): metric.interval_ms = (uint32_t)in.number; break;
        case PROTO_BYTES(M_SKETCH): lack = "the metric is a sketch, which millrace lacks"; break;
        default:
            for (size_t i = 0; lack && i < COUNT(forms); i++) {
                if (in.tag == PROTO_BYTES(forms[i].field)) {
                    metric.form = forms[i].form;
                    read_form(reader, in.bytes, &metric, forms[i].has_two_lists);
                    lack = NULL;
                }
            }
        }
    }
    reader->problem = reader->problem ? reader->problem : lack;
    if (!quota_allows(&reader->quota, metric.points.count * METRIC_POINT_BYTES))
        return (Event){0};
    return (Event){metric_body(reader->arena, &metric), read_metadata(reader, message, M_METADATA, M_OLD_METADATA),
                   .type = EVENT_METRIC};
}

bool vector_event_read(Arena *arena, Str wrapper, Event *event, Error *err)
{
    Reader reader = {arena, quota_start(arena)};
    *event = (Event){0};
    EACH_FIELD (in, &reader, wrapper) {
        if (in.tag == PROTO_BYTES(WRAPPED_LOG))
            *event = read_log(&reader, in.bytes);
        else if (in.tag == PROTO_BYTES(WRAPPED_METRIC))
            *event = read_metric(&reader, in.bytes);
        else if (in.tag == PROTO_BYTES(WRAPPED_TRACE))
            *event = (Event){read_container(&reader, in.bytes, true, 0),
                             read_metadata(&reader, in.bytes, TRACE_METADATA, TRACE_OLD_METADATA), .type = EVENT_TRACE};
    }
    if (!quota_settle(&reader.quota, err))
        return fail_in(err, "one of Vector's events cannot be read");
    const char *problem = reader.malformed ? "its protobuf is damaged"
                          : !event->type   ? "it is no log, metric or trace"
                                           : reader.problem;
    return !problem || fail(err, ERR_DATA, "one of Vector's events cannot be read: %s", problem);
}

// ---- Writing

// What the block writes is a nested message.
#define NESTED(out, field) for (size_t begun = proto_begin(out, field); begun; proto_end(out, begun), begun = 0)

static void put_time(Buf *out, uint32_t field, Value time)
{
    NESTED (out, field) {
        proto_put_varint(out, 1, (uint64_t)time.integer);
        proto_put_varint(out, 2, time.len);
    }
}

// Protobuf's strings must be UTF-8, or the whole request is refused.
static void put_text(Buf *out, Arena *arena, uint32_t field, Str text)
{
    proto_put_bytes(out, field, utf8_lossy(arena, text));
}

static void put_value(Buf *out, Arena *arena, uint32_t field, Value value);

static void put_members(Buf *out, Arena *arena, const Object *object)
{
    for (size_t i = 0; i < object->count; i++) {
        NESTED (out, 1) {
            put_text(out, arena, 1, object->keys[i]);
            put_value(out, arena, 2, object->values[i]);
        }
    }
}

static void put_value(Buf *out, Arena *arena, uint32_t field, Value value)
{
    size_t start = proto_begin(out, field);
    // Vector has no NaN, and does not survive being sent one.
    switch (value.kind == VALUE_FLOAT && isnan(value.real) ? VALUE_NULL : (ValueKind)value.kind) {
    case VALUE_NULL: proto_put_varint(out, IS_NULL, 0); break;
    case VALUE_BOOL: proto_put_varint(out, IS_BOOL, as_bool(value)); break;
    case VALUE_INT: proto_put_varint(out, IS_INT, (uint64_t)value.integer); break;
    case VALUE_FLOAT: proto_put_double(out, IS_FLOAT, value.real); break;
    case VALUE_STRING: proto_put_bytes(out, IS_BYTES, as_str(value)); break;
    case VALUE_REGEX: proto_put_bytes(out, IS_BYTES, value.regex->pattern); break;
    case VALUE_TIMESTAMP: put_time(out, IS_TIME, value); break;
    case VALUE_ARRAY:
        NESTED (out, IS_ARRAY)
            for (size_t i = 0; i < value.len; i++)
                put_value(out, arena, 1, array_items(value)[i]);
        break;
    case VALUE_OBJECT:
        NESTED (out, IS_MAP)
            put_members(out, arena, value.object);
        break;
    }
    proto_end(out, start);
}

static void put_tag(Buf *out, Arena *arena, Str name, Value tag)
{
    const Value *values = tag.kind == VALUE_ARRAY ? array_items(tag) : &tag;
    size_t entry = proto_begin(out, M_TAG);
    put_text(out, arena, 1, name);
    size_t list = proto_begin(out, 2);
    for (size_t i = 0; i < (tag.kind == VALUE_ARRAY ? tag.len : 1); i++)
        NESTED (out, 1)
            if (values[i].kind == VALUE_STRING)
                put_text(out, arena, 1, as_str(values[i]));
    proto_end(out, list);
    proto_end(out, entry);
}

static uint64_t whole(double count) { return count >= 0x1p64 ? UINT64_MAX : count > 0 ? (uint64_t)count : 0; }

static void put_form(Buf *out, Arena *arena, const Metric *metric)
{
    if (metric->form <= METRIC_GAUGE)
        proto_put_double(out, 1, as_double(metric->value));
    for (size_t i = 0; metric->form == METRIC_SET && i < metric->value.len; i++)
        put_text(out, arena, 1, as_str(array_items(metric->value)[i]));
    VEC_EACH (point, &metric->points) {
        NESTED (out, 1) {
            proto_put_double(out, 1, point->at);
            if (metric->form == METRIC_SUMMARY)
                proto_put_double(out, 2, point->amount);
            else
                proto_put_varint(out, 2, whole(point->amount));
        }
    }
    if (metric->form >= METRIC_DISTRIBUTION)
        proto_put_varint(out, 2, metric->form == METRIC_DISTRIBUTION ? metric->wants_quantiles : whole(metric->count));
    if (metric->form > METRIC_DISTRIBUTION)
        proto_put_double(out, 3, metric->sum);
}

static void put_metric(Buf *out, Arena *arena, const Metric *metric)
{
    put_text(out, arena, M_NAME, metric->name);
    if (metric->timestamp.kind != VALUE_NULL)
        put_time(out, M_TIME, metric->timestamp);
    proto_put_varint(out, M_KIND, !metric->is_incremental);
    if (metric->namespace.kind != VALUE_NULL)
        put_text(out, arena, M_NAMESPACE, as_str(metric->namespace));
    proto_put_varint(out, M_INTERVAL, metric->interval_ms);
    for (size_t i = 0; metric->tags.kind != VALUE_NULL && i < metric->tags.object->count; i++)
        put_tag(out, arena, metric->tags.object->keys[i], metric->tags.object->values[i]);
    NESTED (out, forms[metric->form].field)
        put_form(out, arena, metric);
}

bool vector_event_write(Buf *out, Arena *scratch, const Event *event, Error *err)
{
    Metric metric;
    bool is_metric = event->type == EVENT_METRIC;
    if (is_metric && !metric_read(scratch, event->body, &metric, err))
        return false;
    bool is_trace = event->type == EVENT_TRACE && event->body.kind == VALUE_OBJECT;
    size_t start = proto_begin(out, is_metric ? WRAPPED_METRIC : is_trace ? WRAPPED_TRACE : WRAPPED_LOG);
    if (is_metric)
        put_metric(out, scratch, &metric);
    else if (event->body.kind == VALUE_OBJECT)
        put_members(out, scratch, event->body.object);
    else
        put_value(out, scratch, LOG_VALUE, event->body);
    if (event->metadata.kind != VALUE_NULL)
        NESTED (out, is_metric ? M_METADATA : is_trace ? TRACE_METADATA : LOG_METADATA)
            put_value(out, scratch, 1, event->metadata);
    proto_end(out, start);
    return true;
}
