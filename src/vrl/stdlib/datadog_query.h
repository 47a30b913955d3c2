// datadog_query.h: Datadog's search syntax, read into a tree of tests.
#pragma once

#include "base/vec.h"
#include "vrl/function.h"

typedef struct {
    Value value; // a number, a string, or null if there is no bound
    Str text;
    bool is_inclusive;
} QueryBound;

typedef struct Query {
    enum { QUERY_ALL, QUERY_ANY, QUERY_EXISTS, QUERY_EQUALS, QUERY_PREFIX, QUERY_WILDCARD, QUERY_RANGE } test;
    bool is_negated;
    VEC(struct Query *) parts; // of QUERY_ALL and QUERY_ANY

    Str field, text; // as written, without escapes
    QueryBound low, high;

    // For the matcher to fill in.
    enum { FIELD_FREE_TEXT, FIELD_ATTRIBUTE, FIELD_RESERVED, FIELD_TAG_LIST, FIELD_TAG } field_kind;
    Path path;
    const Regex *regex;
} Query;

#define QUERY_DEFAULT_FIELD "_default_"

Query *datadog_query_parse(Arena *arena, Str text, Error *err); // NULL if it is wrong
