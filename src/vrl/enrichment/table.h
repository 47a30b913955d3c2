// table.h: tables that VRL looks rows up in.
// Indexes are added while programs compile. After that a table never changes, so threads may share it, and rows
// borrow from it.
#pragma once

#include "base/error.h"
#include "base/option.h"
#include "event/object.h"

// What one call in a program asks of a table.
typedef struct {
    const Str *columns;   // the keys of its condition, in order
    const bool *is_range; // for each: the condition is known to be a range of dates
    size_t count;
    bool ignores_case;
} TableQuery;

typedef struct {
    const Value *wanted; // for each column of the query
    Value wildcard;      // or null
    size_t most_rows;
} TableSearch;

typedef struct Table Table;
struct Table {
    const void *(*plan)(Table *table, const TableQuery *query, Error *err); // NULL if it cannot be answered
    bool (*find)(const void *plan, const TableSearch *search, Arena *arena, Value *rows, Error *err); // appends
    void (*release)(Table *table);
    bool selects_paths; // its rows nest, so `select` names paths
};

typedef struct {
    const char *name;
    Table *table; // NULL if it failed to load, which has been reported
} NamedTable;

typedef struct Tables {
    NamedTable *items;
    size_t count;
} Tables;

typedef struct {
    const char *path;
    char delimiter;
    bool has_header; // or else the columns are "0", "1"...
    TextMap schema;  // from a column to a type
    const Zone *zone;
} CsvTableOptions;

// Each reads its whole file, so later changes to the file do not reach the table. NULL on failure.
Table *csv_table_load(const CsvTableOptions *options, Error *err);
Table *mmdb_table_load(const char *path, Error *err);                      // gives records as they are
Table *geoip_table_load(const char *path, const char *locale, Error *err); // the usual fields, flat; borrows `locale`
