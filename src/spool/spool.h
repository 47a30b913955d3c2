// spool.h: the one durable record of what millrace has accepted and not yet finished with.
//
// If rows, rejects, source positions and the progress of inserts were kept apart, a crash could fall between any two
// of them. So they share one append-only log, in which a commit is atomic. The spool knows only two things: blocks,
// which wait in named lanes until they are retired, and notes, which are small values by key.
//
// Every function may be called from any thread.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "spool/commit.h"

typedef struct Spool Spool;

typedef struct {
    const char *data_dir;
    uint64_t max_bytes;      // of log
    uint64_t min_free_bytes; // of the disk
    size_t max_index_bytes;  // of memory, which grows with the number of blocks

    // Lanes with this prefix count against a cap of their own, and not against max_bytes.
    Str rejects_prefix;
    uint64_t rejects_max_bytes;
} SpoolSettings;

// Takes the data folder's lock and recovers. Damage is logged and set aside, and is no reason to fail.
Spool *spool_open(const SpoolSettings *settings, Error *err);
// A snapshot for reading, which can be taken while another process has the spool open.
Spool *spool_open_snapshot(const char *data_dir, Error *err);
void spool_close(Spool *spool);

// The process that has the data folder's lock, or 0.
int spool_holder(const char *data_dir);

// Writes the commit, which then survives kill -9 and shows in what is read; within 50 ms it survives a power cut too.
// While the disk refuses it this waits, and fails only after spool_give_up(). The caps are not checked here.
// Commits that bring data in use ROOM_PLAIN. Those that record its delivery, and so free space, may use a reserve.
typedef enum { ROOM_PLAIN, ROOM_RESERVE } Room;
bool spool_append(Spool *spool, const Commit *commit, Room room);
void spool_sync(Spool *spool); // returns once all that was appended is on disk; callers share one fsync
void spool_give_up(Spool *spool, int64_t after_ms);

void spool_set_limits(Spool *spool, const SpoolSettings *settings);

// Whether there is room for more input. The log says why not, once.
bool spool_has_room(Spool *spool);

// Consecutive blocks of one lane.
typedef struct {
    Extent extent;
    size_t blocks;
    uint64_t rows, bytes, plain_bytes;
    int64_t oldest; // Unix seconds
    bool full;      // a limit ended it
} Run;

// Zero means no limit. A run holds at least one block, however large.
typedef struct {
    size_t blocks;
    uint64_t rows, plain_bytes;
} RunLimits;

// The longest run from the start of `within`; it has no blocks if there are none.
Run spool_run(Spool *spool, Str lane, Extent within, RunLimits limits);

typedef VEC(Block) Blocks;

// Reads into the arena. A block that has rotted since it was written is logged, set aside and left out.
bool spool_read(Spool *spool, Str lane, Extent extent, Arena *arena, Blocks *blocks, Error *err);

typedef struct {
    Str name;
    uint64_t rows, bytes;
} LaneSize;

typedef struct {
    Str key, value;
} Note;

typedef VEC(LaneSize) LaneSizes;
typedef VEC(Note) Notes;

// Copies, in the arena and in bytewise order, of those whose name starts with the prefix.
LaneSizes spool_lanes(Spool *spool, Str prefix, Arena *arena);
Notes spool_notes(Spool *spool, Str prefix, Arena *arena);

uint64_t spool_disk_bytes(Spool *spool);
uint64_t spool_last_block(Spool *spool); // the number of the newest, in any lane
