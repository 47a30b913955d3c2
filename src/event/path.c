#include "event/path.h"

#include "base/escape.h"
#include "base/number.h"

#include <ctype.h>
#include <inttypes.h>

// A program that changes an object usually goes on to add a few fields.
enum { SPARE_FIELDS = 4 };

// Makes *slot a container that may be changed in place.
static void own(Arena *arena, Value *slot, ValueKind kind)
{
    if (LIKELY(slot->kind == kind && slot->owned))
        return;
    bool keep = slot->kind == kind;
    if (kind == VALUE_OBJECT)
        *slot = value_object(keep ? object_copy(arena, slot->object, SPARE_FIELDS) : object_new(arena, SPARE_FIELDS));
    else
        *slot = keep ? array_of(arena, array_items(*slot), slot->len) : array_new(arena, 0);
    slot->head |= (Value){.owned = true}.head; // as one word, which is how it will be read
}

static Value *claim_item(Arena *arena, Value *array, int64_t index)
{
    uint64_t needed = index < 0 ? -(uint64_t)index : (uint64_t)index + 1;
    size_t had = array->len;
    if (needed > had + PATH_MAX_PADDING)
        return NULL;
    while (array->len < needed)
        array_push(arena, array, value_null());
    size_t added = array->len - had;
    if (index < 0 && added > 0) {
        memmove(array_items(*array) + added, array_items(*array), had * sizeof(Value));
        memset(array_items(*array), 0, added * sizeof(Value));
    }
    return segment_find(*array, (Segment){.index = index});
}

Value *path_claim(Arena *arena, Value *root, Path path)
{
    Value *slot = root;
    for (size_t i = 0; i < path.count; i++) {
        Segment segment = path.items[i];
        own(arena, slot, segment.key.ptr ? VALUE_OBJECT : VALUE_ARRAY);
        slot =
            segment.key.ptr ? object_claim(arena, slot->object, segment.key) : claim_item(arena, slot, segment.index);
        if (!slot)
            return NULL;
    }
    return slot;
}

bool path_set(Arena *arena, Value *root, Path path, Value value)
{
    Value *slot = path_claim(arena, root, path);
    if (slot)
        *slot = value_shared(value);
    return slot != NULL;
}

static bool is_empty_container(Value value)
{
    return value.kind == VALUE_ARRAY ? value.len == 0 : value.kind == VALUE_OBJECT && value.object->count == 0;
}

// The path is known to exist, and is not the root.
static void remove_present(Arena *arena, Value *parent, Path path, bool compact)
{
    own(arena, parent, parent->kind);
    Value *child = segment_find(*parent, path.items[0]);
    assert(child);
    if (path.count > 1) {
        remove_present(arena, child, (Path){path.items + 1, path.count - 1}, compact);
        if (!compact || !is_empty_container(*child))
            return;
    }
    if (parent->kind == VALUE_OBJECT) {
        object_remove_at(arena, parent->object, (size_t)(child - parent->object->values));
    } else {
        parent->array->used = --parent->len;
        memmove(child, child + 1, (size_t)(array_items(*parent) + parent->len - child) * sizeof(Value));
    }
}

bool path_remove(Arena *arena, Value *root, Path path, bool compact, Value *removed)
{
    const Value *found = path_find(root, path);
    if (!found)
        return false;
    if (removed)
        *removed = value_shared(*found);
    if (path.count > 0)
        remove_present(arena, root, path, compact);
    else if (root->kind == VALUE_OBJECT)
        *root = value_object(object_new(arena, 0));
    else
        *root = root->kind == VALUE_ARRAY ? array_new(arena, 0) : value_null();
    return true;
}

static size_t bare_length(Str text, const char *also)
{
    size_t len = 0;
    while (len < text.len && text.ptr[len] && (isalnum((unsigned char)text.ptr[len]) || strchr(also, text.ptr[len])))
        len++;
    return len;
}

static bool parse_field(Arena *arena, Str *rest, Segment *segment)
{
    Buf name = {.arena = arena};
    if (str_consume(rest, STR("\""))) {
        while (!str_consume(rest, STR("\""))) {
            str_consume(rest, STR("\\"));
            if (rest->len == 0)
                return false;
            buf_add_char(&name, rest->ptr[0]);
            *rest = str_skip(*rest, 1);
        }
    } else {
        buf_add(&name, str_take(*rest, bare_length(*rest, "_@-")));
        *rest = str_skip(*rest, name.len);
        if (name.len == 0)
            return false;
    }
    segment->key = key_prepare(buf_str(&name));
    return true;
}

static bool parse_segment(Arena *arena, Str *rest, bool is_first, Segment *segment)
{
    if (!str_consume(rest, STR("[")))
        return (is_first || str_consume(rest, STR("."))) && parse_field(arena, rest, segment);
    Str digits;
    return str_find(*rest, STR("]")) && str_next(rest, ']', &digits) && number_parse_int(digits, &segment->index);
}

bool path_parse(Arena *arena, Str text, EventPath *parsed, Error *err)
{
    if (text.len == 0)
        return fail(err, ERR_CONFIG, "the path is empty");
    Str rest = text;
    bool in_metadata = str_consume(&rest, STR("%"));
    str_consume(&rest, STR("."));
    Segment segments[VALUE_MAX_DEPTH] = {0};
    size_t count = 0;
    for (; rest.len > 0; count++) {
        Str here = rest;
        if (count == COUNT(segments))
            return fail(err, ERR_CONFIG, "the path %s has over %d segments", quoted(text).text, VALUE_MAX_DEPTH);
        if (!parse_segment(arena, &rest, count == 0, &segments[count]))
            return fail(err, ERR_CONFIG, "%s is not a path, from %s on; write an unusual name in double quotes",
                        quoted(text).text, quoted(here).text);
    }
    Segment *items = ARENA_ARRAY(arena, Segment, count);
    mem_copy(items, segments, count * sizeof(Segment));
    *parsed = (EventPath){{items, count}, in_metadata};
    return true;
}

bool path_equal(Path a, Path b)
{
    for (size_t i = 0; i < a.count && a.count == b.count; i++) {
        Segment left = a.items[i], right = b.items[i];
        if (!left.key.ptr != !right.key.ptr || left.index != right.index ||
            (left.key.ptr && !str_eq(key_text(left.key), key_text(right.key))))
            return false;
    }
    return a.count == b.count;
}

void path_print(Buf *out, Path path)
{
    if (path.count == 0 || !path.items[0].key.ptr)
        buf_add_char(out, '.');
    for (size_t i = 0; i < path.count; i++) {
        Str name = key_text(path.items[i].key);
        if (!name.ptr) {
            buf_format(out, "[%" PRId64 "]", path.items[i].index);
            continue;
        }
        buf_add_char(out, '.');
        if (name.len > 0 && bare_length(name, "_@") == name.len)
            buf_add(out, name);
        else
            escape_json(out, name);
    }
}
