// commit.h: a list of changes to the spool, which all happen or none does. A zeroed Commit is empty.
#pragma once

#include "base/wire.h"

// Bytes that the spool does not look into, and two sizes by which a reader decides how many blocks to take.
typedef struct {
    Str bytes;
    size_t rows;
    size_t plain_bytes; // before compression
} Block;

// Blocks are numbered as they arrive, across all lanes. Both ends are included.
typedef struct {
    uint64_t first, last;
} Extent;

typedef struct {
    Buf bytes;
    uint32_t new_blocks;
} Commit;

void commit_add_block(Commit *commit, Str lane, Block block);
void commit_retire(Commit *commit, Str lane, Extent extent);
void commit_set_note(Commit *commit, Str key, Str value); // an empty value removes the note

void commit_clear(Commit *commit);
static inline void commit_free(Commit *commit) { buf_free(&commit->bytes); }

// The rest is for the spool itself. These numbers are on users' disks.
typedef enum { CHANGE_BLOCK = 1, CHANGE_MOVED_BLOCK, CHANGE_RETIRE, CHANGE_NOTE } ChangeKind;

typedef struct {
    ChangeKind kind;
    Str name;         // the lane, or a note's key
    Block block;      // or a note's value, in `bytes`
    Extent extent;    // what is retired, or a moved block's number in `first`
    uint64_t arrived; // when a moved block was first written, in Unix seconds
    uint32_t hash;    // of the block's bytes; set by change_next()
} Change;

void commit_add(Commit *commit, const Change *change);
bool change_next(Wire *in, Change *change); // false at the end, or with in->failed set

// Blocks are nearly all of a log, so that is where a bit will flip. A commit's hash covers them only through their own
// hashes, and such a flip then costs one block: not the positions, the other blocks or the retirements beside it.
static inline uint32_t block_hash(Str bytes) { return (uint32_t)str_hash(bytes); }
uint64_t commit_hash(Str commit);
bool commit_blocks_are_sound(Str commit);
