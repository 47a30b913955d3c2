// OTLP/JSON differs from protobuf's usual JSON only in that ids are hexadecimal and enums are numbers.
#include "sources/opentelemetry/otlp.h"

#include "base/encoding.h"
#include "base/number.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/json_walk.h"

typedef struct Member {
    const char *name;
    uint32_t number;
    enum { TEXT, HEX, BASE64, VARINT, ZIGZAG, FIXED, DOUBLE, NESTED } type;
    const struct Member *members;
} Member;

// clang-format off
static const Member any[8];
static const Member pair[] = {{"key", PAIR_KEY, TEXT}, {"value", PAIR_VALUE, NESTED, any}, {0}};
static const Member any_array[] = {{"values", 1, NESTED, any}, {0}};
static const Member any_map[] = {{"values", 1, NESTED, pair}, {0}};
static const Member any[8] = {
    {"stringValue", ANY_STRING, TEXT}, {"boolValue", ANY_BOOL, VARINT}, {"intValue", ANY_INT, VARINT},
    {"doubleValue", ANY_DOUBLE, DOUBLE}, {"arrayValue", ANY_ARRAY, NESTED, any_array},
    {"kvlistValue", ANY_MAP, NESTED, any_map}, {"bytesValue", ANY_BYTES, BASE64},
};
#define ATTRIBUTES(field) {"attributes", field, NESTED, pair}
#define DROPPED(field) {"droppedAttributesCount", field, VARINT}
static const Member resource[] = {ATTRIBUTES(RESOURCE_ATTRIBUTES), {0}};
static const Member scope[] = {
    {"name", SCOPE_NAME, TEXT}, {"version", SCOPE_VERSION, TEXT}, ATTRIBUTES(SCOPE_ATTRIBUTES), DROPPED(SCOPE_DROPPED), {0},
};

static const Member log_record[] = {
    {"timeUnixNano", RECORD_TIME, FIXED}, {"observedTimeUnixNano", RECORD_OBSERVED, FIXED},
    {"severityNumber", RECORD_SEVERITY_NUMBER, VARINT}, {"severityText", RECORD_SEVERITY_TEXT, TEXT},
    {"body", RECORD_BODY, NESTED, any}, ATTRIBUTES(RECORD_ATTRIBUTES), DROPPED(RECORD_DROPPED),
    {"flags", RECORD_FLAGS, VARINT}, {"traceId", RECORD_TRACE_ID, HEX}, {"spanId", RECORD_SPAN_ID, HEX},
    {"eventName", RECORD_EVENT_NAME, TEXT}, {0},
};

static const Member moment[] = {
    {"timeUnixNano", MOMENT_TIME, FIXED}, {"name", MOMENT_NAME, TEXT}, ATTRIBUTES(MOMENT_ATTRIBUTES),
    DROPPED(MOMENT_DROPPED), {0},
};
static const Member span_link[] = {
    {"traceId", LINK_TRACE_ID, HEX}, {"spanId", LINK_SPAN_ID, HEX}, {"traceState", LINK_STATE, TEXT},
    ATTRIBUTES(LINK_ATTRIBUTES), DROPPED(LINK_DROPPED), {0},
};
static const Member status[] = {{"message", STATUS_MESSAGE, TEXT}, {"code", STATUS_CODE, VARINT}, {0}};
static const Member span[] = {
    {"traceId", SPAN_TRACE_ID, HEX}, {"spanId", SPAN_ID, HEX}, {"traceState", SPAN_STATE, TEXT},
    {"parentSpanId", SPAN_PARENT, HEX}, {"name", SPAN_NAME, TEXT}, {"kind", SPAN_KIND, VARINT},
    {"startTimeUnixNano", SPAN_START, FIXED}, {"endTimeUnixNano", SPAN_END, FIXED}, ATTRIBUTES(SPAN_ATTRIBUTES),
    DROPPED(SPAN_DROPPED), {"events", SPAN_EVENTS, NESTED, moment}, {"droppedEventsCount", SPAN_DROPPED_EVENTS, VARINT},
    {"links", SPAN_LINKS, NESTED, span_link}, {"droppedLinksCount", SPAN_DROPPED_LINKS, VARINT},
    {"status", SPAN_STATUS, NESTED, status}, {0},
};

static const Member exemplar[] = {
    {"filteredAttributes", EXEMPLAR_ATTRIBUTES, NESTED, pair}, {"timeUnixNano", EXEMPLAR_TIME, FIXED},
    {"asDouble", EXEMPLAR_DOUBLE, DOUBLE}, {"asInt", EXEMPLAR_INT, FIXED}, {"spanId", EXEMPLAR_SPAN_ID, HEX},
    {"traceId", EXEMPLAR_TRACE_ID, HEX}, {0},
};
#define POINT(attributes, flags) \
    {"startTimeUnixNano", POINT_START, FIXED}, {"timeUnixNano", POINT_TIME, FIXED}, ATTRIBUTES(attributes), \
    {"flags", flags, VARINT}
#define TOTALS {"count", POINT_COUNT, FIXED}, {"sum", POINT_SUM, DOUBLE}
static const Member number_point[] = {
    POINT(NUMBER_ATTRIBUTES, NUMBER_FLAGS), {"asDouble", NUMBER_DOUBLE, DOUBLE}, {"asInt", NUMBER_INT, FIXED},
    {"exemplars", NUMBER_EXEMPLARS, NESTED, exemplar}, {0},
};
static const Member histogram_point[] = {
    POINT(HISTOGRAM_ATTRIBUTES, HISTOGRAM_FLAGS), TOTALS, {"bucketCounts", HISTOGRAM_COUNTS, FIXED},
    {"explicitBounds", HISTOGRAM_BOUNDS, DOUBLE}, {"exemplars", HISTOGRAM_EXEMPLARS, NESTED, exemplar},
    {"min", HISTOGRAM_MIN, DOUBLE}, {"max", HISTOGRAM_MAX, DOUBLE}, {0},
};
static const Member buckets[] = {{"offset", BUCKETS_OFFSET, ZIGZAG}, {"bucketCounts", BUCKETS_COUNTS, VARINT}, {0}};
static const Member exponential_point[] = {
    POINT(EXPONENTIAL_ATTRIBUTES, EXPONENTIAL_FLAGS), TOTALS, {"scale", EXPONENTIAL_SCALE, ZIGZAG},
    {"zeroCount", EXPONENTIAL_ZEROS, FIXED}, {"positive", EXPONENTIAL_POSITIVE, NESTED, buckets},
    {"negative", EXPONENTIAL_NEGATIVE, NESTED, buckets}, {"exemplars", EXPONENTIAL_EXEMPLARS, NESTED, exemplar},
    {"min", EXPONENTIAL_MIN, DOUBLE}, {"max", EXPONENTIAL_MAX, DOUBLE}, {0},
};
static const Member quantile[] = {{"quantile", QUANTILE_RANK, DOUBLE}, {"value", QUANTILE_VALUE, DOUBLE}, {0}};
static const Member summary_point[] = {
    POINT(SUMMARY_ATTRIBUTES, SUMMARY_FLAGS), TOTALS, {"quantileValues", SUMMARY_QUANTILES, NESTED, quantile}, {0},
};
#define DATA(name, kind, points) \
    {name, kind, NESTED, (const Member[]){{"dataPoints", DATA_POINTS, NESTED, points}, \
        {"aggregationTemporality", DATA_TEMPORALITY, VARINT}, {"isMonotonic", DATA_IS_MONOTONIC, VARINT}, {0}}}
static const Member metric[] = {
    {"name", METRIC_NAME, TEXT}, {"description", METRIC_DESCRIPTION, TEXT}, {"unit", METRIC_UNIT, TEXT},
    DATA("gauge", DATA_GAUGE, number_point), DATA("sum", DATA_SUM, number_point),
    DATA("histogram", DATA_HISTOGRAM, histogram_point), DATA("exponentialHistogram", DATA_EXPONENTIAL, exponential_point),
    DATA("summary", DATA_SUMMARY, summary_point), {0},
};

#define GROUP(owner_name, owner, items_name, items) \
    (const Member[]){{owner_name, GROUP_OWNER, NESTED, owner}, {items_name, GROUP_ITEMS, NESTED, items}, \
        {"schemaUrl", GROUP_SCHEMA_URL, TEXT}, {0}}
#define REQUEST(Signal, items_name, items) \
    {{"resource" Signal, 1, NESTED, GROUP("resource", resource, "scope" Signal, GROUP("scope", scope, items_name, items))}}
static const Member requests[SIGNAL_COUNT][2] = {
    REQUEST("Logs", "logRecords", log_record), REQUEST("Metrics", "metrics", metric), REQUEST("Spans", "spans", span),
};
// clang-format on

// Numbers of 64 bits come as text.
static bool as_bits(Value value, bool is_double, uint64_t *bits)
{
    double real = value_is_number(value) ? as_double(value) : 0;
    if (is_double) {
        bool ok = value_is_number(value) || (value.kind == VALUE_STRING && number_parse_float(as_str(value), &real));
        memcpy(bits, &real, sizeof real);
        return ok;
    }
    if (value.kind == VALUE_STRING)
        return number_parse_uint(as_str(value), bits) || number_parse_int(as_str(value), (int64_t *)bits);
    bool is_whole = value.kind == VALUE_FLOAT && real == trunc(real) && fabs(real) < 0x1p63;
    *bits = (uint64_t)(is_whole ? (int64_t)real : value.integer);
    return is_whole || value.kind == VALUE_INT || value.kind == VALUE_BOOL;
}

static bool put_scalar(Buf *out, const Member *member, Value value)
{
    uint64_t bits = 0;
    if (member->type >= VARINT && !as_bits(value, member->type == DOUBLE, &bits))
        return false;
    if (member->type >= FIXED) {
        proto_put_double(out, member->number, 0);
        memcpy(out->ptr + out->len - sizeof bits, &bits, sizeof bits);
    } else if (member->type >= VARINT) {
        proto_put_varint(out, member->number, member->type == ZIGZAG ? bits << 1 ^ -(bits >> 63) : bits);
    } else if (value.kind != VALUE_STRING) {
        return false;
    } else if (member->type == TEXT) {
        proto_put_bytes(out, member->number, as_str(value));
    } else {
        size_t begun = proto_begin(out, member->number);
        if (!(member->type == HEX ? hex_decode(out, as_str(value))
                                  : base64_decode(out, as_str(value), BASE64_STANDARD)))
            return false;
        proto_end(out, begun);
    }
    return true;
}

static bool put_members(Buf *out, const Member *members, const Object *object, Error *err);

static bool put_value(Buf *out, const Member *member, Value value, Error *err)
{
    if (member->type == NESTED && value.kind == VALUE_OBJECT) {
        size_t begun = proto_begin(out, member->number);
        bool ok = put_members(out, member->members, value.object, err);
        proto_end(out, begun);
        return ok;
    }
    return value.kind == VALUE_NULL || (member->type != NESTED && put_scalar(out, member, value)) ||
           fail(err, ERR_DATA, "%s cannot be %s", member->name, json_excerpt(value).text);
}

static bool put_values(Buf *out, const Member *member, Value value, Error *err)
{
    size_t count = value.kind == VALUE_ARRAY ? value.len : 1;
    for (size_t i = 0; i < count; i++)
        if (!put_value(out, member, value.kind == VALUE_ARRAY ? array_items(value)[i] : value, err))
            return false;
    return true;
}

static bool put_members(Buf *out, const Member *members, const Object *object, Error *err)
{
    for (const Member *member = members; member->name; member++) {
        const Value *value = object_get(object, key_of(str_of(member->name)));
        if (value && !put_values(out, member, *value, err))
            return false;
    }
    return true;
}

// ---- A long request is walked through, and only its small parts are parsed, one at a time.

enum {
    WHOLE_BYTES = 1 << 20,
    PART_BYTES = 64 << 10,
    MAX_WALK_DEPTH = 10, // to a metric's point
};

typedef struct {
    Arena *scratch;
    Buf *out;
    size_t max_bytes; // of `out`
    Str whole, rest;
    Error *err;
} Walker;

static bool walk_value(Walker *w, const Member *member, bool is_item, size_t depth);

static bool refuse_damage(const Walker *w)
{
    return fail(w->err, ERR_DATA, "not valid JSON: it is damaged at byte %zu", w->whole.len - w->rest.len);
}

// NULL for a key that is unknown. It comes as it is written, without its quotes.
static const Member *find_member(Walker *w, const Member *members, Str key)
{
    Value name;
    if (!json_parse(w->scratch, (Str){key.ptr - 1, key.len + 2}, &name, w->err))
        return NULL;
    for (const Member *member = members; member && member->name; member++)
        if (str_is(as_str(name), member->name))
            return member;
    return NULL;
}

static bool walk_members(Walker *w, JsonWalk *walk, const Member *members, size_t depth, size_t *known)
{
    for (Str key; json_walk_next(walk, &key);) {
        const Member *member = find_member(w, members, key);
        *known += member != NULL;
        if (!walk_value(w, member, false, depth + 1))
            return false;
    }
    return walk->is_closed || refuse_damage(w);
}

static bool walk_items(Walker *w, JsonWalk *walk, const Member *member, size_t depth)
{
    while (json_walk_next(walk, &(Str){0}))
        if (!walk_value(w, member, true, depth + 1))
            return false;
    return walk->is_closed || refuse_damage(w);
}

// What has no member is only checked.
static bool parse_part(Walker *w, const Member *member, bool is_item, Str text)
{
    Value value;
    if (!json_parse(w->scratch, text, &value, w->err))
        return fail_in(w->err, "%sthe value at byte %zu",
                       quota_is_to_blame(w->err->text) ? "" : "not valid JSON: ", (size_t)(text.ptr - w->whole.ptr));
    if (member && !(is_item ? put_value : put_values)(w->out, member, value, w->err))
        return false;
    arena_reset(w->scratch);
    return w->out->len <= w->max_bytes || fail(w->err, ERR_DATA, "the request has too many numbers: " QUOTA_PROBLEM);
}

static bool walk_value(Walker *w, const Member *member, bool is_item, size_t depth)
{
    Str text;
    if (json_take(&w->rest, PART_BYTES, SIZE_MAX, &text))
        return parse_part(w, member, is_item, text);
    bool may_enter = member && depth <= MAX_WALK_DEPTH;
    if (may_enter && !is_item && str_starts_with(w->rest, STR("["))) {
        JsonWalk walk = json_walk(&w->rest);
        return walk_items(w, &walk, member, depth);
    }
    if (may_enter && member->type == NESTED && str_starts_with(w->rest, STR("{"))) {
        JsonWalk walk = json_walk(&w->rest);
        size_t begun = proto_begin(w->out, member->number);
        bool ok = walk_members(w, &walk, member->members, depth, &(size_t){0});
        proto_end(w->out, begun);
        return ok;
    }
    return json_take(&w->rest, SIZE_MAX, SIZE_MAX, &text) ? parse_part(w, member, is_item, text) : refuse_damage(w);
}

static bool refuse_root(const Member *request, Error *err)
{
    return fail(err, ERR_DATA, "the body must be an object with `%s`", request->name);
}

static bool put_long_request(Arena *scratch, Buf *out, const Member *request, Str json, Error *err)
{
    Walker w = {scratch, out, MAX(json.len, QUOTA_BYTES), json, json, err};
    buf_reserve(out, w.max_bytes + MIB); // so that it does not move; what is not written to takes no memory
    JsonWalk walk = json_walk(&w.rest);
    size_t known = 0;
    if (walk.closing != '}')
        return refuse_root(request, err);
    return walk_members(&w, &walk, request, 0, &known) && (json_walk_was_whole(&walk) || refuse_damage(&w)) &&
           (known > 0 || walk.count == 0 || refuse_root(request, err));
}

static bool put_request(Arena *scratch, Buf *out, const Member *request, Str json, Error *err)
{
    Value root;
    if (!json_parse(scratch, json, &root, err))
        return fail_in(err, "not valid JSON");
    if (root.kind != VALUE_OBJECT ||
        (root.object->count > 0 && !object_get(root.object, key_of(str_of(request->name)))))
        return refuse_root(request, err);
    return put_members(out, request, root.object, err);
}

bool otlp_from_json(Arena *arena, Signal signal, Str json, Str *protobuf, Error *err)
{
    AUTO(arena_free) Arena scratch = {0};
    Buf out = {.arena = arena};
    bool ok = (json.len > WHOLE_BYTES ? put_long_request : put_request)(&scratch, &out, requests[signal],
                                                                        utf8_skip_bom(json), err);
    *protobuf = buf_str(&out);
    return ok;
}
