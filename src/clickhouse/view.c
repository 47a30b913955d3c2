#include "clickhouse/view.h"

#include "clickhouse/column.h"
#include "clickhouse/scalar.h"
#include "event/object.h"

// A false result means "malformed" unless the wire has run out.
typedef struct {
    Arena *arena;
    Wire *in;
    Error *err;
} Reader;

static bool read_data(const Reader *r, const ChType *type, uint64_t rows, ChView *view);

static bool read_versions(const Reader *r, const ChType *type)
{
    if (type->kind == CH_JSON)
        return wire_u64(r->in) == CH_JSON_AS_TEXT ||
               fail(r->err, ERR_DATA, "JSON is not in the form of output_format_native_write_json_as_string=1");
    if (type->kind == CH_LOW_CARDINALITY)
        return wire_u64(r->in) == CH_DICTIONARY_VERSION || fail(r->err, ERR_DATA, "unknown version of LowCardinality");
    for (size_t i = 0; type->members && i < type->count; i++)
        if (!read_versions(r, &type->members[i]))
            return false;
    return true;
}

static bool read_fixed(const Reader *r, uint64_t rows, size_t width, ChView *view)
{
    view->data = wire_bytes(r->in, rows * width).ptr;
    return !r->in->failed;
}

static bool read_strings(const Reader *r, uint64_t rows, ChView *view)
{
    Str *strings = arena_alloc(r->arena, rows * sizeof(Str));
    view->strings = strings;
    for (size_t i = 0; i < rows && !r->in->failed; i++) {
        uint64_t len = wire_varint(r->in);
        if (len > UINT32_MAX)
            return fail(r->err, ERR_DATA, "a string is longer than 4 GiB");
        strings[i] = r->in->failed ? STR("") : wire_bytes(r->in, len);
    }
    return !r->in->failed;
}

static bool read_members(const Reader *r, const ChType *types, size_t count, uint64_t rows, ChView *view)
{
    ChView *members = ARENA_ARRAY(r->arena, ChView, count);
    view->members = members;
    for (size_t i = 0; i < count; i++)
        if (!read_data(r, &types[i], rows, &members[i]))
            return false;
    return true;
}

static bool read_array(const Reader *r, uint64_t rows, ChView *view)
{
    if (!read_fixed(r, rows, sizeof(uint64_t), view))
        return false;
    for (size_t i = 0; i < rows; i++)
        if (ch_view_start(view, i + 1) < ch_view_start(view, i))
            return fail(r->err, ERR_DATA, "an array ends before it starts");
    return read_members(r, view->type->members, 1, ch_view_start(view, rows), view);
}

static bool read_low_cardinality(const Reader *r, uint64_t rows, ChView *view)
{
    if (rows == 0)
        return true;
    uint64_t flags = wire_u64(r->in), entries = wire_u64(r->in);
    if (r->in->failed || (flags & ~UINT64_C(3)) != CH_DICTIONARY_FLAGS)
        return fail(r->err, ERR_DATA, "a LowCardinality does not carry its own dictionary");
    view->index_width = (size_t)1 << (flags & 3);
    if (!read_members(r, ch_type_bare(view->type), 1, entries, view))
        return false;
    if (wire_u64(r->in) != rows || !read_fixed(r, rows, view->index_width, view))
        return fail(r->err, ERR_DATA, "a LowCardinality has the wrong number of rows");
    for (size_t i = 0; i < rows; i++)
        if (ch_view_index(view, i) >= entries)
            return fail(r->err, ERR_DATA, "an index lies outside its dictionary");
    return true;
}

static bool read_data(const Reader *r, const ChType *type, uint64_t rows, ChView *view)
{
    *view = (ChView){.type = type};
    if (rows > UINT32_MAX)
        return fail(r->err, ERR_DATA, "it claims more than four billion values");
    if (rows > r->in->rest.len) // a value takes a byte at least, which also bounds the memory taken here
        return read_fixed(r, rows, 1, view);
    switch (type->kind) {
    case CH_STRING:
    case CH_JSON: return read_strings(r, rows, view);
    case CH_NULLABLE: return read_fixed(r, rows, 1, view) && read_members(r, type->members, 1, rows, view);
    case CH_LOW_CARDINALITY: return read_low_cardinality(r, rows, view);
    case CH_ARRAY:
    case CH_MAP: return read_array(r, rows, view);
    case CH_TUPLE: return read_members(r, type->members, type->count, rows, view);
    default: return read_fixed(r, rows, type->width, view);
    }
}

ChBlockStatus ch_view_read(Arena *arena, Wire *in, const ChType *type, size_t rows, ChView *view, Error *err)
{
    Reader r = {arena, in, err};
    *view = (ChView){.type = type};
    if (rows == 0)
        return CH_BLOCK_WHOLE;
    if (!type->supported)
        error_set(err, ERR_DATA, "millrace cannot read the type %s", quoted(type->name).text);
    else if (read_versions(&r, type) && read_data(&r, type, rows, view))
        return CH_BLOCK_WHOLE;
    else if (in->failed)
        return ch_wire_failure(in, err);
    return CH_BLOCK_MALFORMED;
}

ChBlockStatus ch_wire_failure(const Wire *in, Error *err)
{
    bool ran_out = in->rest.len == 0;
    error_set(err, ERR_DATA, ran_out ? "the data ends too soon" : "a length does not end");
    return ran_out ? CH_BLOCK_TRUNCATED : CH_BLOCK_MALFORMED;
}

static Value array_value(Arena *arena, const ChView *view, size_t row)
{
    size_t start = ch_view_start(view, row), end = ch_view_start(view, row + 1);
    Value array = array_new(arena, end - start);
    for (size_t i = start; i < end; i++)
        array_push(arena, &array, ch_view_value(arena, view->members, i));
    return array;
}

// An object, unless that would lose something; then an array of pairs.
static Value map_value(Arena *arena, const ChView *view, size_t row)
{
    size_t start = ch_view_start(view, row), count = ch_view_start(view, row + 1) - start;
    const ChView *keys = &view->members->members[0], *values = &view->members->members[1];
    Field *fields = ARENA_ARRAY(arena, Field, count);
    for (size_t i = 0; i < count; i++) {
        Value key = ch_view_value(arena, keys, start + i);
        if (key.kind == VALUE_NULL || value_is_container(key))
            return array_value(arena, view, row);
        fields[i].key = ch_text_of(arena, key);
        fields[i].value = value_int((int64_t)(start + i));
    }
    Object *object = object_of_fields(arena, fields, count);
    if (object->count < count)
        return array_value(arena, view, row);
    for (size_t i = 0; i < count; i++)
        object->values[i] = ch_view_value(arena, values, (size_t)object->values[i].integer);
    return value_object(object);
}

static Value tuple_value(Arena *arena, const ChView *view, size_t row)
{
    const ChType *type = view->type;
    Value array = array_new(arena, type->count);
    for (size_t i = 0; i < type->count; i++)
        array_push(arena, &array, ch_view_value(arena, &view->members[i], row));
    if (type->members->label.len == 0)
        return array;
    Field *fields = ARENA_ARRAY(arena, Field, type->count);
    for (size_t i = 0; i < type->count; i++)
        fields[i] = (Field){type->members[i].label, array_items(array)[i]};
    return value_object(object_of_fields(arena, fields, type->count));
}

Value ch_view_value(Arena *arena, const ChView *view, size_t row)
{
    switch (view->type->kind) {
    case CH_STRING:
    case CH_JSON: return value_string(view->strings[row]);
    case CH_NULLABLE: return view->data[row] ? value_null() : ch_view_value(arena, view->members, row);
    case CH_LOW_CARDINALITY: {
        size_t index = ch_view_index(view, row);
        return index == 0 && ch_type_is_nullable(view->type) ? value_null()
                                                             : ch_view_value(arena, view->members, index);
    }
    case CH_ARRAY: return array_value(arena, view, row);
    case CH_MAP: return map_value(arena, view, row);
    case CH_TUPLE: return tuple_value(arena, view, row);
    default: return ch_scalar_load(arena, view->type, ch_view_bytes(view, row).ptr);
    }
}
