// cube.h: what the `cube` commands share.
#pragma once

#include "cli/command.h"
#include "clickhouse/link.h"
#include "dialects/platon.h"
#include "sinks/clickhouse/advice.h"
#include "sources/prometheus_query/query.h"

// What these give wins over the config.
typedef struct {
    const char *url, *bearer_token_file, *ca_file, *crt_file, *key_file, *from_text, *until_text;
    TextList headers;
    bool insecure;
} PrometheusFlags;

extern const Option prometheus_flags[];

bool prometheus_flags_apply(const PrometheusFlags *flags, PromServer *server, Arena *arena, Error *err);
// Sets those that were given.
bool prometheus_flags_range(const PrometheusFlags *flags, int64_t *from, int64_t *until, Error *err);

typedef struct {
    PlatonChoices choices;
    TextList files;
} CubeFlags;

extern const Option cube_flags[];

ConfigInput cube_input(CubeFlags *flags, const Invocation *call);

typedef struct {
    ClickHouse *sink;
    PromQuery *query;
    bool is_direct; // no transform stands between them
} Cube;

typedef VEC(Cube) Cubes;

// In the config's arena. Fails if there are none.
bool cubes_find(const CubeFlags *flags, Graph *graph, Cubes *cubes, Error *err);

bool cube_connect(const Cube *cube, int64_t timeout_ms, Link *link, Error *err);

// The first and last time in the table, or NO_TIME if it is empty or missing.
bool cube_extent(const Cube *cube, Client *client, int64_t *first, int64_t *last, Error *err);

// Platon's commands are `generate cube` and `delete cube`, so that word may follow ours, and no other.
bool cube_check_noun(const Invocation *call, Error *err);
