// block.h: reading Native blocks, and making blocks out of other blocks.
// Blocks here are bare, as in FORMAT Native over HTTP: no BlockInfo, and no serialization byte after a column's type.
#pragma once

#include "clickhouse/type.h"
#include "event/value.h"

typedef struct {
    Str name, type;
} ChHeading;

typedef struct ChView ChView;

// Borrows from the bytes that it was read from, and from the arena.
typedef struct {
    size_t rows;
    const ChHeading *columns;
    size_t column_count;
    size_t size; // of the block, in bytes
    const ChView *views;
} ChBlock;

typedef enum {
    CH_BLOCK_WHOLE,
    CH_BLOCK_TRUNCATED, // sound so far: try again with more bytes
    CH_BLOCK_MALFORMED, // or it has rows of a type that millrace cannot read
} ChBlockStatus;

// Reads the block at the front of `bytes`, which may hold anything. Sets `err`, as ERR_DATA, unless it is whole.
// A block without rows may have columns of any type.
ChBlockStatus ch_block_read(Arena *arena, Str bytes, ChBlock *block, Error *err);

// Values that store the same when encoded again. Times are timestamps. Text stands for dates, decimals, integers
// beyond 64 signed bits, floats that are not finite, Enums, UUIDs, addresses and JSON. They borrow as the block does.
Value ch_block_value(Arena *arena, const ChBlock *block, size_t column, size_t row);
Value ch_block_row(Arena *arena, const ChBlock *block, size_t row); // an object

// Appends one block with the rows of all, in order. The same blocks always give the same bytes.
// Fails unless each is exactly one block, and all have the same columns.
bool ch_block_merge(Buf *out, const Str *blocks, size_t count, Error *err);

// Appends a block of the rows with these numbers.
void ch_block_pick(Buf *out, const ChBlock *block, const uint32_t *rows, size_t count);

// Appends a block of `count` of the rows, from `first` on.
void ch_block_cut(Buf *out, const ChBlock *block, size_t first, size_t count);
