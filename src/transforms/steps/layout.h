// layout.h: the date patterns of Java ("yyyy-MM-dd") and Go ("2006-01-02"), respelt for base/time_format.h.
#pragma once

#include "base/time_format.h"

typedef struct {
    bool is_for_printing;
    bool is_utc;           // in printing: an offset that may be written "Z" is
    const char *zone_name; // in parsing: the one name that the text may give for its zone
} LayoutUse;

typedef struct {
    const char *text;
    bool has_year, has_day, has_hour, has_minute, has_zone_name;
} Layout;

// A pattern with a "%" is taken as it is.
bool layout_translate(Arena *arena, Str pattern, LayoutUse use, Layout *layout, Error *err);
