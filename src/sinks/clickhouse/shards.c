// Writing straight to a cluster's shards takes two steps. A table's parcel is first dealt out, in one commit, to a lane
// for each shard. Those are then delivered as if they were tables of their own, so that one holds up no other.
#include "sinks/clickhouse/sink.h"

#include "base/number.h"

#include <inttypes.h>

// What follows the table's name in such a lane's destination. These words are on users' disks.
#define SHARD_WORDS " on shard "
#define REPLICA_WORDS ", replica "

Str destination_table(Str destination)
{
    AUTO(arena_free) Arena arena = {0};
    Str rest = destination;
    table_name_parse(&arena, &rest, &(TableName){0});
    return str_take(destination, destination.len - rest.len);
}

Servers *shard_servers(const Cluster *cluster, Str destination)
{
    Str rest = str_skip(destination, destination_table(destination).len + strlen(SHARD_WORDS));
    const char *comma = str_find(rest, STR(REPLICA_WORDS));
    uint64_t number = 0, replica = 0;
    number_parse_uint(comma ? str_span(rest.ptr, comma) : rest, &number);
    if (comma)
        number_parse_uint(str_span(comma + strlen(REPLICA_WORDS), str_end(rest)), &replica);
    const Shard *shard = cluster_shard(cluster, number);
    if (!shard || replica > shard->each.count)
        return NULL;
    return replica ? shard->each.items[replica - 1] : shard->any;
}

static void hand_to(Delivery *delivery, const Shard *shard, Str variant, Block block)
{
    Parcel *parcel = delivery->parcel;
    bool to_each = shard->each.count > 1 && !shard->replicates_itself && !delivery->schema->is_replicated;
    for (size_t replica = 1; replica <= (to_each ? shard->each.count : 1); replica++) {
        Buf destination = {.arena = parcel->arena};
        buf_format(&destination, "%.*s" SHARD_WORDS "%" PRIu64, STR_ARG(parcel->lane.destination), shard->number);
        if (to_each)
            buf_format(&destination, REPLICA_WORDS "%zu", replica);
        parcel_put_back(parcel, (LaneName){buf_str(&destination), variant}, block);
    }
}

static bool deal_block(Delivery *delivery, const Cluster *cluster, Str variant, Block block)
{
    const ShardKey *key = &delivery->ch->shard_key;
    if (key->columns.count == 0) {
        hand_to(delivery, cluster_place(cluster, arc4random()), variant, block);
        return true;
    }
    AUTO(arena_free) Arena arena = {0};
    Error *err = &delivery->failure.error;
    Str plain;
    ChBlock whole;
    if (!block_decompress(&arena, block, &plain, err) || ch_block_read(&arena, plain, &whole, err) != CH_BLOCK_WHOLE)
        return false;
    const uint64_t *keys = shard_keys(key, delivery->schema, &whole, &arena, err);
    if (!keys)
        return reject_load(delivery, &(Load){variant, {&block, 1}}, arena_text(&arena, str_of(err->text)));

    typedef VEC(uint32_t) Picks;
    Picks *picks = ARENA_ARRAY(&arena, Picks, cluster->shards.count);
    for (uint32_t row = 0; row < whole.rows; row++) {
        Picks *its = &picks[cluster_place(cluster, keys[row]) - cluster->shards.items];
        VEC_PUSH_IN(&arena, its, row);
    }
    Buf part = {.arena = &arena}, frames = {.arena = &arena};
    for (size_t i = 0; i < cluster->shards.count; i++, part.len = 0) {
        if (picks[i].count == 0)
            continue;
        ch_block_pick(&part, &whole, picks[i].items, picks[i].count);
        hand_to(delivery, &cluster->shards.items[i], variant, block_compress(&frames, buf_str(&part), picks[i].count));
    }
    return true;
}

bool deal_to_shards(Delivery *delivery, const Load *load)
{
    ClickHouse *ch = delivery->ch;
    const Cluster *cluster = clusters_get(ch->clusters, delivery->client, str_of(ch->cluster), &delivery->failure);
    if (!cluster || !shards_check(ch, delivery->schema, &delivery->failure.error))
        return false;
    VEC_EACH (block, &load->blocks)
        if (!deal_block(delivery, cluster, load->variant, *block))
            return false;
    return true;
}

bool shards_check(const ClickHouse *ch, const Schema *schema, Error *err)
{
    if (schema->is_distributed)
        return fail(err, ERR_CONFIG, "with `cluster`, name the shards' own table, and not the Distributed one");
    return shard_key_check(&ch->shard_key, schema, err);
}
