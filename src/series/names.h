// names.h: the ways in which Graphite's stores spell a metric's name and tags. A namespace goes before the name, with a
// dot. Results are in the arena or borrow from the input.
#pragma once

#include "event/event.h"

Value metric_named(Arena *arena, Str name, const Field *tags, size_t tag_count);
Str metric_text(Value metric, const char *field); // empty unless it is a string
Str metric_full_name(Arena *arena, Value metric);

// Those of a metric's tags that have a value, by key. Of several values the last counts.
typedef struct {
    Str key, value;
} Tag;
typedef VEC(Tag) Tags;
Tags metric_tags(Arena *arena, Value metric);

// Carbon's: `name;a=1;b=2`. Parsing takes `name{a="1",b="2"}` too, and its errors are ERR_DATA.
Str carbon_name(Arena *arena, Value metric);
bool carbon_name_parse(Arena *arena, Str text, Value *metric, Error *err);

// graphite-clickhouse's Path: `name?a=1&b=2`, escaped as a URL is if it has tags.
Str url_name(Arena *arena, Value metric);
Value url_name_parse(Arena *arena, Str text);

// Where carbon keeps a metric's Whisper file, under the root. Errors are ERR_DATA.
bool whisper_path(Arena *arena, Value metric, Str *path, Error *err);
Str whisper_name_hash(Arena *arena, Str carbon_name); // in hexadecimal
