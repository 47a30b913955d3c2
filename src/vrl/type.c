#include "vrl/type.h"

#include <stdio.h>

// Types share their parts, so a few lines of `x = [x, x]` would make one too large to walk. Past this many members
// in all, a container is taken to hold anything.
enum { MAX_WEIGHT = 20000 };

static const Contents anything = {.rest = {.kinds = K_ANY}};

Type type_json(void)
{
    static const Contents inside = {.rest = {.kinds = K_JSON | K_UNDEFINED}};
    return (Type){K_JSON, &inside, &inside};
}

const Contents *type_contents(Type type, Kinds container)
{
    const Contents *contents = container == K_ARRAY ? type.array : type.object;
    return contents ? contents : &anything;
}

// Items have no name, and fields have index 0.
static int compare_members(const void *a, const void *b)
{
    const Member *left = a, *right = b;
    if (left->index != right->index)
        return left->index < right->index ? -1 : 1;
    return str_compare(left->name, right->name);
}

static void add_weight(Contents *contents, Type inner)
{
    const Contents *array = type_contents(inner, K_ARRAY), *object = type_contents(inner, K_OBJECT);
    contents->weight += 1 + array->weight + object->weight;
    contents->depth = MAX(contents->depth, 1 + MAX(array->depth, object->depth));
}

// Takes over the members, which are in order.
static Type container_of_sorted(Arena *arena, Kinds container, const Member *members, size_t count, Type rest)
{
    Contents *contents = ARENA_NEW(arena, Contents);
    *contents = (Contents){members, count, rest.kinds == K_ANY ? type_of(K_ANY) : type_with(rest, K_UNDEFINED)};
    add_weight(contents, contents->rest);
    VEC_EACH (member, contents)
        add_weight(contents, member->type);
    if (contents->weight > MAX_WEIGHT || contents->depth > VALUE_MAX_DEPTH)
        return type_of(container);
    return type_only((Type){container, contents, contents}, container);
}

Type type_container(Arena *arena, Kinds container, const Member *members, size_t count, Type rest)
{
    Member *sorted = ARENA_ARRAY(arena, Member, count);
    bool in_order = true;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = members[i];
        if (container == K_OBJECT)
            sorted[i].index = 0;
        in_order = in_order && (i == 0 || compare_members(&sorted[i - 1], &sorted[i]) < 0);
    }
    if (!in_order)
        qsort(sorted, count, sizeof *sorted, compare_members);
    return container_of_sorted(arena, container, sorted, count, rest);
}

Type type_object(Arena *arena, const Member *fields, size_t count, Type rest)
{
    return type_container(arena, K_OBJECT, fields, count, rest);
}

Type type_array(Arena *arena, const Member *items, size_t count, Type rest)
{
    return type_container(arena, K_ARRAY, items, count, rest);
}

Type type_of_value(Arena *arena, Value value)
{
    if (!value_is_container(value))
        return type_of((Kinds)(1 << value.kind));
    bool is_array = value.kind == VALUE_ARRAY;
    size_t count = is_array ? value.len : value.object->count;
    Member *members = ARENA_ARRAY(arena, Member, count);
    for (size_t i = 0; i < count; i++) {
        members[i] = is_array ? (Member){.index = i} : (Member){.name = value.object->keys[i]};
        members[i].type = type_of_value(arena, is_array ? array_items(value)[i] : value.object->values[i]);
    }
    return container_of_sorted(arena, is_array ? K_ARRAY : K_OBJECT, members, count, type_of(K_NEVER));
}

static const Contents *clone_contents(Arena *arena, const Contents *contents)
{
    if (!contents)
        return NULL;
    Member *members = ARENA_ARRAY(arena, Member, contents->count);
    for (size_t i = 0; i < contents->count; i++) {
        const Member *member = &contents->items[i];
        members[i] = (Member){arena_copy(arena, member->name), type_clone(arena, member->type), member->index};
    }
    Contents *copy = ARENA_NEW(arena, Contents);
    *copy = (Contents){members, contents->count, type_clone(arena, contents->rest), contents->weight, contents->depth};
    return copy;
}

Type type_clone(Arena *arena, Type type)
{
    return (Type){type.kinds, clone_contents(arena, type.array), clone_contents(arena, type.object)};
}

static Type defined(Type type) { return type_only(type, K_ANY & ~K_UNDEFINED); }

Type contents_any(Arena *arena, const Contents *contents)
{
    Type any = defined(contents->rest);
    VEC_EACH (member, contents)
        any = type_union(arena, any, member->type);
    return any;
}

size_t contents_length(const Contents *items)
{
    for (size_t i = items->count; i-- > 0;)
        if (!type_is(items->items[i].type, K_UNDEFINED))
            return items->items[i].index + 1;
    return 0;
}

// For walking two lists of members together: negative if a's comes first, zero if they are the same one.
static int next_members(const Contents *a, size_t i, const Contents *b, size_t j)
{
    return i == a->count ? 1 : j == b->count ? -1 : compare_members(&a->items[i], &b->items[j]);
}

// With `overwrite`, what `b` has replaces what `a` has.
static Type combine(Arena *arena, Kinds container, const Contents *a, const Contents *b, bool overwrite)
{
    Member *members = ARENA_ARRAY(arena, Member, a->count + b->count);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a->count || j < b->count; count++) {
        int order = next_members(a, i, b, j);
        members[count] = order <= 0 ? a->items[i] : b->items[j];
        Type left = order <= 0 ? a->items[i++].type : a->rest;
        Type right = order >= 0 ? b->items[j++].type : b->rest;
        if (overwrite && order >= 0)
            members[count].type = right;
        else
            members[count].type = type_union(arena, left, overwrite ? defined(right) : right);
    }
    return container_of_sorted(arena, container, members, count, type_union(arena, a->rest, b->rest));
}

static Type union_of(Arena *arena, Kinds container, Type a, Type b)
{
    if (!type_may_be(a, container))
        return type_only(b, container);
    const Contents *left = type_contents(a, container), *right = type_contents(b, container);
    if (!type_may_be(b, container) || left == right)
        return type_only(a, container);
    if (left == &anything || right == &anything)
        return type_of(container);
    return combine(arena, container, left, right, false);
}

Type type_union(Arena *arena, Type a, Type b)
{
    return (Type){a.kinds | b.kinds, union_of(arena, K_ARRAY, a, b).array, union_of(arena, K_OBJECT, a, b).object};
}

Type type_merge(Arena *arena, Type a, Type b)
{
    if (!type_may_be(a, K_OBJECT) || !type_may_be(b, K_OBJECT))
        return type_union(arena, a, b);
    return combine(arena, K_OBJECT, type_contents(a, K_OBJECT), type_contents(b, K_OBJECT), true);
}

static bool contents_cover(const Contents *outer, const Contents *inner)
{
    if (outer == &anything)
        return true;
    for (size_t i = 0, j = 0; i < outer->count || j < inner->count;) {
        int order = next_members(outer, i, inner, j);
        Type wide = order <= 0 ? outer->items[i++].type : outer->rest;
        if (!type_covers(wide, order >= 0 ? inner->items[j++].type : inner->rest))
            return false;
    }
    return type_covers(outer->rest, inner->rest);
}

bool type_covers(Type outer, Type inner)
{
    return type_is(inner, outer.kinds) &&
           (!type_may_be(inner, K_ARRAY) ||
            contents_cover(type_contents(outer, K_ARRAY), type_contents(inner, K_ARRAY))) &&
           (!type_may_be(inner, K_OBJECT) ||
            contents_cover(type_contents(outer, K_OBJECT), type_contents(inner, K_OBJECT)));
}

KindsName kinds_name(Kinds kinds)
{
    static const ValueKind order[] = {VALUE_STRING, VALUE_INT,   VALUE_FLOAT,  VALUE_BOOL, VALUE_TIMESTAMP,
                                      VALUE_REGEX,  VALUE_ARRAY, VALUE_OBJECT, VALUE_NULL};
    kinds = type_read(type_of(kinds)).kinds;
    if (kinds == K_NEVER)
        return (KindsName){"never"};
    if ((kinds | K_UNDEFINED) == K_ANY)
        return (KindsName){"any"};
    KindsName name = {0};
    for (size_t i = 0, len = 0; i < COUNT(order); i++) {
        if (!(kinds & 1 << order[i]))
            continue;
        kinds &= (Kinds) ~(1 << order[i]);
        const char *joint = len == 0 ? "" : kinds ? ", " : " or ";
        len += (size_t)snprintf(name.text + len, sizeof name.text - len, "%s%s", joint, value_kind_name(order[i]));
    }
    return name;
}
