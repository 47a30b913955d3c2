#include "clickhouse/cluster.h"

#include "base/map.h"
#include "base/thread.h"
#include "clickhouse/sql.h"

enum { REFRESH_MS = 30000 };
enum { COLUMN_SHARD, COLUMN_WEIGHT, COLUMN_REPLICATES, COLUMN_HOST, COLUMN_PORT };

typedef struct {
    const Cluster *cluster;
    uint64_t rows_hash;
    int64_t asked_ms;
} Known;

struct Clusters {
    const Endpoint *model;
    const char *component;
    const Cancel *cancel;

    pthread_mutex_t lock;
    Arena arena; // outdated clusters stay in it, as a lease may be out
    Map known;
    VEC(Servers *) pools;
};

Clusters *clusters_new(const Endpoint *model, const char *component, const Cancel *cancel)
{
    Clusters *clusters = NEW(Clusters);
    *clusters = (Clusters){model, component, cancel, PTHREAD_MUTEX_INITIALIZER};
    return clusters;
}

void clusters_free(Clusters *clusters)
{
    if (!clusters)
        return;
    VEC_EACH (pool, &clusters->pools)
        servers_free(*pool);
    map_free(&clusters->known);
    arena_free(&clusters->arena);
    free(clusters);
}

static Servers *add_pool(Clusters *clusters)
{
    Servers *pool = servers_new(clusters->component, clusters->cancel);
    VEC_PUSH_IN(&clusters->arena, &clusters->pools, pool);
    return pool;
}

static const Endpoint *replica_endpoint(Clusters *clusters, const Value *row)
{
    Endpoint *endpoint = ARENA_NEW(&clusters->arena, Endpoint);
    *endpoint = endpoint_copy(clusters->model);
    endpoint->host = arena_text(&clusters->arena, as_str(row[COLUMN_HOST]));
    if (endpoint->transport == TRANSPORT_NATIVE)
        endpoint->port = (uint16_t)row[COLUMN_PORT].integer;
    Buf shown = {.arena = &clusters->arena};
    endpoint_print_origin(&shown, endpoint);
    endpoint->shown = buf_text(&shown);
    return endpoint;
}

static const Cluster *build(Clusters *clusters, const Rows *rows)
{
    Arena *arena = &clusters->arena;
    Cluster *cluster = ARENA_NEW(arena, Cluster);
    Shard *shard = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        const Value *row = rows_at(rows, i);
        if (!shard || shard->number != (uint64_t)row[COLUMN_SHARD].integer) {
            VEC_PUSH_IN(arena, &cluster->shards,
                        (Shard){(uint64_t)row[COLUMN_SHARD].integer, (uint64_t)row[COLUMN_WEIGHT].integer,
                                row[COLUMN_REPLICATES].integer, add_pool(clusters)});
            shard = &cluster->shards.items[cluster->shards.count - 1];
            cluster->total_weight += shard->weight;
        }
        const Endpoint *endpoint = replica_endpoint(clusters, row);
        Servers *alone = add_pool(clusters);
        servers_add(alone, endpoint, false);
        servers_add(shard->any, endpoint, false);
        VEC_PUSH_IN(arena, &shard->each, alone);
    }
    return cluster;
}

static bool select_rows(Client *client, Str name, Arena *arena, Rows *rows, Failure *failure)
{
    Buf sql = {.arena = arena};
    buf_add_text(&sql, "SELECT shard_num, shard_weight, internal_replication, host_name, port FROM system.clusters "
                       "WHERE cluster = ");
    bool is_macro = str_starts_with(name, STR("{")) && str_ends_with(name, STR("}"));
    buf_add_text(&sql, is_macro ? "getMacro(" : "(");
    sql_literal(&sql, is_macro ? str_span(name.ptr + 1, str_end(name) - 1) : name);
    buf_add_text(&sql, ") ORDER BY shard_num, replica_num");
    if (!client_select(client, buf_str(&sql), (TextMap){0}, arena, rows, failure))
        return fail_in(&failure->error, "reading system.clusters");
    for (size_t i = 0; i < rows->count; i++)
        if (rows_at(rows, i)[COLUMN_WEIGHT].integer > 0)
            return true;
    *failure = (Failure){.code = CODE_UNKNOWN_CLUSTER};
    return fail(&failure->error, ERR_RETRY, "system.clusters lists no shard of a cluster %s", quoted(name).text);
}

static Known recall(Clusters *clusters, Str name)
{
    LOCK(&clusters->lock);
    const Known *known = map_get(&clusters->known, name);
    return known ? *known : (Known){0};
}

const Cluster *clusters_recall(Clusters *clusters, Str name) { return recall(clusters, name).cluster; }

const Cluster *clusters_get(Clusters *clusters, Client *client, Str name, Failure *failure)
{
    Known last = recall(clusters, name);
    AUTO(arena_free) Arena arena = {0};
    Rows rows;
    if ((last.cluster && monotonic_ms() - last.asked_ms < REFRESH_MS) ||
        !select_rows(client, name, &arena, &rows, failure))
        return last.cluster;

    uint64_t hash = value_hash(array_of(&arena, rows.cells, rows.count * rows.width));
    LOCK(&clusters->lock);
    MapEntry *entry = map_claim(&clusters->known, name);
    Known *known = entry->value = entry->value ? entry->value : ARENA_NEW(&clusters->arena, Known);
    *known = (Known){known->cluster && known->rows_hash == hash ? known->cluster : build(clusters, &rows), hash,
                     monotonic_ms()};
    return known->cluster;
}

const Shard *cluster_place(const Cluster *cluster, uint64_t key)
{
    const Shard *shard = cluster->shards.items;
    for (uint64_t slot = key % cluster->total_weight; slot >= shard->weight; shard++)
        slot -= shard->weight;
    return shard;
}

const Shard *cluster_shard(const Cluster *cluster, uint64_t number)
{
    VEC_EACH (shard, &cluster->shards)
        if (shard->number == number)
            return shard;
    return NULL;
}
