// shard_key.h: the sharding expressions that millrace can compute as ClickHouse does: an integer column, rand(), or
// one of the usual hash functions of columns.
#pragma once

#include "base/vec.h"
#include "clickhouse/schema.h"

typedef struct {
    const struct ShardHash *hash; // NULL for a bare column
    VEC(Str) columns;             // none for rand()
} ShardKey;

bool shard_key_parse(Arena *arena, Str text, ShardKey *key, Error *err);

// Whether the table's columns suit the key.
bool shard_key_check(const ShardKey *key, const Schema *schema, Error *err);

// The key of each row of a block for that table. Fails if the block leaves one of the columns to its DEFAULT.
uint64_t *shard_keys(const ShardKey *key, const Schema *schema, const ChBlock *block, Arena *arena, Error *err);

// Whether any expression, as a server prints it, can give one row different values.
bool shard_key_is_random(Str text);
