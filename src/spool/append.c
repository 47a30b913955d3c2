// Writing and syncing the log, and knowing when there is no room for more.
#include "spool/state.h"

#include "base/file.h"
#include "base/number.h"
#include "base/timestamp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char reserve_name[] = "reserve";
// A disk that is short of space through no fault of ours must not stop data from passing through to a live sink.
static const size_t always_allowed_bytes = 4 * MIB;
enum { RETRY_MS = 100, DISK_CHECK_MS = 100 };

uint64_t log_bytes(const Spool *spool)
{
    uint64_t bytes = 0;
    VEC_EACH (segment, &spool->segments)
        bytes += segment->size;
    return bytes;
}

// Each segment keeps a descriptor open, so a larger spool has larger ones.
uint64_t segment_target_bytes(const Spool *spool) { return MIN(MAX(spool->settings.max_bytes / 256, 256 * KIB), GIB); }

// After a failed fsync the kernel may have dropped the pages, and a second try would report success.
static void sync_or_die(const Spool *spool, int fd)
{
    if (fdatasync(fd) == 0)
        return;
    log_error(NULL, "syncing the spool in %s: %m. Stopping, since nothing more can be acknowledged; check the disk",
              spool->path.ptr);
    _exit(1);
}

static bool take_reserve(Spool *spool, Error *err)
{
    if (spool->has_reserve)
        return true;
    AUTO(fd_close) int fd = openat(spool->folder, reserve_name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && (errno = posix_fallocate(fd, 0, RESERVE_BYTES)) == 0)
        return spool->has_reserve = true;
    error_set_errno(err, "reserving room");
    unlinkat(spool->folder, reserve_name, 0);
    return false;
}

// True if the failure was for want of space, and there now is some.
static bool spend_reserve(Spool *spool)
{
    if (errno != ENOSPC && errno != EDQUOT)
        return false;
    spool->has_reserve = false;
    return unlinkat(spool->folder, reserve_name, 0) == 0;
}

static Frame frame_of(const Spool *spool, Str body)
{
    return (Frame){body, spool->ledger.next_block, (uint32_t)timestamp_now().seconds};
}

// Every segment starts with all the notes, so that none is needed for them once it is not the last.
bool log_roll(Spool *spool, Error *err)
{
    uint32_t number = 1;
    if (spool->segments.count > 0) {
        sync_or_die(spool, current_segment(spool)->fd);
        number = current_segment(spool)->number + 1;
    }
    AUTO(commit_free) Commit notes = {0};
    MAP_EACH (note, &spool->ledger.notes)
        commit_set_note(&notes, note->key, buf_str(note->value));
    Frame first = frame_of(spool, buf_str(&notes.bytes));
    Segment segment;
    while (!segment_create(spool->folder, number, &first, &segment, err))
        if (!spend_reserve(spool))
            return false;
    // One flipped bit must not cost the position of every file that is no longer written to, so they come twice.
    segment_append(&segment, &first, &(Error){0});
    VEC_PUSH(&spool->segments, segment);
    spool->rolled_size = segment.size;
    return true;
}

bool log_write_commit(Spool *spool, const Commit *commit, Room room, Error *err)
{
    bool is_due = current_segment(spool)->size >= spool->rolled_size + segment_target_bytes(spool);
    if (room == ROOM_PLAIN && (!take_reserve(spool, err) || (is_due && !log_roll(spool, err))))
        return false;
    if (room == ROOM_RESERVE && is_due)
        log_roll(spool, err); // if it cannot, the segment grows on

    Frame frame = frame_of(spool, buf_str(&commit->bytes));
    while (!segment_append(current_segment(spool), &frame, err))
        if (room == ROOM_PLAIN || !spend_reserve(spool))
            return false;
    ledger_apply(&spool->ledger, current_segment(spool)->number, &frame);
    spool->appended++;
    if (!spool->keeper_is_due)
        pthread_cond_broadcast(&spool->changed);
    return true;
}

bool spool_append(Spool *spool, const Commit *commit, Room room)
{
    if (commit->bytes.len == 0)
        return true;
    LOCK(&spool->lock);
    Error err;
    // Once input has been given up, no more is taken: its positions would pass over what is missing.
    while (!(room == ROOM_PLAIN && spool->gave_up) && !log_write_commit(spool, commit, room, &err)) {
        if (!spool->disk_refuses)
            log_gated(&spool->refusal_gate, LOG_ERROR, NULL,
                      "the spool in %s: %s. Sources wait until it can be written; check the disk and its free space",
                      spool->path.ptr, err.text);
        spool->disk_refuses = true;
        pthread_cond_broadcast(&spool->changed);
        if (spool->give_up_at_ms && monotonic_ms() >= spool->give_up_at_ms) {
            spool->gave_up = true;
            return false;
        }
        for (int64_t due = monotonic_ms() + RETRY_MS; cond_wait_until(&spool->changed, &spool->lock, due);)
            continue;
    }
    if (room == ROOM_PLAIN)
        spool->disk_refuses = spool->gave_up;
    return room == ROOM_RESERVE || !spool->gave_up;
}

void spool_give_up(Spool *spool, int64_t after_ms)
{
    LOCK(&spool->lock);
    spool->give_up_at_ms = monotonic_ms() + after_ms;
}

void spool_sync(Spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    uint64_t needed = spool->appended;
    pthread_mutex_unlock(&spool->lock);

    LOCK(&spool->sync_lock);
    if (spool->synced >= needed)
        return;
    // The descriptor stays open meanwhile, as a segment is deleted only after a call of this function.
    pthread_mutex_lock(&spool->lock);
    Segment before = *current_segment(spool);
    uint64_t covered = spool->appended;
    pthread_mutex_unlock(&spool->lock);

    sync_or_die(spool, before.fd);
    spool->synced = covered;

    pthread_mutex_lock(&spool->lock);
    Segment *segment = current_segment(spool);
    if (segment->number == before.number) {
        // An empty frame records how far the sync reached, by which recovery tells rot from a torn end.
        segment->synced = before.size;
        Frame marker = frame_of(spool, STR(""));
        segment_append(segment, &marker, &(Error){0});
    }
    pthread_mutex_unlock(&spool->lock);
}

static uint64_t disk_free_bytes(Spool *spool)
{
    struct statvfs disk;
    if (monotonic_ms() - spool->disk_free_checked_ms >= DISK_CHECK_MS && fstatvfs(spool->folder, &disk) == 0) {
        spool->disk_free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
        spool->disk_free_checked_ms = monotonic_ms();
    }
    return spool->disk_free_bytes;
}

static uint64_t rejects_bytes(const Spool *spool)
{
    uint64_t bytes = 0;
    MAP_EACH (lane, &spool->ledger.lanes)
        if (str_starts_with(lane->key, spool->settings.rejects_prefix))
            bytes += ((const Lane *)lane->value)->bytes;
    return bytes;
}

static bool check_room(Spool *spool, Error *why)
{
    const SpoolSettings *limits = &spool->settings;
    uint64_t rejects = rejects_bytes(spool), bytes = log_bytes(spool) - MIN(rejects, log_bytes(spool));
    if (rejects >= limits->rejects_max_bytes)
        return fail(why, ERR_RETRY,
                    "rejects fill their %s (spool.rejects_max_bytes); see `millrace rejects list --summary`, then "
                    "replay or drop them",
                    number_as_bytes(limits->rejects_max_bytes).text);
    // With nothing waiting there is always room, or garbage too small to collect could stop the sources for ever.
    if (spool->ledger.blocks == 0)
        return true;
    if (bytes >= limits->max_bytes)
        return fail(why, ERR_RETRY, "the spool is full at %s (spool.max_bytes); `millrace spool` shows what waits",
                    number_as_bytes(limits->max_bytes).text);
    if (spool->ledger.blocks >= limits->max_index_bytes / (2 * sizeof(Entry)))
        return fail(why, ERR_RETRY,
                    "the spool holds %zu blocks, as many as memory_bytes allows; `millrace spool` shows what waits",
                    spool->ledger.blocks);
    if (bytes >= always_allowed_bytes && disk_free_bytes(spool) < limits->min_free_bytes)
        return fail(why, ERR_RETRY, "the spool's disk has under %s free (spool.min_free_bytes); free some",
                    number_as_bytes(limits->min_free_bytes).text);
    return true;
}

void spool_set_limits(Spool *spool, const SpoolSettings *settings)
{
    LOCK(&spool->lock);
    spool->settings = *settings;
}

bool spool_has_room(Spool *spool)
{
    LOCK(&spool->lock);
    Error why;
    bool has_room = check_room(spool, &why);
    if (!has_room && !spool->is_full) {
        log_gated(&spool->full_gate, LOG_WARN, NULL, "sources are slowed: %s", why.text);
        pthread_cond_broadcast(&spool->changed);
    }
    spool->is_full = !has_room;
    return has_room;
}
