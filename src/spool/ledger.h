// ledger.h: what the log adds up to: the blocks that wait in each lane, and the notes. It holds no block's bytes.
// Recovery and a running spool both build it by ledger_apply(), so they cannot disagree.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "spool/commit.h"
#include "spool/segment.h"

typedef struct {
    uint64_t number;
    uint32_t segment, offset, len;
    uint32_t rows, plain_bytes;
    uint32_t hash;
    uint32_t arrived; // Unix seconds
} Entry;

typedef struct {
    Str name;
    VEC(Entry) entries; // those before `head` are retired
    size_t head;
    bool unsorted; // it holds moved blocks, and perhaps their earlier copies
    uint64_t rows, bytes;
} Lane;

typedef struct {
    Entry *items;
    size_t count;
} Entries;

typedef struct {
    Map lanes; // of Lane; none is empty
    Map notes; // of Buf
    uint64_t next_block;
    size_t blocks;
    uint64_t live_bytes; // about what a log of only this would take
} Ledger;

void ledger_apply(Ledger *ledger, uint32_t segment, const Frame *frame);
void ledger_free(Ledger *ledger);

// In order. They last until the ledger changes.
Entries ledger_entries(Ledger *ledger, Lane *lane, Extent extent);

#define ALL_BLOCKS ((Extent){0, UINT64_MAX})
