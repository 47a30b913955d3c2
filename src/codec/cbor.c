#include "codec/cbor.h"

#include "codec/quota.h"
#include "event/object.h"

#include <cbor.h>
#include <math.h>

// libcbor's trees take memory by the counts that the input claims, so its items are read one head at a time.
typedef struct {
    enum { HEAD_UNKNOWN, HEAD_SCALAR, HEAD_PIECES, HEAD_ARRAY, HEAD_MAP, HEAD_BREAK } type;
    Value scalar;
    uint64_t count;
    bool ends_at_break;
} Head;

static void on_scalar(void *head, Value value) { *(Head *)head = (Head){HEAD_SCALAR, .scalar = value}; }
static void on_u64(void *head, uint64_t n)
{
    on_scalar(head, n > INT64_MAX ? value_float((double)n) : value_int((int64_t)n));
}
static void on_u32(void *head, uint32_t n) { on_u64(head, n); }
static void on_u16(void *head, uint16_t n) { on_u64(head, n); }
static void on_u8(void *head, uint8_t n) { on_u64(head, n); }
static void on_n64(void *head, uint64_t n)
{
    on_scalar(head, n > INT64_MAX ? value_float(-1 - (double)n) : value_int(-1 - (int64_t)n));
}
static void on_n32(void *head, uint32_t n) { on_n64(head, n); }
static void on_n16(void *head, uint16_t n) { on_n64(head, n); }
static void on_n8(void *head, uint8_t n) { on_n64(head, n); }
static void on_double(void *head, double real)
{
    *(Head *)head = (Head){isnan(real) ? HEAD_UNKNOWN : HEAD_SCALAR, value_float(real)};
}
static void on_float(void *head, float real) { on_double(head, real); }
static void on_bool(void *head, bool truth) { on_scalar(head, value_bool(truth)); }
static void on_null(void *head) { on_scalar(head, value_null()); }
static void on_string(void *head, cbor_data bytes, size_t len)
{
    on_scalar(head, value_string((Str){(const char *)bytes, len}));
}
static void on_pieces(void *head) { *(Head *)head = (Head){HEAD_PIECES, .ends_at_break = true}; }
static void on_array(void *head, size_t count) { *(Head *)head = (Head){HEAD_ARRAY, .count = count}; }
static void on_open_array(void *head) { *(Head *)head = (Head){HEAD_ARRAY, .ends_at_break = true}; }
static void on_map(void *head, size_t count) { *(Head *)head = (Head){HEAD_MAP, .count = count}; }
static void on_open_map(void *head) { *(Head *)head = (Head){HEAD_MAP, .ends_at_break = true}; }
static void on_break(void *head) { *(Head *)head = (Head){HEAD_BREAK}; }

// clang-format off
static const struct cbor_callbacks callbacks = {
    .uint8 = on_u8, .uint16 = on_u16, .uint32 = on_u32, .uint64 = on_u64,
    .negint8 = on_n8, .negint16 = on_n16, .negint32 = on_n32, .negint64 = on_n64,
    .float2 = on_float, .float4 = on_float, .float8 = on_double,
    .boolean = on_bool, .null = on_null, .undefined = on_null,
    .string = on_string, .byte_string = on_string, .string_start = on_pieces, .byte_string_start = on_pieces,
    .array_start = on_array, .indef_array_start = on_open_array, .map_start = on_map, .indef_map_start = on_open_map,
    .indef_break = on_break, .tag = cbor_null_tag_callback,
};
// clang-format on

typedef struct {
    Arena *arena;
    Str rest;
    Quota quota;
    const char *refusal;
} Reader;

static bool refuse(Reader *in, const char *why)
{
    in->refusal = why;
    return false;
}

static bool read_head(Reader *in, Head *head)
{
    *head = (Head){0};
    struct cbor_decoder_result result = cbor_stream_decode((cbor_data)in->rest.ptr, in->rest.len, &callbacks, head);
    if (result.status == CBOR_DECODER_NEDATA || result.read > in->rest.len || head->scalar.len > in->rest.len)
        return refuse(in, "it ends too soon");
    if (result.status != CBOR_DECODER_FINISHED || head->type == HEAD_UNKNOWN)
        return refuse(in, "a tag, NaN or an unknown type");
    in->rest = str_skip(in->rest, result.read);
    return true;
}

static bool read_item(Reader *in, Head head, size_t depth, Value *value)
{
    *value = head.scalar;
    if (head.type == HEAD_SCALAR)
        return true;
    if (head.type == HEAD_BREAK || depth == VALUE_MAX_DEPTH)
        return refuse(in, head.type == HEAD_BREAK ? "a break where a value should be" : "it is nested too deep");

    FIELD_LIST(fields);
    Buf pieces = {.arena = in->arena};
    Value items = array_new(in->arena, head.type == HEAD_ARRAY ? MIN(head.count, 16) : 0), item, key;
    for (uint64_t i = 0; head.ends_at_break || i < head.count; i++) {
        Head next;
        if (!quota_lasts(&in->quota) || !read_head(in, &next))
            return false;
        if (head.ends_at_break && next.type == HEAD_BREAK)
            break;
        if (!read_item(in, next, depth + 1, &key))
            return false;
        if (head.type == HEAD_ARRAY)
            array_push(in->arena, &items, key);
        else if (key.kind != VALUE_STRING || (head.type == HEAD_PIECES && next.type != HEAD_SCALAR))
            return refuse(in, "expected a string");
        else if (head.type == HEAD_PIECES)
            buf_add(&pieces, as_str(key));
        else if (read_head(in, &next) && read_item(in, next, depth + 1, &item))
            fields_add(in->arena, &fields, as_str(key), item);
        else
            return false;
    }
    if (head.type == HEAD_MAP)
        *value = value_object(object_of_fields(in->arena, fields.items, fields.count));
    else
        *value = head.type == HEAD_ARRAY ? items : value_string(buf_str(&pieces));
    return true;
}

bool cbor_parse(Arena *arena, Str bytes, Value *value, Error *err)
{
    Reader in = {.arena = arena, .rest = bytes, .quota = quota_start(arena)};
    Head head;
    if (!read_head(&in, &head) || !read_item(&in, head, 0, value))
        return quota_settle(&in.quota, err) &&
               fail(err, ERR_DATA, "bad CBOR at byte %zu: %s", bytes.len - in.rest.len, in.refusal);
    return true;
}
