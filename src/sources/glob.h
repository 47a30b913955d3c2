// glob.h: patterns with `*`, `?`, `[...]`, and `**` for any number of folders. A leading dot is nothing special.
#pragma once

#include "base/error.h"
#include "base/option.h"

// Here `*` matches a slash too, as it does in Vector's filters.
bool glob_matches(const char *pattern, const char *text);
bool glob_matches_any(TextList patterns, const char *text);

typedef struct {
    void *context;
    void (*found)(void *context, const char *path); // it may be a folder, or not exist
    void (*failed)(void *context, const Error *err);
} GlobVisitor;

// Visits the paths that match, in no useful order. Here `*` stays within one name.
void glob_expand(const char *pattern, GlobVisitor visitor);
