#include "sources/gnmi/notification.h"

#include "base/number.h"
#include "base/utf8.h"
#include "codec/json.h"

#include <math.h>

enum { UPDATE_PATH = 1, UPDATE_OLD_VALUE, UPDATE_VALUE };
enum {
    TYPED_STRING = 1,
    TYPED_INT,
    TYPED_UINT,
    TYPED_BOOL,
    TYPED_BYTES,
    TYPED_FLOAT,
    TYPED_DECIMAL,
    TYPED_LEAF_LIST,
    TYPED_ANY,
    TYPED_JSON,
    TYPED_JSON_IETF,
    TYPED_ASCII,
    TYPED_PROTO,
    TYPED_DOUBLE,
};

void notification_open(Notification *note, Arena *arena, Str message, const Object *meta)
{
    *note = (Notification){arena, message, .meta = meta};
    Str prefix = STR("");
    for (Proto in = proto_open(message, &note->malformed); proto_next(&in);)
        if (in.tag == PROTO_VARINT(NOTIFICATION_TIMESTAMP))
            note->timestamp = gnmi_repair_time((int64_t)in.number);
        else if (in.tag == PROTO_BYTES(NOTIFICATION_PREFIX))
            prefix = in.bytes;
        else if (in.tag == PROTO_BYTES(NOTIFICATION_DELETE))
            note->has_deletes = true;
    // Under a damaged prefix, no value would get its right name.
    bool is_prefix_damaged = false;
    gnmi_path_read(&note->prefix, arena, prefix, &is_prefix_damaged);
    note->prefix_name = gnmi_prefix_name(arena, &note->prefix);
    note->malformed |= is_prefix_damaged;
    note->has_deletes &= !is_prefix_damaged;
    note->rest = proto_open(is_prefix_damaged ? STR("") : message, &note->malformed);
}

bool notification_next(Notification *note)
{
    if (UNLIKELY(notification_is_swollen(note)))
        return false;
    while (proto_next(&note->rest))
        if (note->rest.tag == PROTO_BYTES(note->is_at_deletes ? NOTIFICATION_DELETE : NOTIFICATION_UPDATE)) {
            note->change.is_delete = note->is_at_deletes;
            note->change.message = note->rest.bytes;
            return true;
        }
    if (note->is_at_deletes || !note->has_deletes)
        return false;
    note->is_at_deletes = true;
    note->rest = proto_open(note->message, &note->malformed);
    return notification_next(note);
}

// Gives the Path message.
static Str split_change(Change *change, bool *malformed)
{
    Str path = change->is_delete ? change->message : STR("");
    change->typed_value = change->old_value = (Str){0};
    for (Proto in = proto_open(change->message, malformed); !change->is_delete && proto_next(&in);)
        if (in.tag == PROTO_BYTES(UPDATE_PATH))
            path = in.bytes;
        else if (in.tag == PROTO_BYTES(UPDATE_VALUE))
            change->typed_value = in.bytes;
        else if (in.tag == PROTO_BYTES(UPDATE_OLD_VALUE))
            change->old_value = in.bytes;
    return path;
}

static void read_change(Change *change, Arena *arena, bool *malformed)
{
    gnmi_path_read(&change->path, arena, split_change(change, malformed), malformed);
}

static Str join(Arena *arena, Str first, char between, Str second)
{
    char *text = arena_alloc(arena, first.len + 1 + second.len);
    mem_copy(text, first.ptr, first.len);
    text[first.len] = between;
    mem_copy(text + first.len + 1, second.ptr, second.len);
    return (Str){text, first.len + 1 + second.len};
}

enum { USUAL_NAME_BYTES = 384, USUAL_TAGS = 32, TAG_BYTES = 128 };

static inline bool count_name(Notification *note, Str name)
{
    note->excess_bytes += name.len - MIN(name.len, USUAL_NAME_BYTES);
    return !notification_is_swollen(note);
}

// oc-if:interface[name=e1] gives the tag interface_name.
static void gather_keys(Notification *note, FieldList *tags, const GnmiPath *path)
{
    Arena *arena = note->arena;
    Str elem = STR("");
    VEC_EACH (part, &path->parts) {
        if (!part->value.ptr) {
            elem = part->name;
            continue;
        }
        const char *colon = elem.len ? memrchr(elem.ptr, ':', elem.len) : NULL;
        Str name =
            elem.len ? join(arena, colon ? str_span(colon + 1, str_end(elem)) : elem, '_', part->name) : part->name;
        note->excess_bytes += tags->count > USUAL_TAGS ? TAG_BYTES : 0;
        if (!count_name(note, name))
            return;
        fields_add(arena, tags, name, value_string(part->value));
    }
    if (path->target.len > 0)
        fields_add(arena, tags, STR("target"), value_string(path->target));
}

// The prefix's tag keeps a name that is claimed twice, and the others are renamed.
static NOINLINE Object *settle_clashes(Notification *note, Str name, const FieldList *keys, size_t in_prefix)
{
    Arena *arena = note->arena;
    const Object *first = object_of_fields(arena, keys->items, in_prefix), *meta = note->meta;
    const Object *own = object_of_fields(arena, keys->items + in_prefix, keys->count - in_prefix);
    FIELD_LIST(all);
    tags_gather(arena, &all, first);
    for (size_t i = 0; i < own->count; i++) {
        const Value *taken = tag_find(first, own->keys[i]);
        if (!taken || (!value_equal(*taken, own->values[i]) && count_name(note, name)))
            fields_add(arena, &all, taken ? join(arena, name, '_', own->keys[i]) : own->keys[i], own->values[i]);
    }
    for (size_t i = 0; i < meta->count; i++) {
        bool taken = tag_find(first, meta->keys[i]) || tag_find(own, meta->keys[i]);
        fields_add(arena, &all, taken ? join(arena, STR("meta"), '_', meta->keys[i]) : meta->keys[i], meta->values[i]);
    }
    return object_of_fields(arena, all.items, all.count);
}

// Compares the path's keys, each with its element, to the last path's, and notes them for the next.
static bool has_last_keys(Notification *note)
{
    const GnmiPath *path = &note->change.path;
    bool is_same = note->last_keys.count == 2 * path->key_count;
    if (is_same && path->key_count == 0)
        return true;
    const PathPart *elem = NULL;
    note->last_keys.count = 0;
    VEC_EACH (part, &path->parts) {
        if (!part->value.ptr || !elem) {
            elem = part;
            continue;
        }
        size_t at = note->last_keys.count;
        const PathPart *last = note->last_keys.items;
        is_same = is_same && str_eq(last[at].name, elem->name) && str_eq(last[at + 1].name, part->name) &&
                  str_eq(last[at + 1].value, part->value);
        VEC_PUSH_IN(note->arena, &note->last_keys, *elem);
        VEC_PUSH_IN(note->arena, &note->last_keys, *part);
    }
    return is_same;
}

static Object *make_tags(Notification *note, Str name)
{
    const GnmiPath *path = &note->change.path;
    if (has_last_keys(note) && note->last_tags && path->target.len == 0)
        return note->last_tags;
    FIELD_LIST(all);
    gather_keys(note, &all, &note->prefix);
    size_t in_prefix = all.count;
    gather_keys(note, &all, path);
    FieldList keys = all;
    tags_gather(note->arena, &all, note->meta);
    Object *tags = object_of_fields(note->arena, all.items, all.count);
    bool has_clash = tags->count < all.count;
    note->last_tags = has_clash || path->target.len > 0 ? NULL : tags;
    return has_clash ? settle_clashes(note, name, &keys, in_prefix) : tags;
}

// The member of a TypedValue that is set; its tag is 0 if none is.
static ALWAYS_INLINE Proto read_typed(Str message, bool *malformed)
{
    static const uint8_t wire_types[] = {0, 2, 0, 0, 0, 2, 5, 2, 2, 2, 2, 2, 2, 2, 1};
    Proto chosen = {.malformed = malformed};
    for (Proto in = proto_open(message, malformed); proto_next(&in);)
        if (in.tag >> 3 < COUNT(wire_types) && (in.tag & 7) == wire_types[in.tag >> 3])
            chosen = in;
    return chosen;
}

// Fields 1 and 2 of a message, which is all that a Decimal64, an Any and the old Value have.
static void read_pair(Str message, bool *malformed, Proto pair[2])
{
    pair[0] = pair[1] = (Proto){0};
    for (Proto in = proto_open(message, malformed); proto_next(&in);)
        if (in.tag >> 3 <= 2)
            pair[(in.tag >> 3) - 1] = in;
}

static ALWAYS_INLINE Proto read_value(const Change *change, bool *malformed)
{
    static const uint8_t by_encoding[] = {TYPED_JSON, TYPED_BYTES, TYPED_PROTO, TYPED_ASCII, TYPED_JSON_IETF};
    if (LIKELY(change->typed_value.ptr || !change->old_value.ptr))
        return read_typed(change->typed_value, malformed);
    Proto old[2];
    read_pair(change->old_value, malformed, old);
    old[0].tag = PROTO_BYTES(old[1].number < COUNT(by_encoding) ? by_encoding[old[1].number] : TYPED_BYTES);
    return old[0];
}

static bool is_json(Proto typed) { return typed.tag >> 3 == TYPED_JSON || typed.tag >> 3 == TYPED_JSON_IETF; }

static bool parse_json(Arena *arena, Str text, Value *value, Error *err)
{
    return json_parse_exact(arena, utf8_lossy(arena, text), value, err) || fail_in(err, "bad JSON");
}

static ALWAYS_INLINE bool read_scalar(Proto typed, Datum *datum)
{
    switch (typed.tag >> 3) {
    case TYPED_STRING:
    case TYPED_ASCII: *datum = datum_string(typed.bytes); return true;
    case TYPED_BYTES:
    case TYPED_PROTO: *datum = (Datum){DATUM_BYTES, .text = typed.bytes}; return true;
    case TYPED_INT: *datum = datum_int((int64_t)typed.number); return true;
    case TYPED_UINT: *datum = (Datum){DATUM_UINT, .natural = typed.number}; return true;
    case TYPED_BOOL: *datum = (Datum){DATUM_BOOL, .integer = typed.number != 0}; return true;
    case TYPED_FLOAT: *datum = (Datum){DATUM_FLOAT, DATUM_FLOAT32, .real = proto_float(typed.number)}; return true;
    case TYPED_DOUBLE: *datum = datum_float(proto_double(typed.number)); return true;
    default: return false;
    }
}

// Go prints these two as structs, without the members that are zero.
static void print_pair(Buf *out, Proto typed)
{
    bool is_decimal = typed.tag >> 3 == TYPED_DECIMAL;
    Proto pair[2];
    read_pair(typed.bytes, typed.malformed, pair);
    const char *names[] = {is_decimal ? "digits" : "type_url", is_decimal ? "precision" : "value"}, *comma = "";
    buf_add_char(out, '{');
    for (size_t i = 0; i < 2; i++) {
        if (is_decimal ? pair[i].number == 0 : pair[i].bytes.len == 0)
            continue;
        buf_format(out, "%s\"%s\":", comma, names[i]);
        datum_print_json(out, is_decimal ? datum_int((int64_t)pair[i].number)
                                         : (Datum){i ? DATUM_BYTES : DATUM_STRING, .text = pair[i].bytes});
        comma = ",";
    }
    buf_add_char(out, '}');
}

static bool print_typed(Buf *out, Proto typed, size_t depth, Error *err);

// Inside a value that is printed whole, Go shows each item with the name of its type, and leaves its JSON unread.
static bool print_item_struct(Buf *out, Proto typed, size_t depth, Error *err)
{
    static const char *const names[] = {"",         "StringVal",   "IntVal",     "UintVal",     "BoolVal",
                                        "BytesVal", "FloatVal",    "DecimalVal", "LeaflistVal", "AnyVal",
                                        "JsonVal",  "JsonIetfVal", "AsciiVal",   "ProtoBytes",  "DoubleVal"};
    buf_format(out, typed.tag ? "{\"Value\":{\"%s\":" : "{\"Value\":%s", names[typed.tag >> 3]);
    const char *end = typed.tag ? "}}" : "}";
    typed.tag = is_json(typed) ? PROTO_BYTES(TYPED_BYTES) : typed.tag;
    bool ok = print_typed(out, typed, depth, err);
    buf_add_text(out, end);
    return ok;
}

// At depth 0 it is a plain array, and below that Go's struct.
static bool print_leaf_list(Buf *out, Proto list, size_t depth, Error *err)
{
    if (depth == VALUE_MAX_DEPTH)
        return fail(err, ERR_DATA, "leaf-lists are nested deeper than %d levels", VALUE_MAX_DEPTH);
    size_t count = 0;
    buf_add_char(out, depth ? '{' : '[');
    for (Proto in = proto_open(list.bytes, list.malformed); proto_next(&in);) {
        if (in.tag != PROTO_BYTES(1))
            continue;
        buf_add_text(out, count++ ? "," : depth ? "\"element\":[" : "");
        if (!(depth ? print_item_struct : print_typed)(out, read_typed(in.bytes, list.malformed), depth + 1, err))
            return false;
    }
    buf_add_text(out, !depth ? "]" : count ? "]}" : "}");
    return true;
}

static bool print_typed(Buf *out, Proto typed, size_t depth, Error *err)
{
    Datum scalar;
    Value json = value_null();
    if (read_scalar(typed, &scalar)) {
        datum_print_json(out, scalar);
    } else if (typed.tag == 0 || is_json(typed)) {
        if (typed.bytes.len > 0 && !parse_json(out->arena, typed.bytes, &json, err))
            return false;
        go_json_print(out, json);
    } else if (typed.tag >> 3 == TYPED_LEAF_LIST) {
        return print_leaf_list(out, typed, depth, err);
    } else {
        print_pair(out, typed);
    }
    return true;
}

// YANG's type `empty` is [null] in JSON. gnmic reads that, and any other null, as true.
static bool is_empty_leaf(Value value)
{
    return value.kind == VALUE_NULL ||
           (value.kind == VALUE_ARRAY && value.len == 1 && array_items(value)[0].kind == VALUE_NULL);
}

static void fill_empty_leaves(Value *value)
{
    if (is_empty_leaf(*value))
        *value = value_bool(true);
    for (size_t i = 0; value->kind == VALUE_ARRAY && i < value->len; i++)
        fill_empty_leaves(&array_items(*value)[i]);
    for (size_t i = 0; value->kind == VALUE_OBJECT && i < value->object->count; i++)
        fill_empty_leaves(&value->object->values[i]);
}

static Str name_of_item(Arena *arena, Str name, size_t index)
{
    Buf digits = {.arena = arena};
    number_print_uint(&digits, index);
    return join(arena, name, '.', buf_str(&digits));
}

static void flatten(Notification *note, Leaves *leaves, Str name, Value value)
{
    Arena *arena = note->arena;
    if (!value_is_container(value)) {
        VEC_PUSH_IN(arena, leaves, (Leaf){name, name, datum_of_json(arena, value)});
        return;
    }
    const Object *object = value.kind == VALUE_OBJECT ? value.object : NULL;
    for (size_t i = 0; i < (object ? object->count : value.len) && count_name(note, name); i++)
        flatten(note, leaves, object ? join(arena, name, '/', object->keys[i]) : name_of_item(arena, name, i),
                object ? object->values[i] : array_items(value)[i]);
}

static bool read_leaves(Notification *note, GnmiEvent *event, Str name, Proto typed, Error *err)
{
    Arena *arena = note->arena;
    Datum datum;
    if (LIKELY(read_scalar(typed, &datum))) {
    } else if (typed.tag == 0 || (is_json(typed) && typed.bytes.len == 0)) {
        return true;
    } else if (is_json(typed)) {
        Value json;
        if (!parse_json(arena, typed.bytes, &json, err))
            return false;
        fill_empty_leaves(&json);
        if (json.kind == VALUE_OBJECT) {
            flatten(note, &event->values, name, json);
            return true;
        }
        datum = datum_of_json(arena, json);
    } else if (typed.tag >> 3 == TYPED_DECIMAL) {
        Proto pair[2];
        read_pair(typed.bytes, typed.malformed, pair);
        datum = datum_float((double)(int64_t)pair[0].number / pow(10, (uint32_t)pair[1].number));
    } else {
        Buf text = {.arena = arena};
        if (!print_typed(&text, typed, 0, err))
            return false;
        datum = (Datum){DATUM_JSON, .text = buf_str(&text)};
    }
    event->values = (Leaves){arena_alloc(arena, sizeof(Leaf)), 1, 1};
    event->values.items[0] = (Leaf){name, name, datum};
    return true;
}

static bool check_sound(bool malformed, Error *err)
{
    return !malformed || fail(err, ERR_DATA, "the update is not valid protobuf");
}

bool notification_event(Notification *note, GnmiEvent *event, Error *err)
{
    Change *change = &note->change;
    bool malformed = false;
    read_change(change, note->arena, &malformed);
    Str name = gnmi_path_name(note->arena, note->prefix_name, &change->path);
    *event = (GnmiEvent){note->timestamp, make_tags(note, name)};
    if (change->is_delete)
        VEC_PUSH_IN(note->arena, &event->deletes, name);
    Proto typed = read_value(change, &malformed);
    bool is_read = (malformed || read_leaves(note, event, name, typed, err)) && check_sound(malformed, err);
    return (count_name(note, name) || fail(err, ERR_DATA, NOTIFICATION_SWOLLEN)) && is_read;
}

bool notification_print_value(Notification *note, Buf *out, Error *err)
{
    bool malformed = false;
    read_change(&note->change, note->arena, &malformed);
    return print_typed(out, read_value(&note->change, &malformed), 1, err) && check_sound(malformed, err);
}

Str notification_change_path(Notification *note)
{
    Buf path = {.arena = note->arena};
    buf_add_text(&path, note->prefix.parts.count ? "/" : "");
    gnmi_path_print(&path, &note->prefix);
    buf_add_char(&path, '/');
    gnmi_path_print(&path, &note->change.path);
    return buf_str(&path);
}

Str update_json(Str update, Str *path)
{
    bool malformed = false;
    Change change = {.message = update};
    *path = split_change(&change, &malformed);
    Proto typed = read_value(&change, &malformed);
    return is_json(typed) && !malformed ? typed.bytes : STR("");
}

void notification_put_json(Buf *out, Str path, Str json)
{
    size_t update = proto_begin(out, NOTIFICATION_UPDATE);
    proto_put_bytes(out, UPDATE_PATH, path);
    size_t typed = proto_begin(out, UPDATE_VALUE);
    proto_put_bytes(out, TYPED_JSON, json);
    proto_end(out, typed);
    proto_end(out, update);
}
