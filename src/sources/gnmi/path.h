// path.h: a gNMI path, from the wire or from text and back again.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

// An element, or else a key of the element before it.
typedef struct {
    Str name;
    Str value; // a null `ptr` for an element
} PathPart;

// It borrows from what it was read from, and can be read into again.
typedef struct {
    Str origin, target;
    VEC(PathPart) parts;
    size_t key_count;
} GnmiPath;

void gnmi_path_read(GnmiPath *path, Arena *arena, Str message, bool *malformed);
void gnmi_path_write(Buf *out, uint32_t field, const GnmiPath *path);

bool gnmi_path_parse(GnmiPath *path, Arena *arena, Str text, Error *err); // "origin:/a/b[key=value]/c"
void gnmi_path_print(Buf *out, const GnmiPath *path); // the same; with no origin, "a/b[key=value]/c"

// How gnmic names a value: the two paths without their keys, joined by a slash.
Str gnmi_path_name(Arena *arena, Str prefix_name, const GnmiPath *path);
Str gnmi_prefix_name(Arena *arena, const GnmiPath *prefix);
