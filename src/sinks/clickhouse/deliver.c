// A retry is the same insert. Before an insert is sent, its blocks and a random token are fixed on disk, so that the
// server can recognise a second coming, after a crash too. Only an insert that is known to have written nothing may be
// split or regrouped; where that has to be done without knowing, its rows are counted as possibly doubled.
#include "sinks/clickhouse/sink.h"

#include "clickhouse/verdict.h"

#include <inttypes.h>

enum {
    MEMO_VERSION = 1,
    SMALL_BLOCK_ROWS = 2000, // the server spends as much on a block as on some hundreds of rows
    MEMORY_RETRIES = 3,      // the shortage may be another query's doing
    MIN_MEMORY_SPLIT_ROWS = 256,
};

bool memo_read(Str bytes, Memo *memo)
{
    Wire in = {bytes};
    bool is_known = wire_u8(&in) == MEMO_VERSION;
    memo->token = wire_str(&in);
    memo->sent_ms = (int64_t)wire_u64(&in);
    memo->fingerprint = wire_str(&in);
    memo->plan = in.rest;
    return is_known && !in.failed;
}

static int64_t unix_ms(void)
{
    Timestamp now = timestamp_now();
    return now.seconds * 1000 + now.nanos / 1000000;
}

bool memo_start(Delivery *delivery, Memo *memo)
{
    uint64_t random[2];
    arc4random_buf(random, sizeof random);
    Buf bytes = {.arena = delivery->parcel->arena};
    wire_put_u8(&bytes, MEMO_VERSION);
    wire_put_str(&bytes, str_of(arena_format(bytes.arena, "millrace-%016" PRIx64 "%016" PRIx64, random[0], random[1])));
    wire_put_u64(&bytes, (uint64_t)unix_ms());
    wire_put_str(&bytes, delivery->schema->fingerprint);
    buf_add(&bytes, memo->plan);
    return memo_read(buf_str(&bytes), memo) && parcel_save(delivery->parcel, buf_str(&bytes), &delivery->failure.error);
}

static void count_doubled(Delivery *delivery, const char *why)
{
    Parcel *parcel = delivery->parcel;
    parcel_count_doubled(parcel, parcel->rows);
    log_warn(delivery->ch->id, "%zu rows for %.*s may now be stored twice: their insert was not confirmed, and %s",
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
    Rows rows;
    if (!client_select(delivery->client, STR("SELECT toInt64(uptime())"), (TextMap){0}, delivery->parcel->arena, &rows,
                       &delivery->failure))
        return false;
    int64_t since_ms = unix_ms() - memo->sent_ms;
    *crashed = rows.count == 0 || since_ms < 0 || rows.cells[0].integer * 1000 <= since_ms;
    return true;
}

// Finds the memo to send under, and whether an earlier attempt under it may have written something.
static bool prepare_memo(Delivery *delivery, Memo *memo, bool *is_unconfirmed)
{
    *is_unconfirmed = memo_read(delivery->parcel->memo, memo);
    bool crashed = false;
    if (*is_unconfirmed && !delivery->schema->is_replicated && !may_have_crashed(delivery, memo, &crashed))
        return false;
    if (crashed) {
        count_doubled(delivery, "the server has restarted since");
        *is_unconfirmed = false;
    }
    return *is_unconfirmed || memo_start(delivery, memo);
}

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
    parcel_put_back(delivery->parcel, (LaneName){delivery->parcel->lane.destination, variant, .solo = true}, block);
}

static size_t load_rows(const Load *load)
{
    size_t rows = 0;
    VEC_EACH (block, &load->blocks)
        rows += block->rows;
    return rows;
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
        !prepare_memo(delivery, &memo, &is_unconfirmed))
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
    bool may_be_partial = schema->is_distributed || (verdict == VERDICT_SHORT_MEMORY && schema->is_partitioned);
    if (verdict == VERDICT_BAD_ROW || verdict == VERDICT_TOO_SPREAD) {
        // A stale schema can look like a bad row. And on the same table, an earlier attempt failed just as this did.
        if (parcel->failures > 0 || parcel->lane.solo || delivery->failure.code != CODE_INCORRECT_DATA) {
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
        return insert(delivery);
    }
    if (delivery->parcel->memo.len > 0)
        count_doubled(delivery, "the table has changed since");
    VEC_EACH (load, &loads)
        put_back(delivery, load->variant, load->blocks.items[0]);
    return true;
}

static bool deliver(Delivery *delivery)
{
    ClickHouse *ch = delivery->ch;
    Parcel *parcel = delivery->parcel;
    if (parcel->failures == 0) {
        catalog_check(ch, delivery->client);
        catalog_find(ch, parcel->lane.destination, &delivery->schema, &(bool){0});
    }
    if (!delivery->schema)
        delivery->schema = catalog_fetch(ch, delivery->client, parcel->lane.destination, &delivery->failure);
    if (!delivery->schema && delivery->failure.code != CODE_UNKNOWN_TABLE)
        return false;
    if (str_eq(parcel->lane.variant, ERASE_VARIANT))
        return deliver_erasure(delivery);
    if (str_eq(parcel->lane.variant, CUBE_VARIANT))
        return cube_deliver(delivery);
    if (delivery->schema && fits_schema(delivery))
        return insert(delivery);
    if (!fit_table(delivery))
        return false;
    return !delivery->schema || encode_again(delivery); // no schema: there was nothing to make a table from
}

bool clickhouse_deliver(void *self, Parcel *parcel, Error *err)
{
    ClickHouse *ch = self;
    Client **client = parcel->sender;
    if (!*client)
        *client = client_new(ch->endpoint, ch->request.timeout_ms, ch->cancel);
    Str destination = parcel->lane.destination;
    Delivery delivery = {
        ch, parcel, *client, destination_name(parcel->arena, destination), {parcel->lane.variant, parcel->blocks}};
    bool ok = deliver(&delivery);
    schema_release(&delivery.schema);
    if (ok)
        return true;

    const Failure *failure = &delivery.failure;
    if (parcel->failures >= ch->request.retry_attempts && !parcel->lane.barrier && !cancel_fired(ch->cancel)) {
        parcel_undo(parcel);
        delivery.load = (Load){parcel->lane.variant, parcel->blocks};
        if (parcel->memo.len > 0)
            count_doubled(&delivery, "they are rejected now that retry_attempts has run out");
        return reject_all(&delivery, arena_format(parcel->arena, "out of retry_attempts: %s", failure->error.text));
    }
    // Trouble with the server as a whole reads the same for every table, so that the log says it once.
    if ((failure->code == 0 && failure->error.kind != ERR_CONFIG) ||
        (failure->code != 0 && failure->reach == REACH_NONE && failure->code != CODE_UNKNOWN_TABLE))
        return fail(err, ERR_RETRY, "%s: %s", ch->endpoint->shown, failure->error.text);
    return fail(err, ERR_RETRY, "%.*s: %s", STR_ARG(destination), failure->error.text);
}
