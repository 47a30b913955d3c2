// path.h: reading and writing inside a value, with copy on write.
//
// VRL and fan-out both promise that values are copied, yet copying is most of the cost of a naive engine. So reads
// share, and a write copies the containers on its way down, one level each, marking the references to the copies as
// `owned`. A later write that finds owned references all the way changes them in place.
//
// To keep a version of a value, as remap does in order to roll back, clear `owned` at its root: nothing more.
#pragma once

#include "base/error.h"
#include "event/object.h"

typedef struct {
    Key key;       // a field, if key.ptr is set
    int64_t index; // or else an item; negative counts from the end
} Segment;

typedef struct {
    const Segment *items;
    size_t count; // zero for the root itself
} Path;

// Writing further than this past an array's end is refused, as it would be padded with nulls.
enum { PATH_MAX_PADDING = 1 << 20 };

static inline Value *segment_find(Value container, Segment segment)
{
    if (LIKELY(segment.key.ptr))
        return container.kind == VALUE_OBJECT ? object_get(container.object, segment.key) : NULL;
    if (container.kind != VALUE_ARRAY)
        return NULL;
    uint64_t index = (uint64_t)segment.index + (segment.index < 0 ? container.len : 0);
    return index < container.len ? &array_items(container)[index] : NULL;
}

// NULL if absent. For looking only: a container that will be kept past a write must come from path_read().
static inline const Value *path_find(const Value *root, Path path)
{
    for (size_t i = 0; i < path.count && root; i++)
        root = segment_find(*root, path.items[i]);
    return root;
}

// Null if absent. The result is the caller's to keep, and later writes to the root will not show in it.
static inline Value path_read(Value *root, Path path)
{
    Value *found = (Value *)path_find(root, path);
    if (!found)
        return value_null();
    if (found->owned) // never set in a constant, which other threads are reading
        *found = value_shared(*found);
    return *found;
}

// Creates parents, replaces whatever is in the way, and pads arrays with null. False only past PATH_MAX_PADDING.
bool path_set(Arena *arena, Value *root, Path path, Value value);

// The same in two steps: the place to store a value, or NULL.
Value *path_claim(Arena *arena, Value *root, Path path);

// False if absent. Removing the root leaves an empty container of its kind, or null. With `compact`, parents that
// become empty go too. `removed` may be NULL.
bool path_remove(Arena *arena, Value *root, Path path, bool compact, Value *removed);

// A path as configs write it, with prepared keys: `.a.b[0]`, `a."b.c"`, or `%a` for the metadata.
typedef struct {
    Path path;
    bool in_metadata;
} EventPath;
bool path_parse(Arena *arena, Str text, EventPath *parsed, Error *err);

bool path_equal(Path a, Path b);
void path_print(Buf *out, Path path); // `.a."b.c"[0]`, or `.` for the root
