#include "net/client/grpc_reader.h"

#include "base/file.h"
#include "base/number.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW_BITS = 15 + 16, ALWAYS_IN_MEMORY_BYTES = 4096 };

void grpc_message_shed(GrpcMessage message)
{
    if (message.is_mapped)
        madvise((void *)message.bytes.ptr, message.bytes.len, MADV_DONTNEED);
}

static size_t charge_for(size_t bytes) { return bytes > ALWAYS_IN_MEMORY_BYTES ? bytes : 0; }

static void release_held(GrpcReader *reader)
{
    reader->room->free_bytes += charge_for(reader->held.len);
    buf_clear(&reader->held, 0);
}

void grpc_reader_reset(GrpcReader *reader)
{
    release_held(reader);
    if (reader->zip)
        inflateEnd(reader->zip);
    free(reader->zip);
    if (reader->is_in_file)
        close(reader->fd);
    *reader = (GrpcReader){reader->room};
}

static bool check_size(const GrpcReader *reader, size_t bytes, Error *err)
{
    size_t max_bytes = reader->room->max_message_bytes;
    return bytes <= max_bytes || fail(err, ERR_DATA, "a message of %zu bytes%s is above the limit of %s", bytes,
                                      reader->zip ? " or more" : "", number_as_bytes(max_bytes).text);
}

static bool move_to_file(GrpcReader *reader, Error *err)
{
    AUTO(buf_free) Buf path = {0};
    buf_format(&path, "%s/message-XXXXXX", reader->room->folder);
    if ((reader->fd = mkostemp(buf_text(&path), O_CLOEXEC)) < 0)
        return fail_errno(err, "creating %s", path.ptr);
    unlink(path.ptr);
    reader->is_in_file = true;
    bool ok = fd_write(reader->fd, buf_str(&reader->held), err);
    release_held(reader);
    return ok;
}

static bool keep(GrpcReader *reader, Str bytes, Error *err)
{
    if (!check_size(reader, reader->len += bytes.len, err))
        return false;
    size_t charge = charge_for(reader->len) - charge_for(reader->held.len);
    if (reader->is_in_file || charge > reader->room->free_bytes)
        return ((reader->is_in_file || move_to_file(reader, err)) && fd_write(reader->fd, bytes, err)) ||
               fail_in(err, "keeping a large message on disk");
    reader->room->free_bytes -= charge;
    buf_add(&reader->held, bytes);
    return true;
}

static bool unzip(GrpcReader *reader, Str bytes, Error *err)
{
    z_stream *zip = reader->zip;
    zip->next_in = (const Bytef *)bytes.ptr;
    zip->avail_in = (uInt)bytes.len;
    int result;
    do {
        char plain[32768];
        zip->next_out = (Bytef *)plain;
        zip->avail_out = sizeof plain;
        result = inflate(zip, Z_NO_FLUSH);
        if (!keep(reader, (Str){plain, sizeof plain - zip->avail_out}, err))
            return false;
    } while (result == Z_OK && zip->avail_out == 0);
    bool is_sound =
        reader->lacking > 0 ? result == Z_OK || result == Z_BUF_ERROR : result == Z_STREAM_END && zip->avail_in == 0;
    return is_sound || fail(err, ERR_DATA, "a compressed message is not valid gzip");
}

static bool start_message(GrpcReader *reader, Error *err)
{
    if (reader->head[0] > 1)
        return fail(err, ERR_DATA, "the response is not framed as gRPC");
    reader->lacking = grpc_head_length(reader->head);
    if (!check_size(reader, reader->lacking, err))
        return false;
    if (reader->head[0])
        inflateInit2(reader->zip = NEW(z_stream), GZIP_WINDOW_BITS);
    return true;
}

static bool hand_over(GrpcReader *reader, GrpcTake *take, void *context, Error *err)
{
    void *mapped = reader->is_in_file ? mmap(NULL, reader->len, PROT_READ, MAP_SHARED, reader->fd, 0) : NULL;
    if (mapped == MAP_FAILED)
        return fail_errno(err, "reading a large message from disk");
    take(context, (GrpcMessage){mapped ? (Str){mapped, reader->len} : buf_str(&reader->held), mapped});
    if (mapped)
        munmap(mapped, reader->len);
    grpc_reader_reset(reader);
    return true;
}

bool grpc_reader_feed(GrpcReader *reader, Str bytes, GrpcTake *take, void *context, Error *err)
{
    while (bytes.len > 0) {
        if (reader->head_len < sizeof reader->head) {
            Str head = str_take(bytes, sizeof reader->head - reader->head_len);
            memcpy(reader->head + reader->head_len, head.ptr, head.len);
            bytes = str_skip(bytes, head.len);
            if ((reader->head_len += head.len) < sizeof reader->head)
                break;
            if (!start_message(reader, err))
                return false;
        }
        Str part = str_take(bytes, reader->lacking);
        bytes = str_skip(bytes, part.len);
        reader->lacking -= part.len;
        if (reader->lacking == 0 && reader->len == 0 && !reader->zip) {
            reader->head_len = 0;
            take(context, (GrpcMessage){part});
        } else if (!(reader->zip ? unzip : keep)(reader, part, err) ||
                   (reader->lacking == 0 && !hand_over(reader, take, context, err))) {
            return false;
        }
    }
    return true;
}
