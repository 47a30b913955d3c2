#include "codec/protobuf.h"

enum { VARINT = 0, FIXED64 = 1, BYTES = 2, GROUP_START = 3, GROUP_END = 4, FIXED32 = 5 };

static ALWAYS_INLINE bool read_bytes(Proto *in, uint64_t count)
{
    if (count > (size_t)(in->end - in->at))
        return false;
    in->bytes = (Str){in->at, count};
    in->at += count;
    return true;
}

static ALWAYS_INLINE bool read_payload(Proto *in, unsigned type)
{
    switch (type) {
    case VARINT: return proto_read_varint(in, &in->number);
    case BYTES: return proto_read_varint(in, &in->number) && read_bytes(in, in->number);
    case FIXED64:
    case FIXED32:
        if (!read_bytes(in, type == FIXED64 ? 8 : 4))
            return false;
        in->number = type == FIXED64 ? load_u64(in->bytes.ptr) : load_u32(in->bytes.ptr);
        return true;
    default: return type == GROUP_START || type == GROUP_END;
    }
}

static Proto damaged(Proto in)
{
    *in.malformed = true;
    return proto_open(STR(""), in.malformed);
}

// Groups, which proto3 dropped, are passed over with all that they hold.
Proto proto_after_field(Proto in)
{
    size_t open_groups = 0;
    while (in.at < in.end) {
        uint64_t tag;
        if (!proto_read_varint(&in, &tag) || tag < 8 || tag > UINT32_MAX || !read_payload(&in, tag & 7))
            return damaged(in);
        if ((tag & 7) == GROUP_START) {
            open_groups++;
        } else if ((tag & 7) == GROUP_END) {
            if (open_groups-- == 0)
                return damaged(in);
        } else if (open_groups == 0) {
            in.tag = (uint32_t)tag;
            return in;
        }
    }
    return open_groups ? damaged(in) : proto_open(STR(""), in.malformed);
}

bool proto_next_packed(Proto *in, uint32_t tag)
{
    if (in->at == in->end)
        return false;
    if (read_payload(in, tag & 7))
        return true;
    *in = damaged(*in);
    return false;
}

// proto_begin() left one byte for the length. A longer length moves the message up.
void proto_end(Buf *out, size_t begun)
{
    size_t len = out->len - begun, more = 0;
    for (size_t rest = len >> 7; rest > 0; rest >>= 7)
        more++;
    if (more > 0) {
        buf_reserve(out, more);
        memmove(out->ptr + begun + more, out->ptr + begun, len);
        out->len += more;
    }
    char *at = out->ptr + begun - 1;
    for (; len >= 0x80; len >>= 7)
        *at++ = (char)(len | 0x80);
    *at = (char)len;
}
