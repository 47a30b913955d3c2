// grpc_frame.h: gRPC puts a flag for compression and a big-endian length before each message.
#pragma once

#include "base/wire.h"

#include <endian.h>

enum { GRPC_HEAD_BYTES = 5 };

static inline size_t grpc_head_length(const void *head) { return be32toh(load_u32((const char *)head + 1)); }

static inline void grpc_put_message(Buf *out, Str message, bool is_compressed)
{
    wire_put_u8(out, is_compressed);
    wire_put_u32(out, htobe32((uint32_t)message.len));
    buf_add(out, message);
}
