#include "sources/decoding/feed.h"

#include "base/utf8.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 3, HOLD_MS = 15, NAP_MICROS = 500 };
#define SMALL_READ_BYTES (32 * KIB)

static bool is_ready(int fd, int timeout_ms) { return poll(&(struct pollfd){fd, POLLIN}, 1, timeout_ms) > 0; }

static FeedState gather(int fd, char *into, size_t room, size_t *count, Error *err)
{
    for (int64_t deadline = monotonic_ms() + HOLD_MS;;) {
        ssize_t got = read(fd, into + *count, room - *count);
        if (got == 0)
            return FEED_ENDED;
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return FEED_OPEN;
        if (got < 0) {
            error_set_errno(err, "read");
            return FEED_FAILED;
        }
        *count += (size_t)got;
        if (*count == room || monotonic_ms() >= deadline)
            return FEED_OPEN;
        // Letting the pipe fill is cheaper than waking for each of a writer's small writes.
        if ((size_t)got < SMALL_READ_BYTES)
            usleep(NAP_MICROS);
        if (!is_ready(fd, PATIENCE_MS))
            return FEED_OPEN;
    }
}

// Takes a byte order mark from the start of text. False while it is too early to tell.
static bool begin(Feed *feed, Str *rest, bool is_last)
{
    const Decoder *decoder = feed->decoder;
    bool is_text = decoder->framing.method == FRAMING_NEWLINE ||
                   (decoder->framing.method == FRAMING_CHARACTER && decoder->framing.delimiter != '\0');
    if (is_text) {
        if (!is_last && rest->len < 3 && (rest->len == 0 || (uint8_t)rest->ptr[0] >= 0xef) &&
            framing_whole(&decoder->framing, *rest) == 0)
            return false;
        *rest = utf8_skip_bom(*rest);
        if (starts_as_utf16(*rest)) {
            feed->spill.until = SPILL_COUNTED;
            feed->spill.left = UINT64_MAX;
            feed->spill.reason = "the input is UTF-16; pass it through `iconv -f UTF-16 -t UTF-8`";
        }
    }
    feed->has_begun = true;
    return true;
}

static void start_spill(Feed *feed, Str *rest)
{
    const Framing *framing = &feed->decoder->framing;
    Extent extent = framing_measure(framing, *rest);
    *rest = str_skip(*rest, extent.header);
    feed->spill.until = extent.is_counted || framing->method == FRAMING_BYTES ? SPILL_COUNTED : SPILL_TO_DELIMITER;
    feed->spill.left = extent.is_counted ? extent.len : UINT64_MAX;
    feed->spill.done = 0;
}

static void spill(Feed *feed, Batch *batch, Part part, Str *rest)
{
    const Decoder *decoder = feed->decoder;
    bool ends;
    if (feed->spill.until == SPILL_COUNTED) {
        part.bytes = str_take(*rest, feed->spill.left);
        *rest = str_skip(*rest, part.bytes.len);
        feed->spill.left -= part.bytes.len;
        ends = feed->spill.left == 0;
    } else {
        const char *end = memchr(rest->ptr, decoder->framing.delimiter, rest->len);
        part.bytes = end ? str_span(rest->ptr, end) : *rest;
        *rest = str_skip(*rest, part.bytes.len + 1);
        ends = end != NULL;
    }

    bool truncates = decoder->framing.truncate && !feed->spill.reason;
    part.kind = truncates ? PART_FRAME : PART_FRAGMENT;
    part.reason = feed->spill.reason ? feed->spill.reason : decoder_fragment_reason(decoder, batch, feed->spill.done);
    if (!truncates || feed->spill.done == 0)
        batch_add_part(batch, part);
    feed->spill.done += part.bytes.len;
    if (ends)
        feed->spill.until = SPILL_NONE;
}

// Says what the batch's bytes from `start` on are, and keeps back those of an unfinished frame.
static void divide(Feed *feed, Batch *batch, size_t start, FeedState state)
{
    const Framing *framing = &feed->decoder->framing;
    LogFields *fields = ARENA_NEW(&batch->arena, LogFields);
    *fields = feed->fields;
    Part part = {.kind = PART_FRAMES, .fields = fields};

    Str rest = str_skip(buf_str(&batch->bytes), start);
    if (feed->has_begun || begin(feed, &rest, state != FEED_OPEN)) {
        if (!feed->spill.until && rest.len > decoder_holds(feed->decoder) && framing_whole(framing, rest) == 0)
            start_spill(feed, &rest);
        if (feed->spill.until)
            spill(feed, batch, part, &rest);
        part.bytes = state == FEED_ENDED && !feed->is_cut_short ? rest : str_take(rest, framing_whole(framing, rest));
        batch_add_part(batch, part);
        rest = str_skip(rest, part.bytes.len);
    }

    buf_clear(&feed->unfinished, state == FEED_OPEN ? MAX(2 * rest.len, 4 * KIB) : 0);
    if (state != FEED_OPEN) {
        batch_add_part(batch, (Part){PART_FRAGMENT, rest, 0, fields, "reading stopped in the middle of a frame"});
    } else if (rest.len > 0) {
        buf_add(&feed->unfinished, rest);
        batch->bytes.len -= rest.len;
    }
}

char *feed_landing(Feed *feed, Batch *batch, size_t room)
{
    return buf_reserve(&batch->bytes, feed->unfinished.len + room) + feed->unfinished.len;
}

// Without this, a long frame that trickles in would be copied anew for each piece.
static bool stays_unfinished(const Feed *feed, Str more)
{
    const Framing *framing = &feed->decoder->framing;
    Str held = buf_str(&feed->unfinished);
    if (held.len < 4 * KIB || held.len + more.len > decoder_holds(feed->decoder))
        return false;
    Extent extent = framing_measure(framing, str_take(held, 2 * KIB));
    if (extent.is_counted)
        return extent.len > held.len + more.len - extent.header;
    return framing->method == FRAMING_BYTES || !memchr(more.ptr, framing->delimiter, more.len);
}

void feed_landed(Feed *feed, Batch *batch, size_t count, FeedState state)
{
    size_t start = batch->bytes.len;
    Str more = {feed_landing(feed, batch, count), count};
    if (state == FEED_OPEN && stays_unfinished(feed, more)) {
        buf_add(&feed->unfinished, more);
        return;
    }
    buf_add(&batch->bytes, buf_str(&feed->unfinished));
    batch->bytes.len += count;
    divide(feed, batch, start, state);
}

FeedState feed_read(Feed *feed, Source *source, Error *err)
{
    Batch *batch = source_acquire(source);
    size_t room = BATCH_BYTES - (feed->unfinished.len < BATCH_BYTES / 2 ? feed->unfinished.len : 0), count = 0;
    FeedState state = gather(feed->fd, feed_landing(feed, batch, room), room, &count, err);
    feed_landed(feed, batch, count, state);
    source_submit(source, batch);
    return state;
}

void feed_abandon(Feed *feed, Source *source)
{
    // What lies in a pipe has left its writer. Two batches hold the largest pipe, and a writer that goes on cannot
    // hold up the stop.
    struct stat status;
    bool is_file = fstat(feed->fd, &status) == 0 && S_ISREG(status.st_mode);
    for (int batches = 0; batches < 2 && !is_file && is_ready(feed->fd, 0); batches++)
        if (feed_read(feed, source, &(Error){0}) != FEED_OPEN)
            return;
    Batch *batch = source_acquire(source);
    feed_landed(feed, batch, 0, FEED_FAILED);
    source_submit(source, batch);
}
