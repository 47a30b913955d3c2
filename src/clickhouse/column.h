// column.h: a column that is being filled, held nearly as a Native block has it.
//
//   type            `data`                            members
//   fixed width     the values
//   String, JSON    for each, a varint and its bytes
//   Nullable        a byte a row, 1 for null          a value a row, null or not
//   LowCardinality  a 32-bit index a row              the dictionary, of the bare type
//   Array, Map      a 64-bit end a row                the items of all rows
//   Tuple                                             a column each
#pragma once

#include "base/vec.h"
#include "clickhouse/view.h"

// Versions come before all of a column's data, however deep the type that they belong to.
enum { CH_JSON_AS_TEXT = 1, CH_DICTIONARY_VERSION = 1 };
// "A new dictionary follows". The two lowest bits are added, and give the width of an index.
enum { CH_DICTIONARY_FLAGS = 0x600 };

typedef struct {
    size_t start; // in the dictionary's data
    uint32_t len, hash;
} ChEntry;

typedef struct {
    VEC(ChEntry) entries;
    uint32_t *slots; // open-addressed: an entry's number + 1
    size_t capacity;
    uint32_t latest;      // the entry most recently asked for
    uint32_t first_index; // of entry 0. It is 1 in a Nullable, where 0 means null
} ChDictionary;

typedef struct ChColumn {
    const ChType *type;
    Buf data;
    struct ChColumn *members;
    size_t member_count;
    ChDictionary dictionary;
    // Where the last truncation ended, and how many bytes of strings or entries of the dictionary had been used there.
    // Finding that again from here, when a row is refused, spares the good rows from keeping any record.
    size_t kept_rows, kept_used;
} ChColumn;

void ch_column_init(ChColumn *column, const ChType *type);
void ch_column_free(ChColumn *column);
void ch_column_clear(ChColumn *column);

// Undoes all after the first `rows` rows, even a part of a row. Until cleared, `rows` must never go down.
void ch_column_truncate(ChColumn *column, size_t rows);

// Null, or else zero, empty, or an Enum's first item.
void ch_column_add_zero(ChColumn *column);

// For a LowCardinality: a value of its bare type, as ch_view_bytes() would give it.
void ch_column_add_entry(ChColumn *column, Str bytes);

// For an Array or a Map, once its member has been given `count` more items.
static inline void ch_column_end_array(ChColumn *column, size_t count)
{
    const Buf *ends = &column->data;
    wire_put_u64(&column->data, count + (ends->len ? load_u64(ends->ptr + ends->len - sizeof(uint64_t)) : 0));
}

// From a view of the same type.
void ch_column_add_rows(ChColumn *column, const ChView *view, size_t first, size_t count);

// Appends the versions and the data of a column that has rows.
void ch_column_write(const ChColumn *column, Buf *out);

// A block is its start, and then each of its columns.
void ch_write_block_start(Buf *out, size_t column_count, size_t rows);
void ch_write_block_column(Buf *out, ChHeading heading, const ChColumn *column, size_t rows);
