#include "sources/file/files.h"

#include <errno.h>

#define MIN_READ_BYTES (64 * KIB)
#define CUT_READ_BYTES (128 * KIB) // where each line needs a Part of its own
#define MAX_COPIED_BYTES (16 * MIB)

// A file that is taken away keeps its unfinished end this long, in case a copy turns up to finish it.
enum { LAST_WORDS_MS = 1500 };

bool reader_open(Files *files, Tail *tail, Content *content)
{
    Error err;
    if (tail_open(tail, &err)) {
        *content = content_of(tail->fd);
        tail->is_gzip = content->is_gzip;
        return true;
    }
    if (errno == ENOENT)
        files->wants_scan = true;
    files_block(files, tail, errno == ENOENT ? NULL : &err);
    return false;
}

static void stop_inflating(Files *files, const Tail *tail)
{
    if (files->inflating != tail)
        return;
    content_close(&files->inflater);
    files->inflating = NULL;
}

void reader_close(Files *files, Tail *tail)
{
    stop_inflating(files, tail);
    tail_close(tail);
}

bool reader_head(Files *files, Content *content, Error *err)
{
    files->head.len = 0;
    return content_read(content, files->fingerprint.ignored_header_bytes, HEAD_BYTES, &files->head, err);
}

// Takes the mark from the bytes that end at the offset.
static void set_offset(const Files *files, Progress *progress, uint64_t offset, Str before)
{
    uint64_t past_header = offset - MIN(offset, files->fingerprint.ignored_header_bytes);
    progress->offset = offset;
    progress->mark = digest_of(str_skip(before, before.len - MIN(MIN(before.len, MARK_BYTES), past_header)));
}

static bool read_before(Files *files, Content *content, uint64_t offset, size_t count)
{
    files->scratch.len = 0;
    return content_read(content, offset - count, count, &files->scratch, &(Error){0}) && files->scratch.len == count;
}

bool reader_seek(Files *files, Tail *tail, Content *content, uint64_t offset)
{
    if (!read_before(files, content, offset, MIN(offset, MARK_BYTES)))
        return false;
    set_offset(files, &tail->progress, offset, buf_str(&files->scratch));
    tail->progress.spilled = 0;
    tail->is_unsaved = true;
    return true;
}

void reader_skip_to_end(Files *files, Tail *tail, Content *content)
{
    uint64_t end = tail->status.size - tail->status.size % files->lines.charset.unit;
    if (content->is_gzip)
        tail->progress.finished_size = tail->status.size;
    else if (read_before(files, content, end, MIN(end, 16 * KIB)))
        reader_seek(files, tail, content, end - lines_unfinished(&files->lines, buf_str(&files->scratch)));
}

// Appends the mark and up to `count` bytes after it, having made sure that the file is still the one that was read.
static bool fetch(Files *files, Tail *tail, Content *content, size_t count, Buf *out)
{
    Progress *progress = &tail->progress;
    size_t start = out->len;
    Error err;
    if (!reader_head(files, content, &err) ||
        !content_read(content, progress->offset - progress->mark.len, progress->mark.len + count, out, &err)) {
        out->len = start;
        files_block(files, tail, &err);
        return false;
    }
    bool is_shorter = !content->is_gzip && progress->mark.len == 0 && tail->status.size < progress->offset;
    if (is_shorter || !digest_starts(progress->head, buf_str(&files->head)) ||
        !digest_starts(progress->mark, str_skip(buf_str(out), start))) {
        out->len = start;
        tail->is_suspect = files->wants_scan = true;
        return false;
    }
    if (files->head.len > progress->head.len) {
        progress->head = digest_of(buf_str(&files->head));
        tail->is_unsaved = true;
    }
    progress->modified_ns = tail->status.modified_ns;
    return true;
}

static bool is_finished(const Tail *tail)
{
    return tail->progress.finished_size > 0 && tail->progress.finished_size == tail->status.size;
}

void reader_check(Files *files, Tail *tail)
{
    AUTO(content_close) Content content = {0};
    files->scratch.len = 0;
    if (!is_finished(tail) && files->inflating != tail && reader_open(files, tail, &content))
        fetch(files, tail, &content, 0, &files->scratch);
    if (files->inflating != tail)
        tail_spare_descriptor(tail, 100);
}

static void keep_copy(Files *files, Tail *tail, Str bytes)
{
    files->copied_bytes -= tail->copy.len;
    buf_free(&tail->copy);
    if (files->inflating == tail || (tail->pending > 0 && files->copied_bytes + bytes.len <= MAX_COPIED_BYTES))
        buf_add(&tail->copy, bytes);
    files->copied_bytes += tail->copy.len;
}

// A writer that does not append goes on at its old offset after a truncation, which leaves a hole of NULs before it.
static void skip_hole(const Lines *lines, Str mark, Cut *cut)
{
    bool is_at_hole = cut->offset == 0 || (cut->spilled == 0 && str_ends_with(mark, STR("\0")));
    if (!is_at_hole || lines->charset.unit > 1 || lines->delimiter.ptr[0] == '\0')
        return;
    size_t count = 0;
    while (count < cut->rest.len && cut->rest.ptr[count] == '\0')
        count++;
    cut->rest = str_skip(cut->rest, count);
    cut->offset += count;
}

// The bytes start with the mark.
static void deliver(Files *files, Tail *tail, Batch *batch, Str bytes, Outlook outlook)
{
    Progress *progress = &tail->progress;
    LogFields *fields = ARENA_NEW(&batch->arena, LogFields);
    *fields = files->decoder.fields;
    fields->values[FIELD_FILE] = value_string(arena_copy(&batch->arena, str_of(tail->path)));
    Cut cut = {&files->decoder,  batch, fields, outlook, str_skip(bytes, progress->mark.len), progress->offset,
               progress->spilled};
    skip_hole(&files->lines, str_take(bytes, progress->mark.len), &cut);
    lines_cut(&files->lines, &cut);

    tail->is_unsaved |= cut.offset != progress->offset;
    size_t used = bytes.len - cut.rest.len;
    set_offset(files, progress, cut.offset, str_take(bytes, used));
    progress->spilled = cut.spilled;
    tail->pending = cut.rest.len;
    tail->has_group = cut.has_group;
    keep_copy(files, tail, str_skip(bytes, used - progress->mark.len));
}

static bool has_timed_out(const Files *files, const Tail *tail, int64_t now_ms)
{
    return tail->has_group && (uint64_t)(now_ms - tail->quiet_since_ms) >= files->lines.multiline->timeout_ms;
}

// Going back in a gzip file is dear, so there the copy stands in for what was read before.
static bool inflate_more(Files *files, Tail *tail, size_t count, Buf *out)
{
    size_t start = out->len;
    buf_add(out, buf_str(&tail->copy));
    Error err;
    if (content_read(&files->inflater, tail->progress.offset + tail->pending, count, out, &err))
        return true;
    out->len = start;
    files_block(files, tail, &err);
    return false;
}

static bool fetch_next(Files *files, Tail *tail, size_t count, Buf *out)
{
    if (files->inflating == tail)
        return inflate_more(files, tail, count, out);
    Content content;
    if (!reader_open(files, tail, &content) || (content.is_gzip && files->inflating))
        return false;
    if (!content.is_gzip)
        return fetch(files, tail, &content, tail->pending + count, out);
    files->inflating = tail;
    files->inflater = content;
    return fetch(files, tail, &files->inflater, tail->pending + count, out);
}

static bool read_news(Files *files, Tail *tail, Batch *batch, Buf *raw)
{
    size_t start = raw->len, room = BATCH_BYTES - MIN(batch->bytes.len + 2 * MARK_BYTES, BATCH_BYTES);
    size_t count = MAX(raw == &batch->bytes ? room : CUT_READ_BYTES, MAX(tail->pending, MIN_READ_BYTES));
    size_t known = tail->progress.mark.len + tail->pending;
    if (!fetch_next(files, tail, count, raw))
        return false;
    Str bytes = str_skip(buf_str(raw), start);
    Error err;
    if (tail->progress.offset == 0 && !lines_check_start(&files->lines, bytes, &err)) {
        raw->len = start;
        files_block(files, tail, &err);
        return false;
    }

    int64_t now_ms = monotonic_ms();
    if (bytes.len > known)
        tail->quiet_since_ms = now_ms;
    tail->is_blocked = false;
    tail->has_news = bytes.len == known + count;
    if (!tail->has_news && files->inflating == tail && content_is_finished(&files->inflater)) {
        tail->progress.finished_size = tail->status.size;
        tail->is_unsaved = true;
    }
    Outlook outlook = MORE_MAY_COME;
    if (is_finished(tail) || (tail->is_ending && bytes.len == known))
        outlook = NO_MORE_COMES;
    else if (!tail->has_news && has_timed_out(files, tail, now_ms))
        outlook = GROUP_TIMED_OUT;
    if (!tail->has_news)
        stop_inflating(files, tail);
    deliver(files, tail, batch, bytes, outlook);
    return tail->has_news;
}

static void read_last_words(Files *files, Tail *tail, Batch *batch, Buf *raw)
{
    size_t start = raw->len;
    buf_add(raw, buf_str(&tail->copy));
    if (tail->copy.len > 0)
        deliver(files, tail, batch, str_skip(buf_str(raw), start), NO_MORE_COMES);
    else
        log_warn(files->lines.id, "%s was taken away with an unfinished message of %zu bytes", tail->path,
                 tail->pending);
    tail->pending = 0;
}

bool reader_is_due(const Files *files, const Tail *tail, int64_t now_ms)
{
    if (tail->state != TAIL_FOLLOWED)
        return tail->pending > 0 && (files->is_stopping || now_ms - tail->quiet_since_ms >= LAST_WORDS_MS);
    if (tail->is_suspect || is_finished(tail) || (tail->is_gzip && files->inflating && files->inflating != tail))
        return false;
    return tail->has_news || (!tail->is_blocked && has_timed_out(files, tail, now_ms));
}

void reader_read(Files *files, Tail *tail, Batch *batch)
{
    files->scratch.len = 0;
    Buf *raw = lines_are_plain(&files->lines) ? &batch->bytes : &files->scratch;
    if (tail->state != TAIL_FOLLOWED) {
        read_last_words(files, tail, batch, raw);
    } else if (!read_news(files, tail, batch, raw)) {
        stop_inflating(files, tail);
        tail_spare_descriptor(tail, is_finished(tail) ? 0 : 100);
    } else if (files->inflating != tail) {
        tail_spare_descriptor(tail, 100);
    }
    if (tail->is_unsaved)
        tail_save(tail, batch);
}
