// state.h: what the spool's own files share.
#pragma once

#include "base/log.h"
#include "base/thread.h"
#include "spool/ledger.h"
#include "spool/spool.h"

// Of the disk, held in a file until it is needed to record a delivery or to free a segment.
enum { RESERVE_BYTES = 2 * MIB };

struct Spool {
    SpoolSettings settings;
    bool writable;
    Buf path;
    int folder, lock_file;
    pthread_t keeper;
    bool has_keeper;

    pthread_mutex_t sync_lock; // taken before `lock`, by whoever runs the fsync
    uint64_t synced;           // commits

    pthread_mutex_t lock; // for all below
    pthread_cond_t changed;
    VEC(Segment) segments; // oldest first; the last is being written
    Ledger ledger;
    uint64_t rolled_size; // of the current segment when it held only the notes
    uint64_t appended;    // commits
    bool keeper_is_due;   // so it needs no waking
    bool has_reserve, disk_refuses, is_full, gave_up, closing;
    int64_t give_up_at_ms;
    uint64_t disk_free_bytes;
    int64_t disk_free_checked_ms;
    LogGate full_gate, refusal_gate;
};

static inline Segment *current_segment(Spool *spool) { return &spool->segments.items[spool->segments.count - 1]; }

// append.c: these need `lock`.
uint64_t log_bytes(const Spool *spool);
uint64_t segment_target_bytes(const Spool *spool);
bool log_roll(Spool *spool, Error *err);
bool log_write_commit(Spool *spool, const Commit *commit, Room room, Error *err);

// read.c: whether a block reads as it was written. If not, says so and sets it aside.
bool block_is_sound(Spool *spool, int fd, const Entry *entry, Str bytes);

// recover.c
bool recover(Spool *spool, Error *err);
// Keeps a copy of damaged bytes in spool/damaged. False if they were set aside before.
bool set_aside(Spool *spool, uint32_t segment, int fd, uint64_t offset, uint64_t bytes);

// keeper.c: the thread that syncs the log and deletes its old segments.
void *keeper_run(void *argument);
