#include "clickhouse/frame.h"

#include "clickhouse/cityhash.h"

#include <lz4.h>
#include <zstd.h>

typedef struct __attribute__((packed)) {
    Hash128 sum;
    uint8_t method;
    uint32_t summed_bytes, plain_bytes;
} Header;
static_assert(sizeof(Header) == FRAME_HEADER_BYTES, "the header is as it lies on the wire");

enum { METHOD_NONE = 0x02, METHOD_LZ4 = 0x82, METHOD_ZSTD = 0x90 };
enum { SUMMED_HEADER_BYTES = sizeof(Header) - sizeof(Hash128), MAX_FRAME_BYTES = GIB }; // the server's own limit

static Hash128 frame_sum(const Header *header)
{
    return city_hash128((Str){(const char *)header + sizeof(Hash128), header->summed_bytes});
}

static void add_frames(Buf *out, Str bytes, int acceleration)
{
    for (; bytes.len > 0; bytes = str_skip(bytes, MIB)) {
        int plain = (int)MIN(bytes.len, MIB), room = LZ4_compressBound(plain);
        Header *header = (Header *)buf_reserve(out, sizeof(Header) + (size_t)room);
        int packed = LZ4_compress_fast(bytes.ptr, (char *)(header + 1), plain, room, acceleration);
        *header = (Header){.method = METHOD_LZ4, SUMMED_HEADER_BYTES + (uint32_t)packed, (uint32_t)plain};
        header->sum = frame_sum(header);
        out->len += sizeof(Header) + (size_t)packed;
    }
}

void frames_compress(Buf *out, Str bytes) { add_frames(out, bytes, 1); }

// The server refuses a stream whose frames differ in method, so this is LZ4 that hardly looks for matches.
void frames_store(Buf *out, Str bytes) { add_frames(out, bytes, 4096); }

size_t frame_size(const char *bytes)
{
    const Header *header = (const Header *)bytes;
    bool known = header->method == METHOD_LZ4 || header->method == METHOD_ZSTD || header->method == METHOD_NONE;
    // Room is made for what the header claims, and a byte of LZ4 stands for at most 255.
    uint64_t most_plain = header->method == METHOD_ZSTD ? MAX_FRAME_BYTES : 255 * (uint64_t)header->summed_bytes;
    bool sane = header->summed_bytes >= SUMMED_HEADER_BYTES && header->summed_bytes <= MAX_FRAME_BYTES &&
                header->plain_bytes <= MIN(most_plain, (uint64_t)MAX_FRAME_BYTES);
    return known && sane ? sizeof(Hash128) + header->summed_bytes : 0;
}

static bool unpack(uint8_t method, Str payload, char *plain, size_t plain_bytes)
{
    if (method == METHOD_LZ4)
        return LZ4_decompress_safe(payload.ptr, plain, (int)payload.len, (int)plain_bytes) == (int)plain_bytes;
    if (method == METHOD_ZSTD)
        return ZSTD_decompress(plain, plain_bytes, payload.ptr, payload.len) == plain_bytes;
    mem_copy(plain, payload.ptr, MIN(payload.len, plain_bytes));
    return payload.len == plain_bytes;
}

bool frames_decompress(Buf *out, Str frames, Error *err)
{
    for (size_t size; frames.len > 0; frames = str_skip(frames, size)) {
        if (frames.len < sizeof(Header) || (size = frame_size(frames.ptr)) > frames.len)
            return fail(err, ERR_DATA, "a compressed frame is cut short");
        if (size == 0)
            return fail(err, ERR_DATA, "a compressed frame has a bad header");
        const Header *header = (const Header *)frames.ptr;
        Hash128 sum = frame_sum(header);
        if (sum.low != header->sum.low || sum.high != header->sum.high)
            return fail(err, ERR_DATA, "a compressed frame has a wrong checksum");
        Str payload = str_skip(str_take(frames, size), sizeof(Header));
        if (!unpack(header->method, payload, buf_reserve(out, header->plain_bytes), header->plain_bytes))
            return fail(err, ERR_DATA, "a compressed frame does not decompress");
        out->len += header->plain_bytes;
    }
    return true;
}
