// merge.h: makes one tree of those of several files. Private to this folder.
#pragma once

#include "base/map.h"
#include "config/report.h"

extern const char *const section_names[]; // the maps of components; ends with NULL
bool is_section(const char *name);

typedef struct {
    Arena *arena;
    Report *report;
    Map copies; // the nodes that it has made, and so may add to; for the owner to free
} Merger;

// Maps are merged at any level. At the top, `tests` and the sections are joined, or all the lists of another tool.
typedef enum { LEVEL_NATIVE_TOP, LEVEL_FOREIGN_TOP, LEVEL_INNER } Level;

// Both are maps. Reports a key to which they give different values.
void merger_add(Merger *merger, ConfigNode *into, const ConfigNode *from, Level level);

void sections_check_ids(const ConfigNode *root, Report *report);
