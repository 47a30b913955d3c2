#include "sources/opentelemetry/otlp.h"

#include "base/encoding.h"
#include "base/number.h"
#include "codec/json.h"

enum { MAX_NESTING = 100 };

static Value read_any(Reader *in, Str bytes, size_t depth);

// As JavaScript prints a number.
static Value double_as_text(Arena *arena, double number)
{
    if (!isfinite(number))
        return value_string(isnan(number) ? STR("NaN") : number > 0 ? STR("Infinity") : STR("-Infinity"));
    Buf text = {.arena = arena};
    bool is_plain = number == 0 || (fabs(number) >= 1e-6 && fabs(number) < 1e21);
    (is_plain ? number_print_float : number_print_float_literal)(&text, number);
    return value_string(buf_str(&text));
}

static Value read_double(Reader *in, double number, size_t depth)
{
    if (!in->as_text)
        return isnan(number) ? value_null() : value_float(number);
    if (depth == 0)
        return double_as_text(in->arena, number);
    return fabs(number) < 0x1p53 && number == trunc(number) ? value_int((int64_t)number) : value_float(number);
}

static ALWAYS_INLINE void read_pair(Reader *in, Str bytes, size_t depth, FieldList *pairs)
{
    Str key, any;
    proto_pair(bytes, &key, &any, &in->malformed);
    bool is_short_string =
        any.len >= 2 && any.len < 0x80 && any.ptr[0] == PROTO_BYTES(ANY_STRING) && (uint8_t)any.ptr[1] == any.len - 2;
    if (LIKELY(is_short_string))
        fields_add(in->arena, pairs, key, value_string((Str){any.ptr + 2, any.len - 2}));
    else if (any.ptr || in->as_text)
        fields_add(in->arena, pairs, key, read_any(in, any, depth));
}

static NOINLINE Value read_container(Reader *in, Str bytes, bool is_map, size_t depth)
{
    if ((in->malformed |= depth >= MAX_NESTING))
        return value_null();
    FieldList pairs = {0};
    Value made = array_new(in->arena, 0);
    for (Proto list = proto_open(bytes, &in->malformed); proto_next(&list) && quota_lasts(&in->quota);)
        if (list.tag == PROTO_BYTES(1) && is_map)
            read_pair(in, list.bytes, depth + 1, &pairs);
        else if (list.tag == PROTO_BYTES(1))
            array_push(in->arena, &made, read_any(in, list.bytes, depth + 1));
    if (is_map)
        made = value_object(object_of_fields(in->arena, pairs.items, pairs.count));
    // An escape makes six bytes of one.
    if (!in->as_text || depth > 0 || !quota_allows(&in->quota, 6 * bytes.len))
        return made;
    Buf text = {.arena = in->arena};
    json_print(&text, made);
    return value_string(buf_str(&text));
}

static Value read_any(Reader *in, Str bytes, size_t depth)
{
    Value value = value_null();
    for (Proto any = proto_open(bytes, &in->malformed); proto_next(&any) && quota_lasts(&in->quota);) {
        switch (any.tag) {
        case PROTO_BYTES(ANY_STRING): value = value_string(any.bytes); break;
        case PROTO_VARINT(ANY_BOOL): value = value_bool(any.number != 0); break;
        case PROTO_VARINT(ANY_INT): value = value_int((int64_t)any.number); break;
        case PROTO_FIXED64(ANY_DOUBLE): value = read_double(in, proto_double(any.number), depth); break;
        case PROTO_BYTES(ANY_ARRAY): value = read_container(in, any.bytes, false, depth); break;
        case PROTO_BYTES(ANY_MAP): value = read_container(in, any.bytes, true, depth); break;
        case PROTO_BYTES(ANY_BYTES): {
            Buf text = {.arena = in->arena};
            if (in->as_text && quota_allows(&in->quota, any.bytes.len / 3 * 4))
                base64_encode(&text, any.bytes, BASE64_STANDARD, true);
            value = value_string(in->as_text ? buf_str(&text) : any.bytes);
            break;
        }
        default: break;
        }
    }
    return value;
}

void message_read(Message *message, Reader *in, Str bytes, uint32_t attributes)
{
    FIELD_LIST(pairs);
    message->has_number = message->has_bytes = 0;
    message->whole = bytes;
    for (Proto field = proto_open(bytes, &in->malformed); proto_next(&field);) {
        uint32_t number = field.tag >> 3;
        if (field.tag == PROTO_BYTES(attributes)) {
            if (!quota_lasts(&in->quota))
                break;
            read_pair(in, field.bytes, 0, &pairs);
        } else if (number < MESSAGE_FIELDS && field.tag == PROTO_BYTES(number)) {
            message->bytes[number] = field.bytes;
            message->has_bytes |= 1U << number;
        } else if (number < MESSAGE_FIELDS) {
            message->numbers[number] = field.number;
            message->has_number |= 1U << number;
        }
    }
    message->attributes =
        attributes ? value_object(object_of_fields(in->arena, pairs.items, pairs.count)) : value_null();
}

Str hex_at(Reader *in, const Message *m, uint32_t field)
{
    Buf text = {.arena = in->arena};
    if (has_bytes(m, field) && (m->bytes[field].len <= 16 || quota_allows(&in->quota, 2 * m->bytes[field].len)))
        hex_encode(&text, m->bytes[field]);
    return buf_str(&text);
}

Value any_at(Reader *in, const Message *m, uint32_t field) { return read_any(in, bytes_at(m, field), 0); }

static Value number_of(uint64_t bits, bool is_double)
{
    return is_double ? value_float(proto_double(bits)) : value_int((int64_t)bits);
}

Value numbers_at(Reader *in, const Message *m, uint32_t tag, bool are_doubles)
{
    Value numbers = array_new(in->arena, 0);
    for (Proto field = proto_open(m->whole, &in->malformed); proto_next(&field) && quota_lasts(&in->quota);) {
        if (field.tag == tag)
            array_push(in->arena, &numbers, number_of(field.number, are_doubles));
        else if (field.tag == PROTO_BYTES(tag >> 3))
            for (Proto packed = proto_open(field.bytes, &in->malformed);
                 proto_next_packed(&packed, tag) && quota_lasts(&in->quota);)
                array_push(in->arena, &numbers, number_of(packed.number, are_doubles));
    }
    return numbers;
}

Value list_at(Reader *in, const Message *m, uint32_t field, uint32_t attributes,
              Value (*make)(Reader *, const Message *))
{
    if (!has_bytes(m, field))
        return value_null();
    Value list = array_new(in->arena, 1);
    Message item;
    for (Proto each = proto_open(m->whole, &in->malformed); proto_next(&each) && quota_lasts(&in->quota);) {
        if (each.tag == PROTO_BYTES(field)) {
            message_read(&item, in, each.bytes, attributes);
            array_push(in->arena, &list, make(in, &item));
        }
    }
    return list;
}
