// Syncs what nobody is waiting for, and deletes old segments.
//
// Segments go oldest first, so the record that retires a block never goes before the block. Blocks that still wait in
// the oldest one, for a sink that is down or as rejects, are copied forward once enough garbage lies behind them.
#include "spool/state.h"

#include "base/file.h"
#include "base/timestamp.h"

#include <unistd.h>

enum { SYNC_INTERVAL_MS = 50 };

static bool is_worth_copying(const Spool *spool)
{
    uint64_t live = spool->ledger.live_bytes, size = log_bytes(spool);
    bool pressed = spool->is_full || spool->disk_refuses || spool->closing;
    uint64_t slack = pressed ? 64 * KIB : 2 * segment_target_bytes(spool);
    // Waiting for as much garbage as there is to copy keeps the work in proportion to the input.
    return size > live + MIN(live, spool->settings.max_bytes / 8) + slack;
}

// Gathers blocks that wait in the segment, up to a few MiB of them. With no commit, only says whether there are any.
static bool gather_blocks(Spool *spool, const Segment *segment, Commit *commit)
{
    AUTO(buf_free) Buf bytes = {0};
    MAP_EACH (slot, &spool->ledger.lanes) {
        Entries entries = ledger_entries(&spool->ledger, slot->value, ALL_BLOCKS);
        VEC_EACH (entry, &entries) {
            if (entry->segment != segment->number)
                continue;
            if (!commit || commit->bytes.len >= RESERVE_BYTES)
                return true;
            Error err;
            Str block = {buf_reserve(&bytes, entry->len), entry->len};
            if (!segment_read(segment->fd, entry->offset, bytes.ptr, entry->len, &err))
                return false;
            Change change = {CHANGE_MOVED_BLOCK,
                             slot->key,
                             {block, entry->rows, entry->plain_bytes},
                             {entry->number, entry->number},
                             entry->arrived};
            if (!block_is_sound(spool, segment->fd, entry, block))
                change.kind = CHANGE_RETIRE;
            commit_add(commit, &change);
        }
    }
    return commit && commit->bytes.len > 0;
}

typedef enum { TIDY_DONE, TIDY_MORE, TIDY_DELETE } Tidying;

static Tidying empty_oldest(Spool *spool)
{
    LOCK(&spool->lock);
    Error err;
    if (spool->segments.count == 1)
        return is_worth_copying(spool) && log_roll(spool, &err) ? TIDY_MORE : TIDY_DONE;
    if (!gather_blocks(spool, &spool->segments.items[0], NULL))
        return TIDY_DELETE;

    // The lock is held from reading to writing, or a block that was retired in between would come back.
    AUTO(commit_free) Commit commit = {0};
    if (!is_worth_copying(spool) || spool->closing || !gather_blocks(spool, &spool->segments.items[0], &commit))
        return TIDY_DONE;
    // So little is all that the segment has left, and deleting it gives back more than the copy takes.
    Room room = commit.bytes.len <= RESERVE_BYTES / 2 ? ROOM_RESERVE : ROOM_PLAIN;
    return log_write_commit(spool, &commit, room, &err) ? TIDY_MORE : TIDY_DONE;
}

static bool delete_oldest(Spool *spool)
{
    spool_sync(spool);
    pthread_mutex_lock(&spool->lock);
    SegmentName name = segment_name(spool->segments.items[0].number);
    pthread_mutex_unlock(&spool->lock);

    // Each deletion is synced before the next, as a power cut could otherwise bring back an older segment alone.
    if (unlinkat(spool->folder, name.text, 0) < 0 || fsync(spool->folder) < 0) {
        static LogGate gate;
        log_gated(&gate, LOG_ERROR, NULL, "cannot delete %s/%s: %m. Check the folder's permissions", spool->path.ptr,
                  name.text);
        return false;
    }
    pthread_mutex_lock(&spool->lock);
    int fd = spool->segments.items[0].fd;
    VEC_REMOVE(&spool->segments, 0, 1);
    spool->disk_free_checked_ms = 0;
    pthread_mutex_unlock(&spool->lock);
    fd_close(&fd); // this frees the disk's blocks, which takes a while
    return true;
}

static bool tidy_step(Spool *spool)
{
    Tidying next = empty_oldest(spool);
    return next == TIDY_DELETE ? delete_oldest(spool) : next == TIDY_MORE;
}

// False when the spool is closing.
static bool wait_for_work(Spool *spool, uint64_t *seen)
{
    LOCK(&spool->lock);
    while (spool->appended == *seen && !spool->closing && !spool->is_full && !spool->disk_refuses)
        cond_wait_until(&spool->changed, &spool->lock, NO_DEADLINE);
    spool->keeper_is_due = true;
    for (int64_t due = monotonic_ms() + SYNC_INTERVAL_MS; !spool->closing;)
        if (!cond_wait_until(&spool->changed, &spool->lock, due))
            break;
    spool->keeper_is_due = false;
    *seen = spool->appended;
    return !spool->closing;
}

void *keeper_run(void *argument)
{
    Spool *spool = argument;
    uint64_t seen = UINT64_MAX;
    for (bool open = true; open;) {
        open = wait_for_work(spool, &seen);
        do
            spool_sync(spool);
        while (tidy_step(spool));
    }
    return NULL;
}
