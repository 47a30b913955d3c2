#include "spool/segment.h"

#include "base/file.h"
#include "base/number.h"
#include "spool/commit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

enum { FORMAT_VERSION = 1, FRAME_MAGIC = 0x1ce0f7a5 };
static const char draft_name[] = "segment.new";

typedef struct {
    uint8_t version;
    char magic[7];
    uint64_t check; // tells a later version from a flipped bit
} FileHeader;

typedef struct {
    uint32_t magic;
    uint32_t body_bytes;
    uint64_t body_hash;
    uint64_t first_block;
    uint32_t written;
    uint32_t synced; // how much of this segment was on disk when the frame was written
    uint64_t check;  // of the above and of the frame's place, so that a frame quoted in an event is not taken for one
} FrameHeader;

static uint64_t file_check(const FileHeader *header) { return XXH3_64bits(header, offsetof(FileHeader, check)); }

static uint64_t frame_check(const FrameHeader *header, uint32_t number, uint64_t offset)
{
    return XXH3_64bits_withSeed(header, offsetof(FrameHeader, check), (uint64_t)number << 32 | offset);
}

SegmentName segment_name(uint32_t number)
{
    SegmentName name;
    snprintf(name.text, sizeof name.text, "%010u.log", number);
    return name;
}

bool segment_parse_name(const char *name, uint32_t *number)
{
    uint64_t parsed;
    if (!number_parse_uint(str_take(str_of(name), 10), &parsed))
        return false;
    *number = (uint32_t)parsed;
    return strcmp(name, segment_name(*number).text) == 0;
}

static bool write_at_end(Segment *segment, Str head, Str body, Error *err)
{
    uint64_t end = segment->size;
    while (head.len + body.len > 0) {
        struct iovec parts[] = {{(void *)head.ptr, head.len}, {(void *)body.ptr, body.len}};
        ssize_t written = TEMP_FAILURE_RETRY(pwritev(segment->fd, parts, 2, (off_t)end));
        if (written < 0) {
            error_set_errno(err, "writing %s", segment_name(segment->number).text);
            // Should this fail too, the next frame overwrites the remains, and what is left of them reads as torn.
            int cause = errno;
            (void)!ftruncate(segment->fd, (off_t)segment->size);
            errno = cause;
            return false;
        }
        end += (size_t)written;
        body = str_skip(body, (size_t)written - MIN((size_t)written, head.len));
        head = str_skip(head, (size_t)written);
    }
    segment->size = end;
    return true;
}

bool segment_append(Segment *segment, Frame *frame, Error *err)
{
    frame->body_offset = segment->size + sizeof(FrameHeader);
    assert(frame->body_offset + frame->body.len <= UINT32_MAX);
    FrameHeader header = {FRAME_MAGIC,    (uint32_t)frame->body.len, commit_hash(frame->body), frame->first_block,
                          frame->written, (uint32_t)segment->synced};
    header.check = frame_check(&header, segment->number, segment->size);
    return write_at_end(segment, (Str){(const char *)&header, sizeof header}, frame->body, err);
}

bool segment_create(int folder, uint32_t number, Frame *first, Segment *segment, Error *err)
{
    SegmentName name = segment_name(number);
    *segment = (Segment){number, openat(folder, draft_name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    if (segment->fd < 0)
        return fail_errno(err, "creating %s", name.text);

    FileHeader header = {FORMAT_VERSION, {'m', 'r', 's', 'p', 'o', 'o', 'l'}};
    header.check = file_check(&header);
    if (!write_at_end(segment, (Str){(const char *)&header, sizeof header}, STR(""), err) ||
        !segment_append(segment, first, err))
        goto fail;
    if (fdatasync(segment->fd) < 0 || renameat(folder, draft_name, folder, name.text) < 0 || fsync(folder) < 0) {
        error_set_errno(err, "publishing %s", name.text);
        unlinkat(folder, name.text, 0);
        goto fail;
    }
    segment->synced = segment->size;
    return true;

fail:;
    int cause = errno;
    unlinkat(folder, draft_name, 0);
    fd_close(&segment->fd);
    errno = cause;
    return false;
}

bool segment_open(int folder, uint32_t number, bool writable, Segment *segment, Error *err)
{
    SegmentName name = segment_name(number);
    *segment = (Segment){number, openat(folder, name.text, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC)};
    struct stat status;
    if (segment->fd < 0 || fstat(segment->fd, &status) < 0) {
        fd_close(&segment->fd);
        return fail_errno(err, "opening %s", name.text);
    }
    segment->size = (uint64_t)status.st_size;
    return true;
}

bool segment_read(int fd, uint64_t offset, char *bytes, size_t count, Error *err)
{
    for (size_t done = 0; done < count;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes + done, count - done, (off_t)(offset + done)));
        if (got < 0 && errno != EIO)
            return fail_errno(err, "reading the spool");
        if (got <= 0) {
            // A bad sector or a cut file. Zeros fail the checksum, so this is then damage like any other.
            got = (ssize_t)MIN(count - done, 4 * KIB);
            memset(bytes + done, 0, (size_t)got);
        }
        done += (size_t)got;
    }
    return true;
}

typedef struct {
    const Segment *segment;
    Buf window;
    uint64_t window_offset;
    Error *err;
    bool failed;
} Scanner;

// NULL past the end of the file.
static const char *view(Scanner *scanner, uint64_t offset, size_t count)
{
    uint64_t size = scanner->segment->size;
    if (offset + count > size || scanner->failed)
        return NULL;
    if (offset < scanner->window_offset || offset + count > scanner->window_offset + scanner->window.len) {
        size_t len = MIN(MAX(count, 256 * KIB), size - offset);
        scanner->window.len = 0;
        char *bytes = buf_reserve(&scanner->window, len);
        scanner->failed = !segment_read(scanner->segment->fd, offset, bytes, len, scanner->err);
        scanner->window.len = len;
        scanner->window_offset = offset;
    }
    return scanner->failed ? NULL : scanner->window.ptr + (offset - scanner->window_offset);
}

static bool header_at(Scanner *scanner, uint64_t offset, FrameHeader *header)
{
    const char *bytes = view(scanner, offset, sizeof *header);
    if (!bytes || load_u32(bytes) != FRAME_MAGIC)
        return false;
    memcpy(header, bytes, sizeof *header);
    return header->check == frame_check(header, scanner->segment->number, offset);
}

static bool frame_at(Scanner *scanner, uint64_t offset, Frame *frame)
{
    FrameHeader header;
    if (!header_at(scanner, offset, &header))
        return false;
    uint64_t body_offset = offset + sizeof header;
    Str body = {view(scanner, body_offset, header.body_bytes), header.body_bytes};
    *frame = (Frame){body, header.first_block, header.written, body_offset};
    return body.ptr && commit_hash(body) == header.body_hash;
}

// After a power cut, unsynced frames survive in any combination. Taking one that follows a gap would move a source's
// position past the lost rows, so the log ends at the gap, unless a later frame shows that the gap had been synced.
static bool was_synced(Scanner *scanner, uint64_t gap)
{
    for (uint64_t offset = gap; offset < scanner->segment->size;) {
        FrameHeader header;
        if (!header_at(scanner, offset, &header))
            offset++;
        else if (header.synced > gap)
            return true;
        else
            offset += sizeof header + header.body_bytes;
    }
    return false;
}

static bool scan_frames(Scanner *scanner, bool is_last, const SegmentVisitor *visitor)
{
    uint64_t size = scanner->segment->size;
    FileHeader header = {0};
    const char *bytes = view(scanner, 0, sizeof header);
    if (bytes)
        memcpy(&header, bytes, sizeof header);
    bool header_is_sound = header.check == file_check(&header);
    if (header_is_sound && header.version != FORMAT_VERSION)
        return fail(scanner->err, ERR_FATAL, "%s has format version %d, from a later release of millrace",
                    segment_name(scanner->segment->number).text, header.version);

    for (uint64_t offset = header_is_sound ? sizeof header : 0; offset < size && !scanner->failed;) {
        Frame frame;
        // A block that has rotted is found when it is read. One that never reached the disk voids its commit.
        if (frame_at(scanner, offset, &frame) && (!is_last || commit_blocks_are_sound(frame.body) ||
                                                  (was_synced(scanner, offset) && frame_at(scanner, offset, &frame)))) {
            visitor->frame(visitor->context, &frame);
            offset = frame.body_offset + frame.body.len;
            continue;
        }
        // The first frame is synced before the file gets its name.
        uint64_t gap = offset;
        bool torn = is_last && gap > sizeof header && !was_synced(scanner, gap);
        offset = torn ? size : gap + 1;
        while (offset < size && !frame_at(scanner, offset, &frame))
            offset++;
        if (!scanner->failed)
            visitor->damage(visitor->context, gap, offset - gap, torn);
    }
    return !scanner->failed;
}

bool segment_scan(const Segment *segment, bool is_last, const SegmentVisitor *visitor, Error *err)
{
    Scanner scanner = {segment, .err = err};
    bool ok = scan_frames(&scanner, is_last, visitor);
    buf_free(&scanner.window);
    return ok;
}
