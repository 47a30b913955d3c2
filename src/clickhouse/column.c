#include "clickhouse/column.h"

#include "clickhouse/scalar.h"

#include <wchar.h>

static const size_t keep_bytes = 256 * KIB; // of each buffer, from one batch to the next
static const Str no_entry = {"", SIZE_MAX};

static ChShortcut shortcut_for(const ChType *type)
{
    switch (type->kind) {
    case CH_STRING: return CH_SHORTCUT_STRING;
    case CH_LOW_CARDINALITY: return ch_type_bare(type)->kind == CH_STRING ? CH_SHORTCUT_ENTRY : CH_SHORTCUT_NONE;
    case CH_FLOAT: return type->width == 8 ? CH_SHORTCUT_FLOAT64 : CH_SHORTCUT_NONE;
    case CH_BOOL: return CH_SHORTCUT_BOOL;
    case CH_NULLABLE:
        return type->members->kind <= CH_BOOL && type->members->width <= 8 ? CH_SHORTCUT_NULLABLE : CH_SHORTCUT_NONE;
    case CH_TIME: return type->width == 4 ? CH_SHORTCUT_UINT32 : CH_SHORTCUT_TICKS;
    case CH_INT:
        return type->width == 8                       ? CH_SHORTCUT_INT64
               : type->width == 4 && !type->is_signed ? CH_SHORTCUT_UINT32
                                                      : CH_SHORTCUT_NONE;
    default: return CH_SHORTCUT_NONE;
    }
}

void ch_column_init(ChColumn *column, const ChType *type)
{
    *column = (ChColumn){type, shortcut_for(type),
                         .dictionary = {.latest = no_entry, .first_index = ch_type_is_nullable(type)}};
    if (column->shortcut == CH_SHORTCUT_TICKS) {
        column->ticks_per_second = (uint32_t)ch_ticks_per_second(type);
        column->nanos_per_tick = NANOS_PER_SECOND / column->ticks_per_second;
    }
    if (type->kind < CH_NULLABLE || type->kind == CH_OTHER)
        return;
    column->member_count = type->count;
    column->members = mem_alloc(type->count * sizeof(ChColumn));
    for (size_t i = 0; i < type->count; i++)
        ch_column_init(&column->members[i], type->kind == CH_LOW_CARDINALITY ? ch_type_bare(type) : &type->members[i]);
}

void ch_column_free(ChColumn *column)
{
    for (size_t i = 0; i < column->member_count; i++)
        ch_column_free(&column->members[i]);
    free(column->members);
    free(column->dictionary.entries.items);
    free(column->dictionary.slots);
    buf_free(&column->data);
}

// The slot that holds this number, or the first free one if it is zero.
static uint32_t *find_slot(const ChDictionary *d, uint32_t hash, size_t number)
{
    for (size_t at = hash;; at++)
        if (d->slots[at & (d->capacity - 1)] == number)
            return &d->slots[at & (d->capacity - 1)];
}

// No entry has probed past one that came after it, so the latest can simply be erased.
static void drop_entries(ChDictionary *d, size_t keep)
{
    d->latest = no_entry;
    for (; d->entries.count > keep; d->entries.count--)
        *find_slot(d, d->entries.items[d->entries.count - 1].hash, d->entries.count) = 0;
}

void ch_column_add_scalar(ChColumn *column, Str bytes)
{
    if (column->type->width == 0)
        wire_put_varint(&column->data, bytes.len);
    buf_add(&column->data, bytes);
}

static NOINLINE uint32_t new_entry(ChColumn *column, Str bytes, uint32_t hash)
{
    ChDictionary *d = &column->dictionary;
    if (d->entries.count * 2 >= d->capacity) {
        free(d->slots);
        d->capacity = MAX(d->capacity * 2, 64);
        d->slots = mem_alloc(d->capacity * sizeof *d->slots);
        for (uint32_t i = 0; i < d->entries.count; i++)
            *find_slot(d, d->entries.items[i].hash, 0) = i + 1;
    }
    ch_column_add_scalar(column->members, bytes);
    VEC_PUSH(&d->entries, (ChEntry){column->members->data.len - bytes.len, (uint32_t)bytes.len, hash});
    *find_slot(d, hash, 0) = (uint32_t)d->entries.count;
    return (uint32_t)d->entries.count - 1;
}

static Str entry_bytes(const ChColumn *column, uint32_t number)
{
    const ChEntry *entry = &column->dictionary.entries.items[number];
    return (Str){column->members->data.ptr + entry->start, entry->len};
}

static uint32_t find_entry(ChColumn *column, Str bytes)
{
    const ChDictionary *d = &column->dictionary;
    uint32_t hash = (uint32_t)str_hash(bytes);
    for (size_t at = hash; d->capacity > 0; at++) {
        uint32_t slot = d->slots[at & (d->capacity - 1)];
        if (slot == 0)
            break;
        if (d->entries.items[slot - 1].hash == hash && ch_same_entry(entry_bytes(column, slot - 1), bytes))
            return slot - 1;
    }
    return new_entry(column, bytes, hash);
}

void ch_column_find_entry(ChColumn *column, Str bytes)
{
    uint32_t number = find_entry(column, bytes);
    column->dictionary.latest = entry_bytes(column, number);
    column->dictionary.latest_index = number + column->dictionary.first_index;
}

void ch_column_repeat_entry(ChColumn *column, Str bytes, size_t rows)
{
    if (!ch_same_entry(column->dictionary.latest, bytes))
        ch_column_find_entry(column, bytes);
    wmemset((wchar_t *)buf_reserve(&column->data, rows * sizeof(uint32_t)), (wchar_t)column->dictionary.latest_index,
            rows);
    column->data.len += rows * sizeof(uint32_t);
}

void ch_column_clear(ChColumn *column)
{
    for (size_t i = 0; i < column->member_count; i++)
        ch_column_clear(&column->members[i]);
    drop_entries(&column->dictionary, 0);
    buf_clear(&column->data, keep_bytes);
    column->kept_rows = column->kept_used = 0;
    column->repeat.shape = NULL;
}

static void truncate_strings(ChColumn *column, size_t rows)
{
    Wire in = {str_skip(buf_str(&column->data), column->kept_used)};
    for (; column->kept_rows < rows; column->kept_rows++)
        wire_str(&in);
    column->data.len -= in.rest.len;
    column->kept_used = column->data.len;
}

static void truncate_dictionary(ChColumn *column, size_t rows)
{
    ChDictionary *d = &column->dictionary;
    for (; column->kept_rows < rows; column->kept_rows++) {
        size_t used = load_u32(column->data.ptr + column->kept_rows * sizeof(uint32_t)) + 1 - d->first_index;
        column->kept_used = MAX(column->kept_used, used);
    }
    column->data.len = rows * sizeof(uint32_t);
    drop_entries(d, column->kept_used);
}

void ch_column_truncate(ChColumn *column, size_t rows)
{
    size_t member_rows = rows;
    column->repeat.shape = NULL;
    switch (column->type->kind) {
    case CH_STRING:
    case CH_JSON: truncate_strings(column, rows); break;
    case CH_NULLABLE: column->data.len = rows; break;
    case CH_LOW_CARDINALITY:
        truncate_dictionary(column, rows);
        member_rows = column->dictionary.entries.count;
        break;
    case CH_ARRAY:
    case CH_MAP:
        column->data.len = rows * sizeof(uint64_t);
        member_rows = ch_view_start(&(ChView){.data = column->data.ptr}, rows);
        break;
    default: column->data.len = rows * column->type->width; break;
    }
    for (size_t i = 0; i < column->member_count; i++)
        ch_column_truncate(&column->members[i], member_rows);
}

// A String's is its length, so one byte.
static void write_zero(const ChType *scalar, Buf *out)
{
    size_t width = MAX(scalar->width, 1);
    char *at = memset(buf_reserve(out, width), 0, width);
    if (scalar->kind == CH_ENUM)
        memcpy(at, &scalar->by_number->number, width);
    out->len += width;
}

static void add_zero_entry(ChColumn *column)
{
    const ChType *bare = column->members->type;
    AUTO(buf_free) Buf zero = {0};
    if (bare->width > 0)
        write_zero(bare, &zero);
    ch_column_add_entry(column, buf_str(&zero));
}

void ch_column_add_zero(ChColumn *column)
{
    switch (column->type->kind) {
    case CH_JSON: wire_put_str(&column->data, STR("{}")); break;
    case CH_NULLABLE:
        wire_put_u8(&column->data, 1);
        ch_column_add_zero(column->members);
        break;
    case CH_LOW_CARDINALITY:
        if (ch_type_is_nullable(column->type))
            wire_put_u32(&column->data, 0);
        else
            add_zero_entry(column);
        break;
    case CH_ARRAY:
    case CH_MAP: ch_column_end_array(column, 0); break;
    case CH_TUPLE:
        for (size_t i = 0; i < column->member_count; i++)
            ch_column_add_zero(&column->members[i]);
        break;
    default: write_zero(column->type, &column->data); break;
    }
}

static void add_indexed_rows(ChColumn *column, const ChView *view, size_t first, size_t end)
{
    for (size_t row = first; row < end; row++) {
        size_t index = ch_view_index(view, row);
        if (index < column->dictionary.first_index)
            ch_column_add_zero(column);
        else
            ch_column_add_entry(column, ch_view_bytes(view->members, index));
    }
}

void ch_column_add_rows(ChColumn *column, const ChView *view, size_t first, size_t count)
{
    if (count == 0)
        return;
    size_t end = first + count, width = column->type->width;
    switch (column->type->kind) {
    case CH_STRING:
    case CH_JSON:
        for (size_t row = first; row < end; row++)
            ch_column_add_string(column, view->strings[row]);
        return;
    case CH_LOW_CARDINALITY: add_indexed_rows(column, view, first, end); return;
    case CH_NULLABLE: buf_add_bytes(&column->data, view->data + first, count); break;
    case CH_ARRAY:
    case CH_MAP:
        for (size_t row = first; row < end; row++)
            ch_column_end_array(column, ch_view_start(view, row + 1) - ch_view_start(view, row));
        first = ch_view_start(view, first);
        end = ch_view_start(view, end);
        break;
    case CH_TUPLE: break;
    default: buf_add_bytes(&column->data, view->data + first * width, count * width); return;
    }
    for (size_t i = 0; i < column->member_count; i++)
        ch_column_add_rows(&column->members[i], &view->members[i], first, end - first);
}

static void write_versions(const ChColumn *column, Buf *out)
{
    if (column->type->kind == CH_JSON)
        wire_put_u64(out, CH_JSON_AS_TEXT);
    if (column->type->kind == CH_LOW_CARDINALITY)
        wire_put_u64(out, CH_DICTIONARY_VERSION);
    for (size_t i = 0; i < column->member_count; i++)
        write_versions(&column->members[i], out);
}

static void write_low_cardinality(const ChColumn *column, Buf *out)
{
    const ChDictionary *d = &column->dictionary;
    size_t rows = column->data.len / sizeof(uint32_t), entries = d->entries.count + d->first_index;
    if (rows == 0)
        return;
    unsigned width_code = (entries > 0x100) + (entries > 0x10000);
    wire_put_u64(out, CH_DICTIONARY_FLAGS | width_code);
    wire_put_u64(out, entries);
    if (d->first_index > 0)
        write_zero(column->members->type, out);
    buf_add(out, buf_str(&column->members->data));
    wire_put_u64(out, rows);

    // Each index is copied whole, and the next overwrites its unused upper bytes.
    char *to = buf_reserve(out, (rows << width_code) + sizeof(uint32_t));
    const char *from = column->data.ptr;
    size_t i = 0;
    // Most dictionaries are small, and the compiler makes vector code of a loop with a fixed length.
    for (uint32_t wide[16]; width_code == 0 && i + COUNT(wide) <= rows; i += COUNT(wide)) {
        memcpy(wide, from + i * sizeof(uint32_t), sizeof wide);
        for (size_t j = 0; j < COUNT(wide); j++)
            to[i + j] = (char)wide[j];
    }
    for (; i < rows; i++)
        memcpy(to + (i << width_code), from + i * sizeof(uint32_t), sizeof(uint32_t));
    out->len += rows << width_code;
}

static void write_data(const ChColumn *column, Buf *out)
{
    if (column->type->kind == CH_LOW_CARDINALITY) {
        write_low_cardinality(column, out);
        return;
    }
    buf_add(out, buf_str(&column->data));
    for (size_t i = 0; i < column->member_count; i++)
        write_data(&column->members[i], out);
}

void ch_column_write(const ChColumn *column, Buf *out)
{
    write_versions(column, out);
    write_data(column, out);
}

void ch_write_block_start(Buf *out, size_t column_count, size_t rows)
{
    wire_put_varint(out, column_count);
    wire_put_varint(out, rows);
}

void ch_write_block_column(Buf *out, ChHeading heading, const ChColumn *column, size_t rows)
{
    wire_put_str(out, heading.name);
    wire_put_str(out, heading.type);
    if (rows > 0)
        ch_column_write(column, out);
}
