// A retry is the same insert. Before an insert is sent, its blocks, a random token and its server are fixed on disk, so
// that the server can recognise a second coming, after a crash too. This file knows when that token still counts.
#include "sinks/clickhouse/sink.h"

#include "clickhouse/sql.h"

#include <inttypes.h>

enum { MEMO_VERSION = 1, FAILOVER_MS = 10000, CODE_ACCESS_DENIED = 497 };
// The least that any server version remembers a replicated table's token for, by default.
enum { REPLICATED_MEMORY_MS = 3600 * 1000 };

bool memo_read(Str bytes, Memo *memo)
{
    Wire in = {bytes};
    bool is_known = wire_u8(&in) == MEMO_VERSION;
    memo->token = wire_str(&in);
    memo->sent_ms = (int64_t)wire_u64(&in);
    memo->fingerprint = wire_str(&in);
    memo->server = wire_str(&in);
    memo->rows = wire_varint(&in);
    memo->shard = wire_varint(&in);
    memo->plan = in.rest;
    return is_known && !in.failed;
}

static int64_t unix_ms(void)
{
    Timestamp now = timestamp_now();
    return now.seconds * 1000 + now.nanos / 1000000;
}

// A Distributed table that scatters rows at random would give each shard other rows at a retry, and the shard would
// drop them by their token. So such an insert goes whole to one shard.
static bool choose_shard(Delivery *delivery, uint64_t chance, uint64_t *number)
{
    const Distribution *spread = &delivery->schema->distribution;
    *number = 0;
    if (!delivery->schema->is_distributed || !(spread->has_key ? spread->is_random : delivery->ch->insert_random_shard))
        return true;
    const Cluster *cluster =
        clusters_get(delivery->ch->clusters, delivery->client, spread->cluster, &delivery->failure);
    if (cluster)
        *number = cluster_place(cluster, chance)->number;
    return cluster;
}

static bool memo_save(Delivery *delivery, Memo *memo)
{
    Buf bytes = {.arena = delivery->parcel->arena};
    wire_put_u8(&bytes, MEMO_VERSION);
    wire_put_str(&bytes, memo->token);
    wire_put_u64(&bytes, (uint64_t)unix_ms());
    wire_put_str(&bytes, delivery->schema->fingerprint);
    wire_put_str(&bytes, str_of(delivery->server));
    wire_put_varint(&bytes, load_rows(&delivery->load));
    wire_put_varint(&bytes, memo->shard);
    buf_add(&bytes, memo->plan);
    return memo_read(buf_str(&bytes), memo) && parcel_save(delivery->parcel, buf_str(&bytes), &delivery->failure.error);
}

bool memo_start(Delivery *delivery, Memo *memo)
{
    uint64_t random[2];
    arc4random_buf(random, sizeof random);
    memo->token =
        str_of(arena_format(delivery->parcel->arena, "millrace-%016" PRIx64 "%016" PRIx64, random[0], random[1]));
    return choose_shard(delivery, random[0], &memo->shard) && memo_save(delivery, memo);
}

void count_doubled(Delivery *delivery, const char *why)
{
    Parcel *parcel = delivery->parcel;
    parcel_count_doubled(parcel, parcel->rows);
    log_warn(delivery->ch->id,
             "%zu rows for %.*s may now be stored twice: their insert was not confirmed, and %s. Look for doubles from "
             "this time",
             parcel->rows, STR_ARG(parcel->lane.destination), why);
}

// A table that is not replicated logs a token just before it stores the part. If the server died in between, it would
// take a retry for a duplicate and drop the rows. When in doubt this says yes, since loss is the worse fault.
bool may_have_crashed(Delivery *delivery, const Memo *memo, bool *crashed)
{
    if (delivery->ch->embedded) {
        *crashed = embedded_last_crash_ms(delivery->ch->embedded) >= memo->sent_ms;
        return true;
    }
    Buf sql = {.arena = delivery->parcel->arena};
    buf_add_text(&sql, "SELECT materialize(toInt64(uptime())) AS seconds");
    if (delivery->schema->is_distributed) {
        buf_add_text(&sql, " FROM clusterAllReplicas(");
        sql_literal(&sql, delivery->schema->distribution.cluster);
        buf_add_text(&sql, ", system.one) ORDER BY seconds");
    }
    Rows rows;
    bool asked = client_select(delivery->client, buf_str(&sql), (TextMap){0}, sql.arena, &rows, &delivery->failure);
    int64_t since_ms = unix_ms() - memo->sent_ms;
    *crashed = !asked || rows.count == 0 || since_ms < 0 || rows.cells[0].integer * 1000 <= since_ms;
    return asked || delivery->failure.code == CODE_ACCESS_DENIED;
}

Str memo_server(const Delivery *delivery)
{
    Memo memo;
    if (!memo_read(delivery->parcel->memo, &memo))
        return STR("");
    if (delivery->shard_destination.len > 0 && delivery->schema && delivery->schema->is_replicated)
        return STR("");
    // Only silence is a reason to leave: a server that answers with an error may well hold the rows.
    bool may_leave = servers_is_silent(delivery->servers, memo.server) && servers_any_well(delivery->servers) &&
                     unix_ms() - memo.sent_ms >= FAILOVER_MS;
    return may_leave ? STR("") : memo.server;
}

// Why the token that may have been used says nothing of these rows on this server; NULL if it does.
static const char *find_doubt(const Delivery *delivery, const Memo *memo, bool crashed)
{
    if (memo->rows < load_rows(&delivery->load)) // fewer, after rot or a narrowed column, can keep the token
        return "the table has changed since";
    // A lone `endpoint` that has been edited is most likely the same server under another name.
    bool may_differ =
        delivery->shard_destination.len ? !delivery->schema->is_replicated : !delivery->ch->server.endpoint;
    if (may_differ && !str_is(memo->server, delivery->server))
        return "they go to another server";
    if (delivery->schema->is_replicated && unix_ms() - memo->sent_ms > REPLICATED_MEMORY_MS)
        return "the table may have forgotten it by now";
    return crashed ? "the server has restarted since" : NULL;
}

bool memo_prepare(Delivery *delivery, Memo *memo, bool *is_unconfirmed)
{
    *is_unconfirmed = memo_read(delivery->parcel->memo, memo);
    if (!*is_unconfirmed)
        return memo_start(delivery, memo);
    bool is_replicated = delivery->schema->is_replicated, crashed = false;
    if (!is_replicated && !may_have_crashed(delivery, memo, &crashed))
        return false;
    const char *doubt = find_doubt(delivery, memo, crashed);
    if (!doubt)
        return true;
    count_doubled(delivery, doubt);
    // The other server may be a replica of the first, and then the token still spares the rows.
    *is_unconfirmed = is_replicated && memo->rows >= load_rows(&delivery->load);
    return *is_unconfirmed ? memo_save(delivery, memo) : memo_start(delivery, memo);
}
