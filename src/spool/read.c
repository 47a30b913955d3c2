// What waits in the spool.
#include "spool/state.h"

#include "base/file.h"
#include "base/number.h"

#include <fcntl.h>

static Entries find_entries(Spool *spool, Str lane, Extent extent)
{
    return ledger_entries(&spool->ledger, map_get(&spool->ledger.lanes, lane), extent);
}

static bool exceeds(uint64_t amount, uint64_t limit) { return limit > 0 && amount > limit; }

Run spool_run(Spool *spool, Str lane, Extent within, RunLimits limits)
{
    LOCK(&spool->lock);
    Run run = {0};
    Entries entries = find_entries(spool, lane, within);
    VEC_EACH (entry, &entries) {
        if (run.blocks == 0) {
            run.extent.first = entry->number;
            run.oldest = entry->arrived;
        } else if (exceeds(run.blocks + 1, limits.blocks) || exceeds(run.rows + entry->rows, limits.rows) ||
                   exceeds(run.plain_bytes + entry->plain_bytes, limits.plain_bytes)) {
            run.full = true;
            return run;
        }
        run.extent.last = entry->number;
        run.blocks++;
        run.rows += entry->rows;
        run.bytes += entry->len;
        run.plain_bytes += entry->plain_bytes;
    }
    run.full = exceeds(run.blocks + 1, limits.blocks) || exceeds(run.rows + 1, limits.rows) ||
               exceeds(run.plain_bytes + 1, limits.plain_bytes);
    return run;
}

bool block_is_sound(Spool *spool, int fd, const Entry *entry, Str bytes)
{
    if (block_hash(bytes) == entry->hash)
        return true;
    if (spool->writable && set_aside(spool, entry->segment, fd, entry->offset, entry->len))
        log_error(NULL, "the spool's file %s is damaged at byte %u: set aside %u rows (%s) in %s/damaged",
                  segment_name(entry->segment).text, entry->offset, entry->rows, number_as_bytes(entry->len).text,
                  spool->path.ptr);
    return false;
}

// Finds the first block of the extent. Its segment may be deleted once the lock is released, so the reader gets a
// descriptor of its own; `fd` is that of `entry->segment` before and after.
static bool locate(Spool *spool, Str lane, Extent extent, Entry *entry, int *fd)
{
    LOCK(&spool->lock);
    Entries entries = find_entries(spool, lane, extent);
    if (entries.count == 0)
        return false;
    if (entries.items->segment != entry->segment) {
        fd_close(fd);
        VEC_EACH (segment, &spool->segments)
            if (segment->number == entries.items->segment)
                *fd = fcntl(segment->fd, F_DUPFD_CLOEXEC, 0);
    }
    *entry = *entries.items;
    return true;
}

bool spool_read(Spool *spool, Str lane, Extent extent, Arena *arena, Blocks *blocks, Error *err)
{
    *blocks = (Blocks){0};
    AUTO(fd_close) int fd = -1;
    for (Entry entry = {0}; locate(spool, lane, extent, &entry, &fd); extent.first = entry.number + 1) {
        if (fd < 0)
            return fail_errno(err, "reading the spool");
        char *bytes = arena_alloc(arena, entry.len);
        if (!segment_read(fd, entry.offset, bytes, entry.len, err))
            return false;
        Block block = {{bytes, entry.len}, entry.rows, entry.plain_bytes};
        if (block_is_sound(spool, fd, &entry, block.bytes))
            VEC_PUSH_IN(arena, blocks, block);
    }
    return true;
}

// For items that start with their name.
static void sort_by_name(void *items, size_t count, size_t item_bytes)
{
    if (count > 1)
        qsort(items, count, item_bytes, str_compare_at);
}

LaneSizes spool_lanes(Spool *spool, Str prefix, Arena *arena)
{
    LOCK(&spool->lock);
    LaneSizes lanes = {0};
    MAP_EACH (slot, &spool->ledger.lanes) {
        Lane *lane = slot->value;
        if (!str_starts_with(slot->key, prefix))
            continue;
        ledger_entries(&spool->ledger, lane, ALL_BLOCKS); // drops the earlier copies of moved blocks
        VEC_PUSH_IN(arena, &lanes, (LaneSize){arena_copy(arena, slot->key), lane->rows, lane->bytes});
    }
    sort_by_name(lanes.items, lanes.count, sizeof(LaneSize));
    return lanes;
}

Notes spool_notes(Spool *spool, Str prefix, Arena *arena)
{
    LOCK(&spool->lock);
    Notes notes = {0};
    MAP_EACH (note, &spool->ledger.notes)
        if (str_starts_with(note->key, prefix))
            VEC_PUSH_IN(arena, &notes, (Note){arena_copy(arena, note->key), arena_copy(arena, buf_str(note->value))});
    sort_by_name(notes.items, notes.count, sizeof(Note));
    return notes;
}

uint64_t spool_disk_bytes(Spool *spool)
{
    LOCK(&spool->lock);
    return log_bytes(spool);
}

uint64_t spool_last_block(Spool *spool)
{
    LOCK(&spool->lock);
    return MAX(spool->ledger.next_block, 1) - 1;
}
