// protobuf.h: Protocol Buffers without generated code. The reader copies nothing, and a decoder is a switch:
//
//     for (Proto in = proto_open(message, &malformed); proto_next(&in);)
//         switch (in.tag) {
//         case PROTO_VARINT(1): time = (int64_t)in.number; break;
//         case PROTO_BYTES(2): read_path(in.bytes, &malformed); break;
//         }
//
// A tag holds the wire type too, so a field of the wrong type is passed over like any unknown one.
#pragma once

#include "base/wire.h"

#define PROTO_VARINT(field) ((uint32_t)(field) << 3 | 0)
#define PROTO_FIXED64(field) ((uint32_t)(field) << 3 | 1)
#define PROTO_BYTES(field) ((uint32_t)(field) << 3 | 2) // also strings, messages and packed lists
#define PROTO_FIXED32(field) ((uint32_t)(field) << 3 | 5)

typedef struct {
    uint32_t tag;
    uint64_t number; // of a varint or fixed field
    Str bytes;       // of a PROTO_BYTES field; borrowed from the message
    const char *at, *end;
    bool *malformed;
} Proto;

// Damage ends the loop and sets *malformed. Nothing clears it, so nested messages can share one flag.
static inline Proto proto_open(Str message, bool *malformed)
{
    return (Proto){.at = message.ptr, .end = str_end(message), .malformed = malformed};
}

Proto proto_after_field(Proto in); // the general case of proto_next(); tag 0 at the end or on damage

static ALWAYS_INLINE bool proto_read_varint(Proto *in, uint64_t *number)
{
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = (uint8_t)*in->at++;
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *number = sum;
            return true;
        }
    }
    return false;
}

static ALWAYS_INLINE bool proto_next(Proto *in)
{
    size_t left = (size_t)(in->end - in->at);
    if (left == 0)
        return false;
    // Most fields are short strings or messages, with one byte of tag and one of length.
    const uint8_t *head = (const uint8_t *)in->at;
    if (LIKELY(left >= 2 && (head[0] & 0x87) == 2 && head[0] != 2 && head[1] < 0x80 && head[1] <= left - 2)) {
        in->tag = head[0];
        in->bytes = (Str){in->at + 2, head[1]};
        in->at += 2 + head[1];
        return true;
    }
    if (left >= 3 && (head[0] & 0x87) == 2 && head[0] != 2 && head[1] >= 0x80 && head[2] < 0x80) {
        size_t len = (size_t)(head[1] & 0x7f) | (size_t)head[2] << 7;
        if (len <= left - 3) {
            in->tag = head[0];
            in->bytes = (Str){in->at + 3, len};
            in->at += 3 + len;
            return true;
        }
    }
    if (left >= 9 && (head[0] & 0x87) == 1 && head[0] != 1) {
        in->tag = head[0];
        in->number = load_u64(head + 1);
        in->at += 9;
        return true;
    }
    if (left >= 2 && (head[0] & 0x87) == 0 && head[0] != 0) {
        uint64_t number = 0;
        for (size_t i = 1; i < MIN(left, 10); i++) {
            number |= (uint64_t)(head[i] & 0x7f) << 7 * (i - 1);
            if (head[i] < 0x80) {
                in->tag = head[0];
                in->number = number;
                in->at += i + 1;
                return true;
            }
        }
    }
    if ((head[0] & 0x87) == 0 && head[0] != 0) { // or numbers
        in->tag = head[0];
        in->at++;
        if (LIKELY(proto_read_varint(in, &in->number)))
            return true;
        in->at = (const char *)head;
    }
    *in = proto_after_field(*in);
    return in->tag != 0;
}

// Reads a message of the two strings or messages 1 and 2, as a map's entries are. An absent value has a null `ptr`.
static ALWAYS_INLINE void proto_pair(Str message, Str *key, Str *value, bool *malformed)
{
    const uint8_t *at = (const uint8_t *)message.ptr;
    size_t key_len = message.len >= 4 && message.len < 0x80 ? at[1] : 0x80;
    if (LIKELY(key_len + 4 <= message.len && key_len < 0x80 && at[0] == PROTO_BYTES(1) &&
               at[2 + key_len] == PROTO_BYTES(2) && at[3 + key_len] == message.len - key_len - 4)) {
        *key = (Str){message.ptr + 2, key_len};
        *value = (Str){message.ptr + 4 + key_len, message.len - key_len - 4};
        return;
    }
    *key = STR("");
    *value = (Str){0};
    for (Proto in = proto_open(message, malformed); proto_next(&in);)
        if (in.tag == PROTO_BYTES(1))
            *key = in.bytes;
        else if (in.tag == PROTO_BYTES(2))
            *value = in.bytes;
}

// The next item of a packed list that was opened like a message, into `number`. `tag` gives the items' wire type.
bool proto_next_packed(Proto *in, uint32_t tag);

static inline int64_t proto_signed(uint64_t zigzag) { return (int64_t)(zigzag >> 1 ^ -(zigzag & 1)); } // sint32, sint64

static inline double proto_double(uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline float proto_float(uint64_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

// The writer writes what it is given, zeros and empty strings too.
static inline void proto_put_varint(Buf *out, uint32_t field, uint64_t number)
{
    wire_put_varint(out, PROTO_VARINT(field));
    wire_put_varint(out, number);
}

static inline void proto_put_double(Buf *out, uint32_t field, double number)
{
    wire_put_varint(out, PROTO_FIXED64(field));
    buf_add_bytes(out, &number, sizeof number);
}

static inline void proto_put_bytes(Buf *out, uint32_t field, Str bytes)
{
    wire_put_varint(out, PROTO_BYTES(field));
    wire_put_str(out, bytes);
}

// A nested message is what is written between these two. They nest.
static inline size_t proto_begin(Buf *out, uint32_t field)
{
    proto_put_bytes(out, field, STR(""));
    return out->len;
}

void proto_end(Buf *out, size_t begun);
