// msgpack.h: reading MessagePack, with strings that borrow from the input; and writing it.
#pragma once

#include "base/wire.h"
#include "codec/quota.h"
#include "event/value.h"

typedef struct {
    enum { PACK_SCALAR, PACK_BIG_COUNT, PACK_ARRAY, PACK_MAP, PACK_EXTENSION } kind;
    Value value;    // a scalar; the bits of a count beyond 63; or an extension's bytes
    uint32_t count; // of items or pairs, which follow
    int8_t type;    // of an extension
} PackToken;

// These set in->failed if the bytes end early or are not MessagePack.
PackToken msgpack_token(Wire *in);
Str msgpack_skip(Wire *in); // one whole value

// Any key, and an integer beyond 63 bits, becomes text, and an extension an object.
Value msgpack_value(Quota *quota, Wire *in); // fails too if the quota is spent

// Finds the end of a value that comes in pieces, looking at each piece once. Start with {.missing = 1}.
typedef struct {
    size_t len;
    uint64_t missing; // values; zero once it is whole
    bool is_invalid;
} PackScan;
void msgpack_scan(PackScan *scan, Str all_so_far);

void msgpack_put_uint(Buf *out, uint32_t number);
void msgpack_put_text(Buf *out, Str text);
void msgpack_put_binary(Buf *out, Str bytes);
void msgpack_put_array(Buf *out, uint32_t items);
void msgpack_put_map(Buf *out, uint32_t pairs);
