#include "clickhouse/convert.h"

#include "clickhouse/scalar.h"
#include "codec/json.h"
#include "event/object.h"

enum { MAX_UNKNOWN_NAME_BYTES = 256 };

void ch_converter_free(ChConverter *converter)
{
    arena_free(&converter->scratch);
    map_free(&converter->unknown_names);
}

bool ch_convert_misfit(ChConverter *converter, Value value, const char *reason, const ChType *type)
{
    converter->fault->value = value;
    return fail(&converter->fault->error, ERR_DATA, "%s %s %.*s", json_excerpt(value).text, reason,
                STR_ARG(type->name));
}

bool ch_convert_unknown(ChConverter *converter, Str name, Value value)
{
    if (converter->rules.unknown == CH_UNKNOWN_IGNORE)
        return true;
    if (converter->rules.unknown == CH_UNKNOWN_REFUSE) {
        converter->fault->column = name;
        converter->fault->value = value;
        return fail(&converter->fault->error, ERR_DATA, "the table has no column for the field %s, which is %s",
                    quoted(name).text, json_excerpt(value).text);
    }
    converter->unknown_fields++;
    size_t known = converter->unknown_names.count;
    if (known < CH_MAX_UNKNOWN_NAMES) // a name that is not new lands just past the end of the list
        converter->unknown_order[known] =
            map_claim(&converter->unknown_names, str_take(name, MAX_UNKNOWN_NAME_BYTES))->key;
    return true;
}

static bool convert_scalar(ChConverter *converter, const ChType *type, Value value, Buf *out)
{
    const char *reason = ch_scalar_store(&converter->scratch, type, value, buf_reserve(out, type->width));
    out->len += type->width;
    return !reason || ch_convert_misfit(converter, value, reason, type);
}

static bool convert_entry(ChConverter *converter, ChColumn *column, Value value)
{
    const ChType *bare = column->members->type;
    Buf bytes = {.arena = &converter->scratch};
    if (bare->width > 0 && !convert_scalar(converter, bare, value, &bytes))
        return false;
    ch_column_add_entry(column, bare->width > 0 ? buf_str(&bytes) : ch_text_of(&converter->scratch, value));
    return true;
}

static bool convert_json(ChConverter *converter, ChColumn *column, Value value)
{
    Str text;
    if (!ch_convert_json(converter, column->type, value, &text))
        return false;
    ch_column_add_string(column, text);
    return true;
}

static ALWAYS_INLINE bool convert_item(ChConverter *converter, ChColumn *column, const Value *item)
{
    return ch_convert_quickly(column, item) || ch_convert(converter, column, *item);
}

// A Map takes an array too, of pairs.
static bool convert_array(ChConverter *converter, ChColumn *column, Value array)
{
    if (array.kind != VALUE_ARRAY)
        return ch_convert_misfit(converter, array, "is not a valid", column->type);
    for (size_t i = 0; i < array.len; i++)
        if (!convert_item(converter, column->members, &array_items(array)[i]))
            return false;
    ch_column_end_array(column, array.len);
    return true;
}

static bool convert_keys(ChConverter *converter, ChColumn *column, const Object *object)
{
    Buf *data = &column->data;
    if (object->shape && object->shape == column->repeat.shape) {
        char *to = buf_reserve(data, column->repeat.len);
        memcpy(to, data->ptr + column->repeat.start, column->repeat.len);
        data->len += column->repeat.len;
        return true;
    }
    size_t start = data->len;
    for (size_t i = 0; i < object->count; i++) {
        Value key = value_string(object->keys[i]);
        if (!convert_item(converter, column, &key))
            return false;
    }
    if (column->shortcut == CH_SHORTCUT_STRING || column->shortcut == CH_SHORTCUT_ENTRY) {
        column->repeat.shape = object->shape;
        column->repeat.start = start;
        column->repeat.len = data->len - start;
    }
    return true;
}

bool ch_convert_map(ChConverter *converter, ChColumn *column, const Object *object)
{
    ChColumn *keys = &column->members->members[0], *values = &column->members->members[1];
    if (!convert_keys(converter, keys, object))
        return false;
    for (size_t i = 0; i < object->count; i++)
        if (!convert_item(converter, values, &object->values[i]))
            return false;
    ch_column_end_array(column, object->count);
    return true;
}

static bool convert_named_tuple(ChConverter *converter, ChColumn *column, const Object *object)
{
    bool *used = ARENA_ARRAY(&converter->scratch, bool, object->count);
    for (size_t i = 0, at; i < column->member_count; i++) {
        bool found = object_search(object, column->type->members[i].label, &at);
        if (found)
            used[at] = true;
        if (!ch_convert(converter, &column->members[i], found ? object->values[at] : value_null()))
            return false;
    }
    for (size_t i = 0; i < object->count; i++) {
        if (used[i])
            continue;
        Buf name = {.arena = &converter->scratch};
        buf_format(&name, "%.*s.%.*s", STR_ARG(*converter->column_name), STR_ARG(object->keys[i]));
        if (!ch_convert_unknown(converter, buf_str(&name), object->values[i]))
            return false;
    }
    return true;
}

static bool convert_tuple(ChConverter *converter, ChColumn *column, Value value)
{
    if (value.kind == VALUE_OBJECT && column->type->members->label.len > 0)
        return convert_named_tuple(converter, column, value.object);
    if (value.kind != VALUE_ARRAY || value.len != column->member_count)
        return ch_convert_misfit(converter, value, "is not a valid", column->type);
    for (size_t i = 0; i < value.len; i++)
        if (!ch_convert(converter, &column->members[i], array_items(value)[i]))
            return false;
    return true;
}

bool ch_convert(ChConverter *converter, ChColumn *column, Value value)
{
    if (ch_is_blank(ch_type_bare(column->type), value)) {
        ch_column_add_zero(column);
        return true;
    }
    switch (column->type->kind) {
    case CH_STRING: ch_column_add_string(column, ch_text_of(&converter->scratch, value)); return true;
    case CH_JSON: return convert_json(converter, column, value);
    case CH_NULLABLE: wire_put_u8(&column->data, 0); return convert_item(converter, column->members, &value);
    case CH_LOW_CARDINALITY: return convert_entry(converter, column, value);
    case CH_ARRAY: return convert_array(converter, column, value);
    case CH_MAP:
        return value.kind == VALUE_OBJECT ? ch_convert_map(converter, column, value.object)
                                          : convert_array(converter, column, value);
    case CH_TUPLE: return convert_tuple(converter, column, value);
    default: return convert_scalar(converter, column->type, value, &column->data);
    }
}
