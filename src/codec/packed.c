#include "codec/packed.h"

#include "event/object.h"

// These numbers are on users' disks.
enum { TAG_NULL, TAG_FALSE, TAG_TRUE, TAG_INT, TAG_FLOAT, TAG_STRING, TAG_TIMESTAMP, TAG_ARRAY, TAG_OBJECT };

// An event at the limit of depth is wrapped in a record or two when it is stored.
enum { MAX_DEPTH = 2 * VALUE_MAX_DEPTH };

static void put_signed(Buf *out, int64_t n) { wire_put_varint(out, (uint64_t)n << 1 ^ (uint64_t)(n >> 63)); }

static int64_t get_signed(Wire *in)
{
    uint64_t n = wire_varint(in);
    return (int64_t)(n >> 1 ^ -(n & 1));
}

void packed_put(Buf *out, Value value)
{
    switch ((ValueKind)value.kind) {
    case VALUE_NULL: wire_put_u8(out, TAG_NULL); break;
    case VALUE_BOOL: wire_put_u8(out, as_bool(value) ? TAG_TRUE : TAG_FALSE); break;
    case VALUE_REGEX: packed_put(out, value_string(value.regex->pattern)); break;
    case VALUE_INT:
        wire_put_u8(out, TAG_INT);
        put_signed(out, value.integer);
        break;
    case VALUE_FLOAT:
        wire_put_u8(out, TAG_FLOAT);
        buf_add_bytes(out, &value.real, sizeof value.real);
        break;
    case VALUE_STRING:
        wire_put_u8(out, TAG_STRING);
        wire_put_str(out, as_str(value));
        break;
    case VALUE_TIMESTAMP:
        wire_put_u8(out, TAG_TIMESTAMP);
        put_signed(out, as_timestamp(value).seconds);
        wire_put_varint(out, as_timestamp(value).nanos);
        break;
    case VALUE_ARRAY:
        wire_put_u8(out, TAG_ARRAY);
        wire_put_varint(out, value.len);
        for (size_t i = 0; i < value.len; i++)
            packed_put(out, array_items(value)[i]);
        break;
    case VALUE_OBJECT:
        wire_put_u8(out, TAG_OBJECT);
        wire_put_varint(out, value.object->count);
        for (size_t i = 0; i < value.object->count; i++) {
            wire_put_str(out, value.object->keys[i]);
            packed_put(out, value.object->values[i]);
        }
        break;
    }
}

static Value malformed(Wire *in)
{
    *in = (Wire){.failed = true};
    return value_null();
}

static Value get_value(Arena *arena, Wire *in, size_t depth);

static Value get_container(Arena *arena, Wire *in, bool is_object, size_t depth)
{
    uint64_t count = wire_varint(in);
    if (count > in->rest.len || depth > MAX_DEPTH)
        return malformed(in);
    if (!is_object) {
        Value array = array_new(arena, count);
        while (array.len < count && !in->failed)
            array_push(arena, &array, get_value(arena, in, depth));
        return array;
    }
    Field *fields = arena_alloc(arena, count * sizeof(Field));
    for (size_t i = 0; i < count; i++) {
        fields[i].key = wire_str(in);
        fields[i].value = get_value(arena, in, depth);
        if (in->failed)
            return value_null();
    }
    return value_object(object_of_fields(arena, fields, count));
}

static Value get_value(Arena *arena, Wire *in, size_t depth)
{
    uint8_t tag = wire_u8(in);
    switch (tag) {
    case TAG_NULL: return value_null();
    case TAG_FALSE:
    case TAG_TRUE: return value_bool(tag == TAG_TRUE);
    case TAG_INT: return value_int(get_signed(in));
    case TAG_FLOAT: return (Value){.kind = VALUE_FLOAT, .integer = (int64_t)wire_u64(in)};
    case TAG_STRING: return value_string(wire_str(in));
    case TAG_TIMESTAMP: {
        int64_t seconds = get_signed(in);
        return value_timestamp((Timestamp){seconds, (uint32_t)wire_varint(in)});
    }
    case TAG_ARRAY:
    case TAG_OBJECT: return get_container(arena, in, tag == TAG_OBJECT, depth + 1);
    default: return malformed(in);
    }
}

Value packed_get(Arena *arena, Wire *in) { return get_value(arena, in, 0); }
