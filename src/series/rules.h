// rules.h: storage-schemas.conf and storage-aggregation.conf, as carbon and Metrictank write them.
#pragma once

#include "series/series.h"

typedef struct {
    Regex *pattern;
    int64_t priority;
    Archives archives;
    Method method;
    float x_files_factor;
} Rule;

typedef VEC(Rule) Rules;

typedef enum { RULES_SCHEMAS, RULES_AGGREGATION } RulesKind;

// Errors are ERR_CONFIG, and name the file and the line. Free the rules even then.
bool rules_read(const char *path, RulesKind kind, Rules *rules, Error *err);
void rules_free(Rules *rules);

const Rule *rules_match(const Rules *rules, Str name); // NULL if none does

// "10s:6h,1m:7d", or "60:1440", where a bare number on the right counts points.
bool retentions_parse(Str text, Archives *archives, Error *err);
