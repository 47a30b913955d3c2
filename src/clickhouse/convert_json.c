// The server parses a JSON column's text itself, and one document that it dislikes fails the whole insert. So all that
// it would refuse is refused here, and values on typed paths are first converted as those of any column are.
#include "clickhouse/convert.h"

#include "codec/json.h"
#include "codec/quota.h"
#include "event/object.h"

#include <math.h>

typedef struct {
    ChConverter *converter;
    const ChType *type;
    size_t keys;
    bool reprint; // the text that the document came as, if any, will not do
} Document;

// The paths below one object: the document, or an item of an array.
typedef struct {
    Buf path;
    bool typed;  // only the document's own paths can have types
    Map *leaves; // NULL if no key has a dot, as then no path can repeat
} Scope;

static bool check_value(Document *document, Value value);

static bool has_dotted_key(const Object *object)
{
    for (size_t i = 0; i < object->count; i++)
        if (str_find(object->keys[i], STR(".")) ||
            (object->values[i].kind == VALUE_OBJECT && has_dotted_key(object->values[i].object)))
            return true;
    return false;
}

static bool holds_json(const ChType *type)
{
    for (size_t i = 0; type->members && i < type->count; i++)
        if (holds_json(&type->members[i]))
            return true;
    return type->kind == CH_JSON;
}

// Replaces the value with what a column of the type gives back for it, which the server can read in only one way.
static bool convert_typed(Document *document, const ChType *type, Value *value)
{
    ChConverter *converter = document->converter;
    AUTO(ch_column_free) ChColumn column;
    ch_column_init(&column, type);
    if (!ch_convert(converter, &column, *value))
        return fail_in(&converter->fault->error, "path %s", quoted(type->label).text);
    document->reprint = true;
    if (holds_json(type)) // it would come back as a string
        return true;
    Buf bytes = {.arena = &converter->scratch};
    ch_column_write(&column, &bytes);
    ChView view;
    if (ch_view_read(bytes.arena, &(Wire){buf_str(&bytes)}, type, 1, &view, &converter->fault->error) != CH_BLOCK_WHOLE)
        return false;
    *value = ch_view_value(bytes.arena, &view, 0);
    return true;
}

static bool claim_leaf(Document *document, Scope *scope, Value value)
{
    MapEntry *entry = scope->leaves ? map_claim(scope->leaves, buf_str(&scope->path)) : NULL;
    if (entry && entry->value) {
        ChFault *fault = document->converter->fault;
        fault->value = value;
        return fail(&fault->error, ERR_DATA, "the path %s is given twice, once by a key with a dot in it",
                    quoted(entry->key).text);
    }
    if (entry)
        entry->value = scope;
    return true;
}

// Leaves a copy of the object in *value if typed paths could change it.
static bool walk_object(Document *document, Scope *scope, Value *value)
{
    if (scope->typed)
        *value = value_object(object_copy(scope->path.arena, value->object, 0));
    Object *object = value->object;
    size_t prefix = scope->path.len;
    document->keys += object->count;
    for (size_t i = 0; i < object->count; i++) {
        Value *child = &object->values[i];
        scope->path.len = prefix;
        buf_add(&scope->path, object->keys[i]);
        const ChType *type = scope->typed ? ch_json_path_type(document->type, buf_str(&scope->path)) : NULL;
        if (!type && child->kind == VALUE_OBJECT) {
            buf_add_char(&scope->path, '.');
            if (!walk_object(document, scope, child))
                return false;
        } else if (child->kind != VALUE_NULL) {
            bool fits = type && type->supported ? convert_typed(document, type, child) : check_value(document, *child);
            if (!fits || !claim_leaf(document, scope, *child))
                return false;
        }
    }
    return true;
}

static bool walk_scope(Document *document, Value *object, bool typed)
{
    AUTO(map_free) Map leaves = {0};
    Scope scope = {{.arena = &document->converter->scratch}, typed, has_dotted_key(object->object) ? &leaves : NULL};
    return walk_object(document, &scope, object);
}

static bool check_value(Document *document, Value value)
{
    if (value.kind == VALUE_FLOAT && !isfinite(value.real))
        return ch_convert_misfit(document->converter, value, "cannot be written in", document->type);
    if (value.kind == VALUE_FLOAT) // the server refuses an integer beyond 64 bits, but takes it as a float
        document->reprint |= value.real > 0x1p64 || value.real <= -0x1p63;
    for (size_t i = 0; value.kind == VALUE_ARRAY && i < value.len; i++)
        if (!check_value(document, array_items(value)[i]))
            return false;
    return value.kind != VALUE_OBJECT || walk_scope(document, &value, false);
}

static size_t count_keys(Str json)
{
    size_t count = 0;
    bool in_string = false;
    for (size_t i = 0; i < json.len; i += json.ptr[i] == '\\' ? 2 : 1) {
        in_string ^= json.ptr[i] == '"';
        count += !in_string && json.ptr[i] == ':';
    }
    return count;
}

bool ch_convert_json(ChConverter *converter, const ChType *type, Value value, Str *text)
{
    Value object = value;
    bool is_text = value.kind == VALUE_STRING;
    bool is_read = !is_text || json_parse_event(&converter->scratch, as_str(value), &object, &converter->fault->error);
    if (!is_read && quota_is_to_blame(converter->fault->error.text))
        return ch_convert_misfit(converter, value, "decodes to more than 64 MiB, so does not fit", type);
    if (!is_read || object.kind != VALUE_OBJECT)
        return ch_convert_misfit(converter, value, "is not an object, so does not fit", type);
    Document document = {converter, type};
    if (!walk_scope(&document, &object, type->count > 0))
        return false;

    // Text goes as it came, which keeps every digit of a UInt64, unless it repeats a key.
    if (is_text && !document.reprint && count_keys(as_str(value)) == document.keys) {
        *text = str_trim(as_str(value));
        return true;
    }
    Buf printed = {.arena = &converter->scratch};
    json_print(&printed, object);
    *text = buf_str(&printed);
    return true;
}
