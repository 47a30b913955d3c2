#include "sinks/clickhouse/sink.h"

#include "clickhouse/draft.h"
#include "clickhouse/otel_tables.h"
#include "clickhouse/sql.h"

static void draft_row(void *draft, const Row *row, __attribute__((unused)) Arena *arena)
{
    // An event whose remap failed is in the wrong shape to decide a table's.
    if (row->is_offered)
        ((Draft *)draft)->has_metrics = true;
    else if (!row->event.failure)
        draft_add_log(draft, row->event.body);
}

static Str create_statement(Arena *arena, Str destination, const char *definition)
{
    return str_of(arena_format(arena, "CREATE TABLE IF NOT EXISTS %.*s %s", STR_ARG(destination), definition));
}

static bool run_create(ClickHouse *ch, Client *client, Str destination, Str sql, Failure *failure)
{
    AUTO(arena_free) Arena arena = {0};
    Buf create_database = {.arena = &arena};
    buf_add_text(&create_database, "CREATE DATABASE IF NOT EXISTS ");
    sql_identifier(&create_database, destination_name(&arena, destination).database);
    if (!client_execute(client, sql, (TextMap){0}, failure) &&
        !(failure->code == CODE_UNKNOWN_DATABASE &&
          client_execute(client, buf_str(&create_database), (TextMap){0}, failure) &&
          client_execute(client, sql, (TextMap){0}, failure)))
        return fail_in(&failure->error, "creating the table");
    log_info(ch->id, "created the table %.*s", STR_ARG(destination));
    return true;
}

bool table_create(ClickHouse *ch, Client *client, Str destination, const char *definition, Failure *failure)
{
    AUTO(arena_free) Arena arena = {0};
    return run_create(ch, client, destination, create_statement(&arena, destination, definition), failure);
}

bool table_alter(Delivery *delivery, Str sql)
{
    if (!client_execute(delivery->client, sql, (TextMap){0}, &delivery->failure))
        return fail_in(&delivery->failure.error, "changing the table");
    log_info(delivery->ch->id, "%.*s", STR_ARG(sql));
    return table_refetch(delivery);
}

bool table_refetch(Delivery *delivery)
{
    schema_release(&delivery->schema);
    return (delivery->schema =
                catalog_fetch(delivery->ch, delivery->client, delivery->parcel->lane.destination, &delivery->failure));
}

typedef struct {
    const Delivery *delivery;
    Statements statements;
} OtelDraft;

static void draft_otel(void *context, const Row *row, __attribute__((unused)) Arena *arena)
{
    OtelDraft *draft = context;
    const Delivery *delivery = draft->delivery;
    if (draft->statements.count == 0 && row->event.body.kind == VALUE_OBJECT)
        draft->statements = otel_create_table(delivery->parcel->arena, delivery->name, row->event.body.object,
                                              delivery->ch->create_table_ttl_days);
}

bool fit_table(Delivery *delivery)
{
    ClickHouse *ch = delivery->ch;
    Str destination = delivery->parcel->lane.destination;
    Error *err = &delivery->failure.error;
    bool exists = delivery->schema, may_create = ch->create_table == SWITCH_ON;
    if (exists ? ch->add_columns != SWITCH_ON : !may_create && !catalog_first_mention(ch, destination, STR("\0create")))
        return exists;
    if (!exists && may_create && ch->create_table_as)
        return table_create(ch, delivery->client, destination, ch->create_table_as, &delivery->failure) &&
               table_refetch(delivery) && fit_table(delivery);

    OtelDraft otel = {delivery};
    if (!exists && !load_each_row(&delivery->load, draft_otel, &otel, err))
        return false;
    VEC_EACH (statement, &otel.statements) {
        if (!may_create)
            log_info(ch->id, "`create_table: true` would have run: %.*s", STR_ARG(*statement));
        else if (statement == otel.statements.items
                     ? !run_create(ch, delivery->client, destination, *statement, &delivery->failure)
                     : !client_execute(delivery->client, *statement, (TextMap){0}, &delivery->failure))
            return false;
    }
    if (otel.statements.count > 0)
        return may_create && table_refetch(delivery) && fit_table(delivery);

    AUTO(draft_free) Draft draft = {0};
    Buf sql = {.arena = delivery->parcel->arena};
    if (!load_each_row(&delivery->load, draft_row, &draft, err))
        return false;
    if (exists ? !draft_add_columns(&draft, delivery->name, delivery->schema, &sql)
               : !draft_create_table(&draft, delivery->name, ch->create_table_ttl_days, &sql))
        return exists ||
               (may_create && reject_all(delivery, "there is no table, and nothing in the event to make one from"));
    if (!exists && !may_create) {
        log_info(ch->id, "this table would fit the events; `create_table: true` would have made it: %s",
                 buf_text(&sql));
        return false;
    }
    if (exists)
        return table_alter(delivery, buf_str(&sql));
    return run_create(ch, delivery->client, destination, buf_str(&sql), &delivery->failure) && table_refetch(delivery);
}

typedef struct {
    Delivery *delivery;
    ChEncoder *encoder;
} Rewriter;

static void rewrite_row(void *context, const Row *row, Arena *arena)
{
    const Rewriter *rewriter = context;
    Delivery *delivery = rewriter->delivery;
    ClickHouse *ch = delivery->ch;
    ChFault fault;
    if (!row_encode(ch, delivery->parcel->lane.destination, delivery->schema, rewriter->encoder, row,
                    ch->skip_unknown_fields == SWITCH_OFF, arena, &fault))
        parcel_reject(delivery->parcel, &row->event, row_fault(arena, row, &fault));
}

bool rewrite(Delivery *delivery, Loads *loads)
{
    Arena *arena = delivery->parcel->arena;
    Rewriter rewriter = {delivery, ch_encoder_new(delivery->schema->table)};
    bool ok = load_each_row(&delivery->load, rewrite_row, &rewriter, &delivery->failure.error);
    report_unknown_fields(delivery->ch, delivery->parcel->lane.destination, rewriter.encoder);
    for (ChGroup group; ch_encoder_finish(rewriter.encoder, &group);) {
        Load load = {native_variant(arena, group.columns, group.column_count)};
        VEC_PUSH_IN(arena, &load.blocks, block_compress(&(Buf){.arena = arena}, group.bytes, group.rows));
        VEC_PUSH_IN(arena, loads, load);
    }
    ch_encoder_free(rewriter.encoder);
    return ok;
}

typedef struct {
    Parcel *parcel;
    const char *reason;
} Rejection;

static void reject_row(void *context, const Row *row, Arena *arena)
{
    const Rejection *rejection = context;
    const char *failure = row->event.failure;
    parcel_reject(rejection->parcel, &row->event,
                  (Fault){failure ? arena_format(arena, "%s; a remap had failed: %s", rejection->reason, failure)
                                  : rejection->reason});
}

bool reject_all(Delivery *delivery, const char *reason)
{
    return load_each_row(&delivery->load, reject_row, &(Rejection){delivery->parcel, reason}, &delivery->failure.error);
}
