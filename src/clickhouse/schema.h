// schema.h: what a live server says of a table: its columns, and all that bears on writing to it safely.
#pragma once

#include "base/vec.h"
#include "clickhouse/block.h"
#include "clickhouse/client.h"
#include "clickhouse/table.h"

typedef struct {
    Str database, table;
} TableName;

typedef VEC(ChHeading) Headings;

// What the tables that millrace creates are given, and what it advises for others.
#define SAFE_TABLE_SETTINGS \
    "non_replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1"

// What the definition of a Distributed table says.
typedef struct {
    Str cluster;
    bool has_key, is_random;
} Distribution;

// Never changes once fetched, so threads may share it.
typedef struct {
    ChTable *table;
    VEC(ChDescription) columns;
    Str definition;  // its CREATE statement
    Str fingerprint; // changes whenever the table's definition does

    // How many later inserts the table, and the targets of its views, can take and still know an earlier one's token.
    size_t remembered_inserts;
    VEC(Str) forgetful; // those of them that could deduplicate and do not, each as sql_table() prints it
    bool deduplicates;  // all of them do
    bool is_replicated, is_distributed, is_partitioned, has_views;
    Distribution distribution;

    // If the table deletes rows at a fixed age.
    Key ttl_column;
    int64_t ttl_seconds;

    Arena arena;
    _Atomic size_t holders;
} Schema;

enum { CODE_UNKNOWN_TABLE = 60, CODE_UNKNOWN_DATABASE = 81, CODE_INCORRECT_DATA = 117 };
enum { CODE_REQUIRED_PASSWORD = 194, CODE_AUTHENTICATION_FAILED = 516 };

// A table that does not exist, or that the user may not see, fails with CODE_UNKNOWN_TABLE.
Schema *schema_fetch(Client *client, TableName name, Failure *failure);
Schema *schema_hold(Schema *schema); // either takes NULL
void schema_release(Schema **schema);

// The rows are database, table and fingerprint, of at least those of the tables that exist.
bool schema_fingerprints(Client *client, const TableName *names, size_t count, Arena *arena, Rows *rows,
                         Failure *failure);

const ChDescription *schema_column(const Schema *schema, Str name); // NULL if absent
bool schema_takes(const Schema *schema, ChHeading column);          // an insert may list it, with that very type

// Reads `db`.`table` or db.table from the front of *text.
bool table_name_parse(Arena *arena, Str *text, TableName *name);
