#include "codec/compress.h"

#include "base/number.h"
#include "base/thread.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <lz4.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

typedef struct {
    z_stream deflater, inflater; // unused while `state` is null
    int deflater_window, deflater_level;
    struct libdeflate_compressor *quick_deflaters[10]; // by level
    ZSTD_CCtx *zstd_writer;
    ZSTD_DCtx *zstd_reader;
    LZ4F_dctx *lz4_reader;
} Contexts;

// A context that has grown beyond this for one large job is not kept.
static const size_t max_kept_bytes = 8 * MIB;

static void contexts_free(void *self)
{
    Contexts *c = self;
    deflateEnd(&c->deflater);
    inflateEnd(&c->inflater);
    for (size_t level = 0; level < COUNT(c->quick_deflaters); level++)
        libdeflate_free_compressor(c->quick_deflaters[level]);
    ZSTD_freeCCtx(c->zstd_writer);
    ZSTD_freeDCtx(c->zstd_reader);
    LZ4F_freeDecompressionContext(c->lz4_reader);
    free(c);
}

static Contexts *thread_contexts(void)
{
    static _Thread_local Contexts *contexts;
    if (!contexts)
        contexts = thread_own(NEW(Contexts), contexts_free);
    return contexts;
}

static int zlib_window(Compression format) { return format == COMPRESSION_GZIP ? MAX_WBITS + 16 : MAX_WBITS; }

static size_t write_short_deflate(Buf *out, Compression format, int level, Str input)
{
    Contexts *c = thread_contexts();
    z_stream *z = &c->deflater;
    if (c->deflater_window == zlib_window(format) && c->deflater_level == level) {
        deflateReset(z);
    } else {
        deflateEnd(z);
        c->deflater_window = zlib_window(format);
        c->deflater_level = level;
        deflateInit2(z, level, Z_DEFLATED, c->deflater_window, 8, Z_DEFAULT_STRATEGY);
    }
    gz_header header = {.os = 255}; // "unknown", so that every host writes the same bytes
    if (format == COMPRESSION_GZIP)
        deflateSetHeader(z, &header);
    z->next_in = (const Bytef *)input.ptr;
    z->avail_in = (uInt)input.len;
    z->avail_out = (uInt)deflateBound(z, input.len) + 8;
    z->next_out = (Bytef *)buf_reserve(out, z->avail_out);
    int result = deflate(z, Z_FINISH);
    assert(result == Z_STREAM_END);
    return z->total_out;
}

// libdeflate is twice as quick, but for a short text zlib writes the very bytes that Vector does.
static size_t write_deflate(Buf *out, Compression format, int level, Str input)
{
    level = level == COMPRESSION_USUAL_LEVEL ? 6 : MAX(0, MIN(level, 9));
    if (input.len <= KIB)
        return write_short_deflate(out, format, level, input);
    struct libdeflate_compressor **deflater = &thread_contexts()->quick_deflaters[level];
    if (!*deflater)
        *deflater = libdeflate_alloc_compressor(level);
    size_t room = libdeflate_gzip_compress_bound(*deflater, input.len);
    return (format == COMPRESSION_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        *deflater, input.ptr, input.len, buf_reserve(out, room), room);
}

static size_t write_zstd(Buf *out, Compression format, int level, Str input)
{
    Contexts *c = thread_contexts();
    if (!c->zstd_writer)
        c->zstd_writer = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(c->zstd_writer, ZSTD_c_compressionLevel,
                           level == COMPRESSION_USUAL_LEVEL ? ZSTD_CLEVEL_DEFAULT : level);
    ZSTD_inBuffer in = {input.ptr, input.len};
    ZSTD_outBuffer room = {.size = ZSTD_compressBound(input.len) + 8};
    room.dst = buf_reserve(out, room.size);
    if (format == COMPRESSION_ZSTD_UNSIZED && input.len > 0)
        ZSTD_compressStream2(c->zstd_writer, &room, &in, ZSTD_e_continue);
    size_t unwritten = ZSTD_compressStream2(c->zstd_writer, &room, &in, ZSTD_e_end);
    assert(unwritten == 0);
    if (ZSTD_sizeof_CCtx(c->zstd_writer) > max_kept_bytes) {
        ZSTD_freeCCtx(c->zstd_writer);
        c->zstd_writer = NULL;
    }
    return room.pos;
}

void compress_bytes(Buf *out, Compression format, int level, Str input)
{
    assert(input.len <= LZ4_MAX_INPUT_SIZE);
    size_t len = 0;
    switch (format) {
    case COMPRESSION_GZIP:
    case COMPRESSION_ZLIB: len = write_deflate(out, format, level, input); break;
    case COMPRESSION_ZSTD:
    case COMPRESSION_ZSTD_UNSIZED: len = write_zstd(out, format, level, input); break;
    case COMPRESSION_LZ4_FRAME:
        len = LZ4F_compressFrameBound(input.len, NULL);
        len = LZ4F_compressFrame(buf_reserve(out, len), len, input.ptr, input.len, NULL);
        break;
    case COMPRESSION_LZ4_BLOCK:
        len = (size_t)LZ4_compressBound((int)input.len);
        len = (size_t)LZ4_compress_default(input.ptr, buf_reserve(out, len), (int)input.len, (int)len);
        break;
    case COMPRESSION_SNAPPY:
        len = snappy_max_compressed_length(input.len);
        snappy_compress(input.ptr, input.len, buf_reserve(out, len), &len);
        break;
    }
    out->len += len;
}

// One turn of a streaming decoder: it moves `input` on, and says how much of the room it filled.
typedef struct {
    Str input;
    char *room;
    size_t room_bytes, filled;
    bool at_end; // of a member or frame
} Turn;

static const char *turn_inflate(Contexts *c, Turn *turn)
{
    z_stream *z = &c->inflater;
    z->next_in = (const Bytef *)turn->input.ptr;
    z->avail_in = (uInt)MIN(turn->input.len, GIB);
    z->next_out = (Bytef *)turn->room;
    z->avail_out = (uInt)turn->room_bytes;
    int result = inflate(z, Z_NO_FLUSH);
    turn->input = str_span((const char *)z->next_in, str_end(turn->input));
    turn->filled = turn->room_bytes - z->avail_out;
    turn->at_end = result == Z_STREAM_END;
    if (turn->at_end)
        inflateReset(z);
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR ? NULL : z->msg ? z->msg : zError(result);
}

static const char *turn_zstd(Contexts *c, Turn *turn)
{
    ZSTD_inBuffer in = {turn->input.ptr, turn->input.len};
    ZSTD_outBuffer out = {turn->room, turn->room_bytes};
    size_t result = ZSTD_decompressStream(c->zstd_reader, &out, &in);
    turn->input = str_skip(turn->input, in.pos);
    turn->filled = out.pos;
    turn->at_end = result == 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *turn_lz4(Contexts *c, Turn *turn)
{
    size_t taken = turn->input.len;
    turn->filled = turn->room_bytes;
    size_t result = LZ4F_decompress(c->lz4_reader, turn->room, &turn->filled, turn->input.ptr, &taken, NULL);
    turn->input = str_skip(turn->input, taken);
    turn->at_end = result == 0;
    return LZ4F_isError(result) ? LZ4F_getErrorName(result) : NULL;
}

// The readers return what is wrong, or NULL.
static const char too_large[] = "";

static const char *read_stream(Buf *out, const char *(*take_turn)(Contexts *, Turn *), Str input, size_t max_bytes)
{
    Turn turn = {input};
    for (size_t total = 0;;) {
        size_t unread = turn.input.len, wanted = MAX(total, MIN(input.len * 4, MIB) + 256);
        turn.room_bytes = MIN(MIN(wanted, GIB) - 1, max_bytes - total) + 1;
        turn.room = buf_reserve(out, turn.room_bytes);
        const char *problem = take_turn(thread_contexts(), &turn);
        if (problem)
            return problem;
        out->len += turn.filled;
        total += turn.filled;
        if (total > max_bytes)
            return too_large;
        if (turn.at_end && turn.input.len == 0)
            return NULL;
        if (turn.filled == 0 && turn.input.len == unread)
            return "it is cut short";
    }
}

static const char *read_deflate(Buf *out, Compression format, Str input, size_t max_bytes)
{
    z_stream *z = &thread_contexts()->inflater;
    if (z->state)
        inflateReset2(z, zlib_window(format));
    else
        inflateInit2(z, zlib_window(format));
    return read_stream(out, turn_inflate, input, max_bytes);
}

static const char *read_zstd(Buf *out, Str input, size_t max_bytes)
{
    Contexts *c = thread_contexts();
    if (!c->zstd_reader)
        c->zstd_reader = ZSTD_createDCtx();
    const char *problem = read_stream(out, turn_zstd, input, max_bytes);
    if (problem || ZSTD_sizeof_DCtx(c->zstd_reader) > max_kept_bytes) {
        ZSTD_freeDCtx(c->zstd_reader);
        c->zstd_reader = NULL;
    }
    return problem;
}

static const char *read_lz4_frame(Buf *out, Str input, size_t max_bytes)
{
    Contexts *c = thread_contexts();
    if (!c->lz4_reader)
        LZ4F_createDecompressionContext(&c->lz4_reader, LZ4F_VERSION);
    const char *problem = read_stream(out, turn_lz4, input, max_bytes);
    if (problem) { // a reset leaves some of a broken frame's state behind
        LZ4F_freeDecompressionContext(c->lz4_reader);
        c->lz4_reader = NULL;
    }
    return problem;
}

// The library cannot tell too little room from damage, so the room grows until it is the most that a block can need.
static const char *read_lz4_block(Buf *out, Str input, size_t max_bytes)
{
    if (input.len > LZ4_MAX_INPUT_SIZE)
        return too_large;
    size_t most = MIN(MIN(max_bytes, input.len * 255), (size_t)LZ4_MAX_INPUT_SIZE);
    for (size_t room = MIN(input.len * 4, most);; room = MIN(room * 4, most)) {
        int len = LZ4_decompress_safe(input.ptr, buf_reserve(out, room), (int)input.len, (int)room);
        if (len >= 0) {
            out->len += (size_t)len;
            return NULL;
        }
        if (room == most)
            return most == max_bytes ? "it is damaged, or larger than allowed" : "it is damaged";
    }
}

static const char *read_snappy(Buf *out, Str input, size_t max_bytes)
{
    enum { BEST_RATIO = 22 }; // a copy of 64 bytes takes 3
    size_t len;
    if (snappy_uncompressed_length(input.ptr, input.len, &len) != SNAPPY_OK || len / BEST_RATIO > input.len)
        return "its length is damaged";
    if (len > max_bytes)
        return too_large;
    if (snappy_uncompress(input.ptr, input.len, buf_reserve(out, len), &len) != SNAPPY_OK)
        return "it is damaged";
    out->len += len;
    return NULL;
}

static const char *read_any(Buf *out, Compression format, Str input, size_t max_bytes)
{
    switch (format) {
    case COMPRESSION_ZSTD:
    case COMPRESSION_ZSTD_UNSIZED: return read_zstd(out, input, max_bytes);
    case COMPRESSION_LZ4_FRAME: return read_lz4_frame(out, input, max_bytes);
    case COMPRESSION_LZ4_BLOCK: return read_lz4_block(out, input, max_bytes);
    case COMPRESSION_SNAPPY: return read_snappy(out, input, max_bytes);
    default: return read_deflate(out, format, input, max_bytes);
    }
}

bool decompress_bytes(Buf *out, Compression format, Str input, size_t max_bytes, Error *err)
{
    static const char *const names[] = {"gzip", "zlib", "zstd", "zstd", "LZ4", "LZ4", "Snappy"};
    const char *problem = input.len ? read_any(out, format, input, max_bytes) : "it is empty";
    if (problem == too_large)
        return fail(err, ERR_DATA, "the %s data expands to more than %s", names[format],
                    number_as_bytes(max_bytes).text);
    return !problem || fail(err, ERR_DATA, "the %s data cannot be read: %s", names[format], problem);
}

bool decompress_was_too_large(const Error *err) { return strstr(err->text, "expands to more than"); }
