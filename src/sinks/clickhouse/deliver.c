// Only an insert that is known to have written nothing may be split or regrouped; where that has to be done without
// knowing, its rows are counted as possibly doubled.
#include "sinks/clickhouse/sink.h"

#include "clickhouse/verdict.h"

#include <inttypes.h>

enum {
    SMALL_BLOCK_ROWS = 2000, // the server spends as much on a block as on some hundreds of rows
    MEMORY_RETRIES = 3,      // the shortage may be another query's doing
    MIN_MEMORY_SPLIT_ROWS = 256,
};

bool send_insert(Delivery *delivery, const Memo *memo)
{
    // The server converts and skips nothing, and makes one part of each partition however the blocks arrive: a token
    // stands for an insert only if it is cut up the same way each time.
    static const TextPair fixed[] = {
        {"input_format_native_allow_types_conversion", "0"},
        {"input_format_skip_unknown_fields", "0"},
        {"min_insert_block_size_rows", "1000000000"},
        {"min_insert_block_size_bytes", "0"},
        {"insert_deduplicate", "1"},
        {"deduplicate_blocks_in_dependent_materialized_views", "1"},
        {"async_insert", "0"},
    };
    Arena *arena = delivery->parcel->arena;
    VEC(TextPair) settings = {0};
    for (size_t i = 0; i < COUNT(fixed); i++)
        VEC_PUSH_IN(arena, &settings, fixed[i]);
    if (delivery->schema->is_distributed) // or it would answer before the shards have the rows
        VEC_PUSH_IN(arena, &settings, (TextPair){"insert_distributed_sync", "1"});
    if (memo->shard)
        VEC_PUSH_IN(arena, &settings, (TextPair){"insert_shard_id", arena_format(arena, "%" PRIu64, memo->shard)});
    VEC_EACH (setting, &delivery->ch->settings)
        VEC_PUSH_IN(arena, &settings, *setting);
    VEC_PUSH_IN(arena, &settings, (TextPair){"insert_deduplication_token", arena_text(arena, memo->token)});

    Headings columns = variant_columns(arena, delivery->load.variant);
    Str *names = ARENA_ARRAY(arena, Str, columns.count), *blocks = ARENA_ARRAY(arena, Str, delivery->load.blocks.count);
    for (size_t i = 0; i < columns.count; i++)
        names[i] = columns.items[i].name;
    for (size_t i = 0; i < delivery->load.blocks.count; i++)
        blocks[i] = delivery->load.blocks.items[i].bytes;
    Insert insert = {delivery->name.database,
                     delivery->name.table,
                     names,
                     columns.count,
                     {settings.items, settings.count},
                     blocks,
                     delivery->load.blocks.count};
    return client_insert(delivery->client, &insert, &delivery->failure);
}

static void put_back(Delivery *delivery, Str variant, Block block)
{
    Str destination =
        delivery->shard_destination.len ? delivery->shard_destination : delivery->parcel->lane.destination;
    parcel_put_back(delivery->parcel, (LaneName){destination, variant, .solo = true}, block);
}

// Puts each half back as a parcel of its own; a lone row is rejected with the server's words.
static bool split(Delivery *delivery)
{
    Arena *arena = delivery->parcel->arena;
    Load *load = &delivery->load;
    Error *err = &delivery->failure.error;
    size_t rows = load_rows(load);
    if (rows == 1)
        return reject_all(delivery, arena_format(arena, "the server refused the row: %s", err->text));

    Str plain;
    ChBlock whole;
    if (!load_merge_small(load, SIZE_MAX, arena, err) || !block_decompress(arena, load->blocks.items[0], &plain, err) ||
        ch_block_read(arena, plain, &whole, err) != CH_BLOCK_WHOLE)
        return false;
    AUTO(buf_free) Buf half = {0};
    for (size_t first = 0, count = rows / 2; first < rows; first += count, count = rows - first) {
        half.len = 0;
        ch_block_cut(&half, &whole, first, count);
        put_back(delivery, load->variant, block_compress(&(Buf){.arena = arena}, buf_str(&half), count));
    }
    return true;
}

static bool insert(Delivery *delivery)
{
    Parcel *parcel = delivery->parcel;
    const Schema *schema = delivery->schema;
    Memo memo;
    bool is_unconfirmed;
    if (!load_merge_small(&delivery->load, SMALL_BLOCK_ROWS, parcel->arena, &delivery->failure.error) ||
        !memo_prepare(delivery, &memo, &is_unconfirmed))
        return false;
    if (!is_unconfirmed)
        parcel_allow_overtakes(parcel, schema->remembered_inserts);
    int64_t started_ms = monotonic_ms();
    if (send_insert(delivery, &memo)) {
        insert_meters_observe(delivery->ch, parcel->rows, monotonic_ms() - started_ms);
        if (is_unconfirmed && !schema->deduplicates)
            count_doubled(delivery, "the table or a view's target does not deduplicate");
        return true;
    }

    delivery->failure.in_view &= schema->has_views || schema->is_distributed; // the message may quote a row
    Verdict verdict = verdict_of(&delivery->failure);
    bool same_table = str_eq(memo.fingerprint, schema->fingerprint);
    // Shards, and under a shortage of memory partitions, succeed or fail one by one.
    bool may_be_partial =
        (schema->is_distributed && !memo.shard) || (verdict == VERDICT_SHORT_MEMORY && schema->is_partitioned);
    if (verdict == VERDICT_BAD_ROW || verdict == VERDICT_TOO_SPREAD) {
        // A stale schema can look like a bad row. And on the same table, an earlier attempt failed just as this did.
        if (delivery->is_retry || parcel->lane.solo || delivery->failure.code != CODE_INCORRECT_DATA) {
            if (may_be_partial || (is_unconfirmed && !same_table))
                count_doubled(delivery, "it has to be split");
            return split(delivery);
        }
    } else if (verdict == VERDICT_SHORT_MEMORY && parcel->failures >= MEMORY_RETRIES &&
               load_rows(&delivery->load) >= 2 * (size_t)MIN_MEMORY_SPLIT_ROWS) {
        if (may_be_partial || is_unconfirmed)
            count_doubled(delivery, "it has to be split for want of memory");
        return split(delivery);
    }
    bool wrote_nothing = delivery->failure.reach == REACH_NONE || (verdict != VERDICT_UNCONFIRMED && !may_be_partial);
    if (wrote_nothing && !is_unconfirmed)
        parcel_save(parcel, STR(""), &(Error){0});
    return false;
}

static bool is_for_dealing(const Delivery *delivery)
{
    return delivery->ch->cluster && !delivery->shard_destination.len;
}

static bool send_load(Delivery *delivery)
{
    if (!is_for_dealing(delivery))
        return insert(delivery);
    if (delivery->parcel->memo.len > 0)
        count_doubled(delivery, "the shards have changed since");
    return deal_to_shards(delivery, &delivery->load);
}

static bool fits_schema(const Delivery *delivery)
{
    Headings columns = variant_columns(delivery->parcel->arena, delivery->load.variant);
    VEC_EACH (column, &columns)
        if (!schema_takes(delivery->schema, *column))
            return false;
    return !str_eq(delivery->load.variant, GENERIC_VARIANT);
}

static bool encode_again(Delivery *delivery)
{
    Loads loads = {0};
    if (!rewrite(delivery, &loads))
        return false;
    // What stays one insert needs no room in the spool, which may be full. It keeps its token too, if it has one, as
    // the server goes by that alone.
    if (loads.count == 1) {
        delivery->load = loads.items[0];
        return send_load(delivery);
    }
    if (delivery->parcel->memo.len > 0)
        count_doubled(delivery, "the table has changed since");
    VEC_EACH (load, &loads)
        put_back(delivery, load->variant, load->blocks.items[0]);
    return true;
}

static bool deliver(Delivery *delivery)
{
    Parcel *parcel = delivery->parcel;
    schema_release(&delivery->schema);
    if (!delivery->is_retry) {
        if (!delivery->shard_destination.len)
            catalog_check(delivery->ch, delivery->client);
        catalog_find(delivery->ch, parcel->lane.destination, &delivery->schema, &(bool){0});
    }
    if (!delivery->schema && !table_refetch(delivery) && delivery->failure.code != CODE_UNKNOWN_TABLE)
        return false;
    if (str_eq(parcel->lane.variant, ERASE_VARIANT))
        return deliver_erasure(delivery);
    if (str_eq(parcel->lane.variant, CUBE_VARIANT))
        return cube_deliver(delivery);
    if (delivery->schema && fits_schema(delivery))
        return send_load(delivery);
    if (!fit_table(delivery))
        return false;
    return !delivery->schema || encode_again(delivery); // no schema: there was nothing to make a table from
}

// Makes the delivery one for its table, by the shard's servers. Rows for a shard that is gone are dealt out again.
static bool aim_at_shard(Delivery *delivery)
{
    ClickHouse *ch = delivery->ch;
    Str destination = delivery->parcel->lane.destination, table = destination_table(destination);
    delivery->parcel->lane.destination = table;
    if (!ch->cluster || table.len == destination.len)
        return true;
    const Cluster *cluster = clusters_recall(ch->clusters, str_of(ch->cluster));
    if (!cluster || delivery->is_retry) {
        Lease lease = servers_lease(ch->servers, STR(""), CHECK_TIMEOUT_MS);
        cluster = clusters_get(ch->clusters, lease.client, str_of(ch->cluster), &delivery->failure);
        lease_end(&lease, delivery->failure.error.text[0] ? &delivery->failure : NULL);
    }
    Servers *replicas = cluster ? shard_servers(cluster, destination) : NULL;
    if (replicas) {
        delivery->servers = replicas;
        delivery->shard_destination = destination;
        catalog_find(ch, table, &delivery->schema, &(bool){0});
    }
    return cluster;
}

// A server that has certainly stored nothing is replaced at once by another that is well.
static bool deliver_anywhere(Delivery *delivery)
{
    Parcel *parcel = delivery->parcel;
    for (const char *refusal = NULL;; delivery->is_retry = true) {
        Lease lease = servers_lease(delivery->servers, memo_server(delivery), delivery->ch->request.timeout_ms);
        delivery->client = lease.client;
        delivery->server = lease.name;
        delivery->load = (Load){parcel->lane.variant, parcel->blocks};
        bool ok = deliver(delivery);
        lease_end(&lease, ok ? NULL : &delivery->failure);
        if (ok && refusal && catalog_first_mention(delivery->ch, parcel->lane.destination, str_of(refusal)))
            log_warn(delivery->ch->id, "%s. The other servers take its share", refusal);
        if (ok || parcel->memo.len > 0 || !servers_any_well(delivery->servers))
            return ok;
        if (delivery->failure.code != 0)
            refusal = arena_format(parcel->arena, "%s: %.*s: %s", lease.name, STR_ARG(parcel->lane.destination),
                                   delivery->failure.error.text);
        parcel_undo(parcel);
    }
}

static bool give_up(Delivery *delivery)
{
    Parcel *parcel = delivery->parcel;
    parcel_undo(parcel);
    if (parcel->memo.len > 0)
        count_doubled(delivery, "they are rejected now that retry_attempts has run out");
    return reject_load(delivery, &(Load){parcel->lane.variant, parcel->blocks},
                       arena_format(parcel->arena, "out of retry_attempts: %s", delivery->failure.error.text));
}

bool clickhouse_deliver(void *self, Parcel *parcel, Error *err)
{
    ClickHouse *ch = self;
    Str destination = parcel->lane.destination;
    Delivery delivery = {ch,
                         parcel,
                         .name = destination_name(parcel->arena, destination),
                         .servers = ch->servers,
                         .server = ch->endpoint->shown,
                         .is_retry = parcel->failures > 0};
    bool ok = aim_at_shard(&delivery) && deliver_anywhere(&delivery);
    if (!ok && parcel->failures >= ch->request.retry_attempts && !parcel->lane.barrier && !cancel_fired(ch->cancel))
        ok = give_up(&delivery);
    parcel->lane.destination = destination;
    schema_release(&delivery.schema);
    if (ok)
        return true;

    // Trouble with the server as a whole reads the same for every table, so that the log says it once.
    const Failure *failure = &delivery.failure;
    if ((failure->code == 0 && failure->error.kind != ERR_CONFIG) ||
        (failure->code != 0 && failure->reach == REACH_NONE && failure->code != CODE_UNKNOWN_TABLE))
        return fail(err, ERR_RETRY, "%s: %s", delivery.server, failure->error.text);
    return fail(err, ERR_RETRY, "%.*s: %s", STR_ARG(destination), failure->error.text);
}
