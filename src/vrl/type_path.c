// What reading, writing and deleting at a path do to a type.
#include "vrl/type.h"

// Past this index, the places of an array's items are not followed.
enum { MAX_KNOWN_INDEX = 1000 };

typedef VEC(Member) Members;

static Path path_rest(Path path) { return (Path){path.items + 1, path.count - 1}; }
static Kinds container_for(Segment segment) { return segment.key.ptr ? K_OBJECT : K_ARRAY; }
static bool is_one_kind(Type type) { return (type.kinds & (type.kinds - 1)) == 0; }
static size_t distance_from_end(Segment segment) { return -(uint64_t)segment.index; }

// The index, if there is one, is not negative.
static const Member *find_member(const Contents *contents, Segment segment)
{
    VEC_EACH (member, contents)
        if (segment.key.ptr ? str_eq(member->name, key_text(segment.key)) : member->index == (size_t)segment.index)
            return member;
    return NULL;
}

static Type member_type(const Contents *contents, Segment segment)
{
    const Member *member = find_member(contents, segment);
    return member ? member->type : contents->rest;
}

static Type item_from_end(Arena *arena, const Contents *items, size_t distance)
{
    size_t length = items->count ? items->items[items->count - 1].index + 1 : 0;
    bool reaches = distance <= length;
    if (!contents_is_open(items))
        return reaches ? member_type(items, (Segment){.index = (int64_t)(length - distance)}) : type_of(K_UNDEFINED);
    Type type = reaches ? type_only(items->rest, K_ANY & ~K_UNDEFINED) : items->rest;
    VEC_EACH (item, items)
        if (!reaches || item->index >= length - distance)
            type = type_union(arena, type, item->type);
    return type;
}

Type type_at(Arena *arena, Type root, Path path)
{
    for (size_t i = 0; i < path.count && root.kinds != K_NEVER; i++) {
        Segment segment = path.items[i];
        if (!type_may_be(root, container_for(segment)))
            return type_of(K_UNDEFINED);
        const Contents *contents = type_contents(root, container_for(segment));
        Type inner = segment.index < 0 ? item_from_end(arena, contents, distance_from_end(segment))
                                       : member_type(contents, segment);
        root = is_one_kind(root) ? inner : type_with(inner, K_UNDEFINED);
    }
    return root;
}

Type type_read(Type type)
{
    return type_may_be(type, K_UNDEFINED) ? type_with(type_only(type, K_ANY & ~K_UNDEFINED), K_NULL) : type;
}

static Type with_member(Arena *arena, const Contents *contents, Segment segment, Type type)
{
    const Member *old = find_member(contents, segment);
    AUTO(mem_free) Member *members = mem_alloc((contents->count + 1) * sizeof(Member));
    mem_copy(members, contents->items, contents->count * sizeof(Member));
    size_t at = old ? (size_t)(old - contents->items) : contents->count;
    members[at] = (Member){key_text(segment.key), type, (size_t)segment.index};
    return type_container(arena, container_for(segment), members, contents->count + !old, contents->rest);
}

// The known items, and one of type `gap` at each other index below `length`.
static Members fill_gaps(Arena *arena, const Contents *items, size_t length, Type gap)
{
    Members filled = {0};
    size_t next = 0;
    for (size_t index = 0; index < length; index++) {
        bool is_known = next < items->count && items->items[next].index == index;
        VEC_PUSH_IN(arena, &filled, is_known ? items->items[next++] : (Member){.type = gap, .index = index});
    }
    while (next < items->count)
        VEC_PUSH_IN(arena, &filled, items->items[next++]);
    return filled;
}

// The array's length is unknown, so the write may land on any item near the end, and padding may move the others up.
static Type set_from_open_end(Arena *arena, const Contents *items, Path path, Type value)
{
    size_t distance = distance_from_end(path.items[0]), length = contents_length(items);
    Members known = fill_gaps(arena, items, distance, items->rest);
    Type moved = distance > length ? contents_any(arena, items) : type_of(K_NEVER);
    VEC_EACH (item, &known) {
        bool may_be_padding = item->index > 0 && item->index + length < distance;
        Type type = type_with(type_union(arena, item->type, moved), may_be_padding ? K_NULL : 0);
        if (item->index < distance)
            type = type_only(type, K_ANY & ~K_UNDEFINED);
        if (item->index + distance >= length)
            type = type_union(arena, type, type_set(arena, type, path_rest(path), value));
        item->type = type;
    }
    Type rest = type_union(arena, items->rest, type_set(arena, items->rest, path_rest(path), value));
    return type_array(arena, known.items, known.count, rest);
}

static Type set_item(Arena *arena, const Contents *items, Path path, Type value)
{
    Segment segment = path.items[0];
    if (segment.index > MAX_KNOWN_INDEX || segment.index < -MAX_KNOWN_INDEX)
        return type_of(K_ARRAY);
    if (segment.index < 0 && contents_is_open(items))
        return set_from_open_end(arena, items, path, value);

    size_t length = (size_t)segment.index;
    if (segment.index < 0) {
        length = MAX(distance_from_end(segment), contents_length(items));
        segment.index += (int64_t)length;
    }
    Members known = fill_gaps(arena, items, length, type_read(items->rest));
    Contents padded = {known.items, known.count, items->rest};
    return with_member(arena, &padded, segment, type_set(arena, member_type(&padded, segment), path_rest(path), value));
}

Type type_set(Arena *arena, Type root, Path path, Type value)
{
    static const Contents nothing = {.rest = {.kinds = K_UNDEFINED}};
    if (value.kinds == K_NEVER)
        return root;
    if (path.count == 0)
        return type_read(value);
    Segment segment = path.items[0];
    Kinds container = container_for(segment);
    const Contents *contents = type_may_be(root, container) ? type_contents(root, container) : &nothing;
    if (container == K_ARRAY)
        return set_item(arena, contents, path, value);
    return with_member(arena, contents, segment,
                       type_set(arena, member_type(contents, segment), path_rest(path), value));
}

// Whether a value goes from its parent.
typedef enum { GOES_NEVER, GOES_MAYBE, GOES_ALWAYS } Goes;

static Goes remove_below(Arena *arena, Type *type, Path path, bool compact);

static Type without_member(Arena *arena, const Contents *contents, Segment segment)
{
    const Member *removed = find_member(contents, segment);
    Members kept = {0};
    VEC_EACH (member, contents) {
        if (member == removed)
            continue;
        VEC_PUSH_IN(arena, &kept, *member);
        if (!segment.key.ptr && member->index > (size_t)segment.index)
            kept.items[kept.count - 1].index--;
    }
    return type_container(arena, container_for(segment), kept.items, kept.count, contents->rest);
}

// *container is of one kind, and `segment` stands for the path's first.
static Goes remove_member(Arena *arena, Type *container, Segment segment, Path path, bool compact)
{
    const Contents *contents = type_contents(*container, container->kinds);
    Type inner = member_type(contents, segment);
    Goes goes = remove_below(arena, &inner, path_rest(path), compact);
    if (find_member(contents, segment))
        *container = with_member(arena, contents, segment, inner);
    if (goes == GOES_NEVER)
        return goes;

    Type without = without_member(arena, type_contents(*container, container->kinds), segment);
    *container = goes == GOES_ALWAYS ? without : type_union(arena, without, *container);
    contents = type_contents(*container, container->kinds);
    if (!compact || contents->count > 0)
        return GOES_NEVER;
    return contents_is_open(contents) ? GOES_MAYBE : GOES_ALWAYS;
}

static Goes remove_from_end(Arena *arena, Type *array, Path path, bool compact)
{
    const Contents *items = type_contents(*array, K_ARRAY);
    size_t distance = distance_from_end(path.items[0]), length = contents_length(items);
    size_t first = length - MIN(distance, length);
    if (!contents_is_open(items))
        return distance > length ? GOES_NEVER
                                 : remove_member(arena, array, (Segment){.index = (int64_t)first}, path, compact);
    Type original = *array;
    for (size_t index = first; index < length; index++) {
        Type outcome = original;
        remove_member(arena, &outcome, (Segment){.index = (int64_t)index}, path, compact);
        *array = type_union(arena, *array, outcome);
    }
    return length <= 1 ? GOES_MAYBE : GOES_NEVER;
}

static Goes remove_below(Arena *arena, Type *type, Path path, bool compact)
{
    if (path.count == 0)
        return type_is(*type, K_UNDEFINED) ? GOES_NEVER : type_may_be(*type, K_UNDEFINED) ? GOES_MAYBE : GOES_ALWAYS;
    Segment segment = path.items[0];
    Type container = type_only(*type, container_for(segment));
    if (container.kinds == K_NEVER)
        return GOES_NEVER;
    Goes goes = segment.index < 0 ? remove_from_end(arena, &container, path, compact)
                                  : remove_member(arena, &container, segment, path, compact);
    *type = type_union(arena, type_only(*type, K_ANY & ~container.kinds), container);
    return goes;
}

Type type_remove(Arena *arena, Type root, Path path, bool compact)
{
    if (path.count > 0) {
        remove_below(arena, &root, path, compact);
        return root;
    }
    Type empty = type_of(type_is(root, K_CONTAINER) ? K_NEVER : K_NULL);
    if (type_may_be(root, K_ARRAY))
        empty = type_union(arena, empty, type_array(arena, NULL, 0, type_of(K_NEVER)));
    if (type_may_be(root, K_OBJECT))
        empty = type_union(arena, empty, type_object(arena, NULL, 0, type_of(K_NEVER)));
    return empty;
}
