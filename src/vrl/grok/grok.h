// grok.h: regexes that are put together from named patterns: `%{IP:client} %{WORD:method}`. Threads may share a Grok.
//
// There are two dialects. Logstash's finds its pattern anywhere in a text, and gives strings. Datadog's rules match a
// whole text, and can convert what they capture and place it at a path: `%{integer:http.status} %{data::json}`.
#pragma once

#include "vrl/regex.h"

typedef struct Grok Grok;

// Both return NULL if the pattern is wrong. `aliases` maps more names to rules, as strings; it may be NULL.
Grok *grok_new(Str pattern, Error *err);
Grok *grok_new_rule(Str rule, const Object *aliases, Error *err);
// As Elasticsearch has it: `definitions` adds names, and a field that comes again is the same field.
Grok *grok_new_defining(Str pattern, const Object *definitions, Error *err);
void grok_free(Grok *grok); // accepts NULL

// The text must be valid UTF-8, and the object borrows from it and from the Grok.
RegexResult grok_match(const Grok *grok, Arena *arena, Str text, Value *object, Error *err);
