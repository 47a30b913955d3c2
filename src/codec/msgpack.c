#include "codec/msgpack.h"

#include "base/number.h"
#include "codec/protobuf.h"
#include "codec/text.h"
#include "event/record.h"

#include <math.h>

enum { NEVER_USED = 0xc1 };

static inline uint64_t big_endian(Wire *in, unsigned width)
{
    return __builtin_bswap64(wire_fixed(in, width)) >> (64 - 8 * width);
}

static inline PackToken scalar(Value value) { return (PackToken){PACK_SCALAR, value}; }
static inline PackToken text(Wire *in, uint64_t len) { return scalar(value_string(wire_bytes(in, len))); }
static inline PackToken real(double number) { return scalar(isnan(number) ? value_null() : value_float(number)); }

static PackToken extension(Wire *in, uint64_t len)
{
    int8_t type = (int8_t)wire_u8(in);
    return (PackToken){PACK_EXTENSION, value_string(wire_bytes(in, len)), .type = type};
}

static PackToken wide_token(Wire *in, unsigned first)
{
    switch (first) {
    case 0xc0: return scalar(value_null());
    case 0xc2 ... 0xc3: return scalar(value_bool(first & 1));
    case 0xc4 ... 0xc6: return text(in, big_endian(in, 1U << (first - 0xc4)));
    case 0xc7 ... 0xc9: return extension(in, big_endian(in, 1U << (first - 0xc7)));
    case 0xca: return real(proto_float(big_endian(in, 4)));
    case 0xcb: return real(proto_double(big_endian(in, 8)));
    case 0xcc ... 0xcf: {
        int64_t bits = (int64_t)big_endian(in, 1U << (first - 0xcc));
        return (PackToken){bits < 0 ? PACK_BIG_COUNT : PACK_SCALAR, value_int(bits)};
    }
    case 0xd0 ... 0xd3: {
        unsigned width = 1U << (first - 0xd0), spare = 64 - 8 * width;
        return scalar(value_int((int64_t)(big_endian(in, width) << spare) >> spare));
    }
    case 0xd4 ... 0xd8: return extension(in, 1U << (first - 0xd4));
    case 0xd9 ... 0xdb: return text(in, big_endian(in, 1U << (first - 0xd9)));
    case 0xdc ... 0xdf:
        return (PackToken){first < 0xde ? PACK_ARRAY : PACK_MAP, .count = (uint32_t)big_endian(in, first & 1 ? 4 : 2)};
    default: in->failed = true; return scalar(value_null());
    }
}

static ALWAYS_INLINE PackToken next_token(Wire *in)
{
    unsigned first = wire_u8(in);
    if (first >= 0xa0 && first < 0xc0)
        return text(in, first & 31);
    if (first < 0x80 || first >= 0xe0)
        return scalar(value_int((int8_t)first));
    return first < 0xa0 ? (PackToken){first < 0x90 ? PACK_MAP : PACK_ARRAY, .count = first & 15}
                        : wide_token(in, first);
}

PackToken msgpack_token(Wire *in) { return next_token(in); }

void msgpack_scan(PackScan *scan, Str all_so_far)
{
    for (Wire in = {str_skip(all_so_far, scan->len)}; scan->missing > 0 && in.rest.len > 0;) {
        scan->is_invalid = (uint8_t)in.rest.ptr[0] == NEVER_USED;
        PackToken token = next_token(&in);
        if (in.failed)
            return;
        scan->missing += (uint64_t)token.count * (token.kind == PACK_MAP ? 2 : 1) - 1;
        scan->len = all_so_far.len - in.rest.len;
    }
}

Str msgpack_skip(Wire *in)
{
    PackScan scan = {.missing = 1};
    msgpack_scan(&scan, in->rest);
    return wire_bytes(in, scan.missing ? UINT64_MAX : scan.len);
}

static Value read_value(Quota *quota, Wire *in, size_t depth);

static NOINLINE Value read_map(Quota *quota, Wire *in, uint32_t count, size_t depth)
{
    Arena *arena = quota->arena;
    FIELD_LIST(fields);
    for (uint32_t i = 0; i < count && !in->failed && quota_lasts(quota); i++) {
        size_t left = in->rest.len;
        Value key = read_value(quota, in, depth);
        // An escape makes six bytes of one.
        if (UNLIKELY(key.kind != VALUE_STRING) && !quota_allows(quota, 6 * (left - MIN(left, in->rest.len))))
            break;
        Value value = read_value(quota, in, depth);
        fields_add(arena, &fields, LIKELY(key.kind == VALUE_STRING) ? as_str(key) : text_of_value(arena, key), value);
    }
    return value_object(object_of_fields(arena, fields.items, quota->is_spent ? 0 : fields.count));
}

static Value read_value(Quota *quota, Wire *in, size_t depth)
{
    Arena *arena = quota->arena;
    PackToken token = next_token(in);
    if (token.kind == PACK_SCALAR || (in->failed |= depth >= VALUE_MAX_DEPTH - 1))
        return token.value;
    if (token.kind == PACK_MAP)
        return read_map(quota, in, token.count, depth + 1);
    if (token.kind == PACK_EXTENSION)
        return RECORD(arena, {"msgpack_extension_code", value_int(token.type)}, {"bytes", token.value});
    if (token.kind == PACK_BIG_COUNT) {
        Buf digits = {.arena = arena};
        number_print_uint(&digits, (uint64_t)token.value.integer);
        return value_string(buf_str(&digits));
    }
    Value array = array_new(arena, MIN(token.count, 64));
    for (uint32_t i = 0; i < token.count && !in->failed && quota_lasts(quota); i++)
        array_push(arena, &array, read_value(quota, in, depth + 1));
    return array;
}

Value msgpack_value(Quota *quota, Wire *in)
{
    Value value = read_value(quota, in, 0);
    in->failed |= quota->is_spent;
    return value;
}

// `small` is the code of the form that has the number in its own low bits, below `limit`.
static void put_head(Buf *out, uint32_t number, uint8_t small, uint32_t limit, uint8_t wide)
{
    wire_put_u8(out, number < limit ? (uint8_t)(small | number) : wide);
    if (number >= limit)
        wire_put_u32(out, __builtin_bswap32(number));
}

void msgpack_put_uint(Buf *out, uint32_t number) { put_head(out, number, 0x00, 128, 0xce); }
void msgpack_put_array(Buf *out, uint32_t items) { put_head(out, items, 0x90, 16, 0xdd); }
void msgpack_put_map(Buf *out, uint32_t pairs) { put_head(out, pairs, 0x80, 16, 0xdf); }

void msgpack_put_text(Buf *out, Str text)
{
    put_head(out, (uint32_t)text.len, 0xa0, 32, 0xdb);
    buf_add(out, text);
}

void msgpack_put_binary(Buf *out, Str bytes)
{
    put_head(out, (uint32_t)bytes.len, 0, 0, 0xc6);
    buf_add(out, bytes);
}
