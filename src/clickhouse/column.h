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
    Str latest; // the entry most recently asked for; if there is none, of a length that nothing has
    uint32_t latest_index;
    uint32_t first_index; // of entry 0. It is 1 in a Nullable, where 0 means null
} ChDictionary;

// The types that most columns have, for which a value of the right kind needs no conversion.
typedef enum {
    CH_SHORTCUT_NONE,
    CH_SHORTCUT_STRING,
    CH_SHORTCUT_ENTRY, // LowCardinality(String)
    CH_SHORTCUT_FLOAT64,
    CH_SHORTCUT_UINT32,
    CH_SHORTCUT_INT64, // or UInt64
    CH_SHORTCUT_BOOL,
    CH_SHORTCUT_TICKS,    // DateTime64
    CH_SHORTCUT_NULLABLE, // of a number or a Bool
} ChShortcut;

typedef struct ChColumn {
    const ChType *type;
    ChShortcut shortcut;
    Buf data;
    struct ChColumn *members;
    size_t member_count;
    ChDictionary dictionary;
    // Where the last truncation ended, and how many bytes of strings or entries of the dictionary had been used there.
    // Finding that again from here, when a row is refused, spares the good rows from keeping any record.
    size_t kept_rows, kept_used;
    // For the keys of a Map: the bytes of `data` that last stood for the keys of this shape, to be copied for the next.
    struct {
        const Shape *shape;
        size_t start, len;
    } repeat;
    uint32_t nanos_per_tick, ticks_per_second; // for CH_SHORTCUT_TICKS
} ChColumn;

void ch_column_init(ChColumn *column, const ChType *type);
void ch_column_free(ChColumn *column);
void ch_column_clear(ChColumn *column);

// Undoes all after the first `rows` rows, even a part of a row. Until cleared, `rows` must never go down.
void ch_column_truncate(ChColumn *column, size_t rows);

// Null, or else zero, empty, or an Enum's first item.
void ch_column_add_zero(ChColumn *column);

// The bytes are as ch_view_bytes() would give them.
void ch_column_add_scalar(ChColumn *column, Str bytes);

// Most strings are short, and for them two overlapping copies of a fixed size beat a call to memcpy().
static ALWAYS_INLINE void ch_column_add_string(ChColumn *column, Str text)
{
    Buf *data = &column->data;
    size_t len = text.len;
    if (UNLIKELY(len > 32 || data->capacity - data->len <= 33)) {
        ch_column_add_scalar(column, text);
        return;
    }
    char *to = data->ptr + data->len;
    data->len += len + 1;
    *to++ = (char)len;
    if (len >= 16) {
        memcpy(to, text.ptr, 16);
        memcpy(to + len - 16, text.ptr + len - 16, 16);
    } else if (len >= 8) {
        memcpy(to, text.ptr, 8);
        memcpy(to + len - 8, text.ptr + len - 8, 8);
    } else if (len >= 4) {
        memcpy(to, text.ptr, 4);
        memcpy(to + len - 4, text.ptr + len - 4, 4);
    } else if (len > 0) {
        to[0] = text.ptr[0];
        to[len / 2] = text.ptr[len / 2];
        to[len - 1] = text.ptr[len - 1];
    }
}

// Host and metric names are often just too long for the short way of str_eq().
static ALWAYS_INLINE bool ch_same_entry(Str a, Str b)
{
    if (a.len != b.len || a.len <= 16 || a.len > 32)
        return str_eq(a, b);
    return memcmp(a.ptr, b.ptr, 16) == 0 && memcmp(a.ptr + a.len - 16, b.ptr + a.len - 16, 16) == 0;
}

// Sets a LowCardinality's `latest` entry to the one with these bytes, which is added if it is new.
void ch_column_find_entry(ChColumn *column, Str bytes);

static ALWAYS_INLINE void ch_column_add_entry(ChColumn *column, Str bytes)
{
    const ChDictionary *d = &column->dictionary;
    if (!ch_same_entry(d->latest, bytes))
        ch_column_find_entry(column, bytes);
    wire_put_u32(&column->data, d->latest_index);
}

void ch_column_repeat_entry(ChColumn *column, Str bytes, size_t rows);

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
