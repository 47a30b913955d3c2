#include "sinks/clickhouse/sink.h"

#include "clickhouse/draft.h"
#include "clickhouse/otel_tables.h"
#include "clickhouse/sql.h"

void draft_row(void *draft, const Row *row, __attribute__((unused)) Arena *arena)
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

// Fits one of our own statements, which starts with keywords and a quoted name, to a cluster.
static Str for_cluster(const ClickHouse *ch, Str sql, Arena *arena)
{
    Str rest = str_span(memchr(sql.ptr, '`', sql.len), str_end(sql)), name;
    while (sql_take_name(arena, &rest, &name) && str_consume(&rest, STR(".")))
        continue;
    Buf out = {.arena = arena};
    buf_add(&out, str_span(sql.ptr, rest.ptr));
    if (ch->create_table_on_cluster) {
        buf_add_text(&out, " ON CLUSTER ");
        sql_literal(&out, str_of(ch->create_table_on_cluster));
    }
    // A column's name may hold anything, so it is the last of these that counts.
    const Str clause = STR(") ENGINE = ");
    const char *engine = NULL;
    for (const char *at = rest.ptr; (at = str_find(str_span(at, str_end(rest)), clause));)
        engine = at += clause.len;
    if (engine && ch->create_table_replicated && !ch->create_table_as && str_starts_with(sql, STR("CREATE TABLE")) &&
        !str_starts_with(str_span(engine, str_end(rest)), STR("Replicated"))) {
        buf_format(&out, "%.*sReplicated", STR_ARG(str_span(rest.ptr, engine)));
        rest = str_span(engine, str_end(rest));
    }
    buf_add(&out, rest);
    return buf_str(&out);
}

static bool execute(const ClickHouse *ch, Client *client, Str sql, Failure *failure)
{
    AUTO(arena_free) Arena arena = {0};
    return client_execute(client, for_cluster(ch, sql, &arena), (TextMap){0}, failure);
}

static bool run_create(ClickHouse *ch, Client *client, Str destination, Str sql, Failure *failure)
{
    AUTO(arena_free) Arena arena = {0};
    Buf create_database = {.arena = &arena};
    buf_add_text(&create_database, "CREATE DATABASE IF NOT EXISTS ");
    sql_identifier(&create_database, destination_name(&arena, destination).database);
    if (!execute(ch, client, sql, failure) &&
        !(failure->code == CODE_UNKNOWN_DATABASE && execute(ch, client, buf_str(&create_database), failure) &&
          execute(ch, client, sql, failure)))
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
    if (!execute(delivery->ch, delivery->client, sql, &delivery->failure))
        return fail_in(&delivery->failure.error, "changing the table");
    log_info(delivery->ch->id, "%.*s", STR_ARG(sql));
    return table_refetch(delivery);
}

bool table_refetch(Delivery *delivery)
{
    schema_release(&delivery->schema);
    // What one shard says is not for the workers, who encode for all.
    delivery->schema =
        delivery->shard_destination.len
            ? schema_fetch(delivery->client, delivery->name, &delivery->failure)
            : catalog_fetch(delivery->ch, delivery->client, delivery->parcel->lane.destination, &delivery->failure);
    return delivery->schema;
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

// Gives a shard the table that the endpoint has, since one made to fit the shard's own rows could differ.
static bool copy_table(Delivery *delivery)
{
    Str destination = delivery->parcel->lane.destination;
    AUTO(schema_release) Schema *model = NULL;
    if (!delivery->shard_destination.len || !catalog_find(delivery->ch, destination, &model, &(bool){0}) || !model)
        return false;
    Str rest = str_skip(model->definition, strlen("CREATE TABLE "));
    return table_name_parse(delivery->parcel->arena, &rest, &(TableName){0}) &&
           table_create(delivery->ch, delivery->client, destination, arena_text(delivery->parcel->arena, rest),
                        &delivery->failure);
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

    if (!exists && may_create && copy_table(delivery))
        return table_refetch(delivery) && fit_table(delivery);

    OtelDraft otel = {delivery};
    if (!exists && !load_each_row(&delivery->load, draft_otel, &otel, err))
        return false;
    VEC_EACH (statement, &otel.statements) {
        if (!may_create)
            log_info(ch->id, "`create_table: true` would have run: %.*s",
                     STR_ARG(for_cluster(ch, *statement, delivery->parcel->arena)));
        else if (statement == otel.statements.items
                     ? !run_create(ch, delivery->client, destination, *statement, &delivery->failure)
                     : !execute(ch, delivery->client, *statement, &delivery->failure))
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
        log_info(ch->id, "this table would fit the events; `create_table: true` would have made it: %.*s",
                 STR_ARG(for_cluster(ch, buf_str(&sql), sql.arena)));
        return false;
    }
    if (exists)
        return table_alter(delivery, buf_str(&sql));
    return run_create(ch, delivery->client, destination, buf_str(&sql), &delivery->failure) && table_refetch(delivery);
}
