#include "sources/decoding/stream.h"

#include "base/utf8.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 3, HOLD_MS = 15, NAP_MICROS = 500 };
#define SMALL_READ_BYTES (32 * KIB)

static bool is_ready(int fd, int timeout_ms) { return poll(&(struct pollfd){fd, POLLIN}, 1, timeout_ms) > 0; }

static StreamState gather(int fd, Buf *bytes, size_t full, Error *err)
{
    for (int64_t deadline = monotonic_ms() + HOLD_MS;;) {
        ssize_t got = read(fd, bytes->ptr + bytes->len, full - bytes->len);
        if (got == 0)
            return STREAM_ENDED;
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return STREAM_OPEN;
        if (got < 0) {
            error_set_errno(err, "read");
            return STREAM_FAILED;
        }
        bytes->len += (size_t)got;
        if (bytes->len == full || monotonic_ms() >= deadline)
            return STREAM_OPEN;
        // Letting the pipe fill is cheaper than waking for each of a writer's small writes.
        if ((size_t)got < SMALL_READ_BYTES)
            usleep(NAP_MICROS);
        if (!is_ready(fd, PATIENCE_MS))
            return STREAM_OPEN;
    }
}

// Takes a byte order mark from the start of text. False while it is too early to tell.
static bool begin(Stream *stream, Str *rest, bool is_last)
{
    const Decoder *decoder = stream->decoder;
    bool is_text = decoder->framing.method == FRAMING_NEWLINE ||
                   (decoder->framing.method == FRAMING_CHARACTER && decoder->framing.delimiter != '\0');
    if (is_text) {
        if (!is_last && rest->len < 3 && (rest->len == 0 || (uint8_t)rest->ptr[0] >= 0xef) &&
            framing_whole(&decoder->framing, *rest) == 0)
            return false;
        *rest = utf8_skip_bom(*rest);
        if (starts_as_utf16(*rest)) {
            stream->spill.until = SPILL_COUNTED;
            stream->spill.left = UINT64_MAX;
            stream->spill.reason = "the input is UTF-16; pass it through `iconv -f UTF-16 -t UTF-8`";
        }
    }
    stream->has_begun = true;
    return true;
}

static void start_spill(Stream *stream, Str *rest)
{
    const Framing *framing = &stream->decoder->framing;
    Extent extent = framing_measure(framing, *rest);
    *rest = str_skip(*rest, extent.header);
    stream->spill.until = extent.is_counted || framing->method == FRAMING_BYTES ? SPILL_COUNTED : SPILL_TO_DELIMITER;
    stream->spill.left = extent.is_counted ? extent.len : UINT64_MAX;
    stream->spill.done = 0;
}

static void spill(Stream *stream, Batch *batch, Part part, Str *rest)
{
    const Decoder *decoder = stream->decoder;
    bool ends;
    if (stream->spill.until == SPILL_COUNTED) {
        part.bytes = str_take(*rest, stream->spill.left);
        *rest = str_skip(*rest, part.bytes.len);
        stream->spill.left -= part.bytes.len;
        ends = stream->spill.left == 0;
    } else {
        const char *end = memchr(rest->ptr, decoder->framing.delimiter, rest->len);
        part.bytes = end ? str_span(rest->ptr, end) : *rest;
        *rest = str_skip(*rest, part.bytes.len + 1);
        ends = end != NULL;
    }

    bool truncates = decoder->framing.truncate && !stream->spill.reason;
    part.kind = truncates ? PART_FRAME : PART_FRAGMENT;
    part.reason =
        stream->spill.reason ? stream->spill.reason : decoder_fragment_reason(decoder, batch, stream->spill.done);
    if (!truncates || stream->spill.done == 0)
        batch_add_part(batch, part);
    stream->spill.done += part.bytes.len;
    if (ends)
        stream->spill.until = SPILL_NONE;
}

// Says what the batch's bytes are, and keeps back those of an unfinished frame.
static void divide(Stream *stream, Batch *batch, StreamState state)
{
    const Framing *framing = &stream->decoder->framing;
    LogFields *fields = ARENA_NEW(&batch->arena, LogFields);
    *fields = stream->fields;
    Part part = {.kind = PART_FRAMES, .fields = fields};

    Str rest = buf_str(&batch->bytes);
    if (stream->has_begun || begin(stream, &rest, state != STREAM_OPEN)) {
        if (!stream->spill.until && rest.len > decoder_holds(stream->decoder) && framing_whole(framing, rest) == 0)
            start_spill(stream, &rest);
        if (stream->spill.until)
            spill(stream, batch, part, &rest);
        part.bytes =
            state == STREAM_ENDED && !stream->is_cut_short ? rest : str_take(rest, framing_whole(framing, rest));
        batch_add_part(batch, part);
        rest = str_skip(rest, part.bytes.len);
    }

    buf_clear(&stream->unfinished, state == STREAM_OPEN ? MAX(2 * rest.len, 4 * KIB) : 0);
    if (state == STREAM_OPEN)
        buf_add(&stream->unfinished, rest);
    else
        batch_add_part(batch, (Part){PART_FRAGMENT, rest, 0, fields, "reading stopped in the middle of a frame"});
}

StreamState stream_read(Stream *stream, Source *source, Error *err)
{
    Batch *batch = source_acquire(source);
    size_t full = stream->unfinished.len < BATCH_BYTES / 2 ? BATCH_BYTES : stream->unfinished.len + BATCH_BYTES;
    buf_reserve(&batch->bytes, full);
    buf_add(&batch->bytes, buf_str(&stream->unfinished));
    StreamState state = gather(stream->fd, &batch->bytes, full, err);
    divide(stream, batch, state);
    source_submit(source, batch);
    return state;
}

void stream_abandon(Stream *stream, Source *source)
{
    // What lies in a pipe has left its writer. Two batches hold the largest pipe, and a writer that goes on cannot
    // hold up the stop.
    struct stat status;
    bool is_file = fstat(stream->fd, &status) == 0 && S_ISREG(status.st_mode);
    for (int batches = 0; batches < 2 && !is_file && is_ready(stream->fd, 0); batches++)
        if (stream_read(stream, source, &(Error){0}) != STREAM_OPEN)
            return;
    Batch *batch = source_acquire(source);
    buf_add(&batch->bytes, buf_str(&stream->unfinished));
    divide(stream, batch, STREAM_FAILED);
    source_submit(source, batch);
}
