// Rebuilds the ledger by reading the whole log.
#include "spool/state.h"

#include "base/file.h"
#include "base/number.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

bool set_aside(Spool *spool, uint32_t segment, int fd, uint64_t offset, uint64_t bytes)
{
    AUTO(buf_free) Buf name = {0};
    buf_format(&name, "damaged/%s@%" PRIu64 "+%" PRIu64, segment_name(segment).text, offset, bytes);
    mkdirat(spool->folder, "damaged", 0700);
    AUTO(fd_close) int copy = openat(spool->folder, buf_text(&name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0 && errno == EEXIST)
        return false;

    Error err;
    bool ok = copy >= 0 || fail_errno(&err, "creating it");
    char piece[16 * KIB];
    for (uint64_t done = 0; ok && done < bytes; done += sizeof piece) {
        size_t len = MIN(sizeof piece, bytes - done);
        ok = segment_read(fd, offset + done, piece, len, &err) && fd_write(copy, (Str){piece, len}, &err);
    }
    if (!ok)
        log_warn(NULL, "cannot keep a copy of the damaged bytes in %s/%s: %s", spool->path.ptr, name.ptr, err.text);
    return true;
}

typedef struct {
    Spool *spool;
    Segment *segment;
    uint64_t sound_size; // of the last segment, without its torn end
    bool damaged;
} Recovery;

static void take_frame(void *context, const Frame *frame)
{
    Recovery *recovery = context;
    ledger_apply(&recovery->spool->ledger, recovery->segment->number, frame);
}

static void take_damage(void *context, uint64_t offset, uint64_t bytes, bool torn)
{
    Recovery *recovery = context;
    Spool *spool = recovery->spool;
    const Segment *segment = recovery->segment;
    recovery->damaged = true;
    if (torn)
        recovery->sound_size = offset;
    if (!spool->writable || !set_aside(spool, segment->number, segment->fd, offset, bytes))
        return;
    if (torn)
        log_warn(NULL,
                 "the spool ends in %s of unfinished writes, which were never acknowledged; set aside in %s/damaged",
                 number_as_bytes(bytes).text, spool->path.ptr);
    else
        log_error(NULL,
                  "the spool's file %s is damaged at byte %" PRIu64 ": set aside %s in %s/damaged. Rows in that part "
                  "are not delivered, and rows whose delivery it recorded may be sent twice",
                  segment_name(segment->number).text, offset, number_as_bytes(bytes).text, spool->path.ptr);
}

static void close_segments(Spool *spool)
{
    VEC_EACH (segment, &spool->segments)
        fd_close(&segment->fd);
    spool->segments.count = 0;
}

static bool open_listed_segments(Spool *spool, Error *err)
{
    AUTO(mem_free) struct dirent **names = NULL;
    int count = scandirat(spool->folder, ".", &names, NULL, alphasort);
    bool ok = count >= 0 || fail_errno(err, "listing it");
    for (int i = 0; i < count; i++) {
        Segment segment;
        uint32_t number;
        if (ok && segment_parse_name(names[i]->d_name, &number) &&
            (ok = segment_open(spool->folder, number, spool->writable, &segment, err)))
            VEC_PUSH(&spool->segments, segment);
        free(names[i]);
    }
    return ok;
}

static bool open_segments(Spool *spool, Error *err)
{
    // Under a snapshot the owner may delete a segment, having copied its blocks to one that is not in the listing.
    for (int tries = 1; !open_listed_segments(spool, err); tries++) {
        if (errno != ENOENT || tries == 100)
            return false;
        close_segments(spool);
    }
    return true;
}

bool recover(Spool *spool, Error *err)
{
    if (!open_segments(spool, err))
        return false;
    Recovery recovery = {spool};
    VEC_EACH (segment, &spool->segments) {
        recovery = (Recovery){spool, segment, segment->size};
        SegmentVisitor visitor = {&recovery, take_frame, take_damage};
        if (!segment_scan(segment, segment == current_segment(spool), &visitor, err))
            return false;
    }
    MAP_EACH (lane, &spool->ledger.lanes)
        ledger_entries(&spool->ledger, lane->value, ALL_BLOCKS); // drops the earlier copies of moved blocks
    if (!spool->writable)
        return true;

    Segment *last = recovery.segment;
    if (last) {
        // After kill -9 the end of the log may be in the page cache alone, and we are about to act on it.
        if (ftruncate(last->fd, (off_t)recovery.sound_size) < 0 || fdatasync(last->fd) < 0)
            return fail_errno(err, "syncing %s", segment_name(last->number).text);
        last->size = last->synced = recovery.sound_size;
    }
    // Damage may have hit the notes, which a new segment writes afresh. But a full disk must not prevent the start, as
    // only deliveries can empty it.
    bool can_append = last && last->size > 0;
    return (can_append && !recovery.damaged) || log_roll(spool, err) || can_append;
}
