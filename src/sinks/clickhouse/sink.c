#include "sinks/clickhouse/advice.h"

#include "clickhouse/sql.h"
#include "config/options.h"
#include "pipeline/graph.h"

#include <inttypes.h>

// A shard that is silent ties up as many senders as may be in flight to it.
enum { CLUSTER_SENDERS = 12 };

static void add_setting(ClickHouse *ch, Arena *arena, const char *name, const char *value)
{
    TextMap *all = &ch->settings;
    all->items = arena_grow(arena, all->items, all->count * sizeof(TextPair), (all->count + 1) * sizeof(TextPair));
    all->items[all->count++] = (TextPair){name, value};
}

// Vector's own names for some of the server's settings.
static void prepare_settings(ClickHouse *ch, Arena *arena)
{
    static const char *const names[] = {
        "async_insert",
        "wait_for_async_insert",
        "wait_for_async_insert_timeout",
        "async_insert_deduplicate",
        "async_insert_max_data_size",
        "async_insert_max_query_number",
    };
    const AsyncInsert *async = &ch->query_settings.async_insert_settings;
    // Whatever the server's profile says, such inserts are waited for and deduplicated unless the config says not.
    const char *by_default = async->enabled ? "1" : NULL;
    const char *values[] = {async->enabled,
                            async->wait_for_processing ? async->wait_for_processing : by_default,
                            async->wait_for_processing_timeout,
                            async->deduplicate ? async->deduplicate : by_default,
                            async->max_data_size,
                            async->max_query_number};
    for (size_t i = 0; i < COUNT(names); i++)
        if (values[i])
            add_setting(ch, arena, names[i], values[i]);
    if (ch->insert_random_shard)
        add_setting(ch, arena, "insert_distributed_one_random_shard", "1");
    // Some server versions refuse to combine asynchronous inserts with deduplication in views.
    if (async->enabled && str_is(STR("true"), async->enabled))
        add_setting(ch, arena, "deduplicate_blocks_in_dependent_materialized_views", "0");
}

static bool prepare_server(ClickHouse *ch, Setup *setup)
{
    Error err;
    if (!server_options_endpoints(&ch->server, &setup->globals->proxy, setup->arena, &ch->endpoints, &err))
        return setup_fail(setup, ch->server.endpoints.count && !ch->server.endpoint ? "endpoints" : "endpoint", "%s",
                          err.text);
    if (ch->endpoints.count > 1 && (ch->cube || ch->replace_by))
        return setup_fail(setup, "endpoints", "replacing rows needs one `endpoint`, which sees all of them");
    const Endpoint *first = ch->endpoint = ch->endpoints.items;
    ch->address = arena_format(setup->arena, "%s as %s", first->shown, first->auth.user ? first->auth.user : "");
    if (ch->create_table_as && ch->create_table == SWITCH_UNSET)
        ch->create_table = SWITCH_ON;
    Switch *owned_by_us[] = {&ch->create_table, &ch->add_columns};
    for (size_t i = 0; i < COUNT(owned_by_us); i++)
        if (ch->endpoint->embedded && *owned_by_us[i] == SWITCH_UNSET)
            *owned_by_us[i] = SWITCH_ON;
    return true;
}

static bool prepare_cluster(ClickHouse *ch, Setup *setup)
{
    if (!ch->cluster != !ch->sharding_key)
        return setup_fail(setup, ch->cluster ? "cluster" : "sharding_key", "`cluster` and `sharding_key` go together");
    if ((ch->cluster || !ch->server.endpoint) && (ch->replace_by || ch->cube))
        return setup_fail(setup, ch->cube ? "cube" : "replace_by",
                          "this deletes rows, so it needs one `endpoint` and no `cluster`");
    if (ch->cluster && ch->endpoint->embedded)
        return setup_fail(setup, "cluster", "the embedded ClickHouse has no cluster");
    Error err;
    return !ch->cluster || shard_key_parse(setup->arena, str_of(ch->sharding_key), &ch->shard_key, &err) ||
           setup_fail(setup, "sharding_key", "%s", err.text);
}

static bool prepare_names(ClickHouse *ch, Setup *setup)
{
    const char *database = ch->database_text        ? ch->database_text
                           : ch->endpoint->database ? ch->endpoint->database
                                                    : "default";
    // A server answers nothing on a connection whose database it lacks, not even the statement that would create it.
    VEC_EACH (endpoint, &ch->endpoints)
        if (ch->create_table == SWITCH_ON || ch->cube)
            endpoint->database = NULL;
    if (!*database || !*ch->table_text)
        return setup_fail(setup, *database ? "table" : "database", "the name is empty");
    if (!template_prepare(&ch->database, database, !ch->unconfined, setup, "database") ||
        !template_prepare(&ch->table, ch->table_text, !ch->unconfined, setup, "table"))
        return false;
    Buf destination = {.arena = setup->arena};
    if (template_is_constant(&ch->database) && template_is_constant(&ch->table))
        sql_table(&destination, ch->database.text, ch->table.text);
    ch->only_destination = buf_str(&destination);
    return destination.len > 0 || !ch->replace_by ||
           setup_fail(setup, "replace_by", "this needs one table, and not a template");
}

static bool clickhouse_prepare(void *self, Setup *setup)
{
    ClickHouse *ch = self;
    ch->id = setup->id;
    ch->globals = setup->globals;
    ch->shared = setup->component->shared;
    ch->component = setup->component;
    prepare_settings(ch, setup->arena);
    return prepare_server(ch, setup) && prepare_cluster(ch, setup) && prepare_names(ch, setup) &&
           request_prepare(&ch->request, setup) && selection_prepare(&ch->encoding, setup) &&
           (!ch->cube || cube_prepare(ch, setup));
}

// A missing table is no ill health: it may be made later, or by us.
static bool look_at_server(ClickHouse *ch, Client *client, Failure *failure)
{
    if (ch->only_destination.len == 0)
        return client_execute(client, STR("SELECT 1"), (TextMap){0}, failure);
    AUTO(schema_release) Schema *schema = catalog_fetch(ch, client, ch->only_destination, failure);
    if (schema || failure->code != CODE_UNKNOWN_TABLE)
        return schema;
    // Views can then be put on it before the first row comes. If this fails, the first delivery says why.
    if (ch->create_table_as && ch->create_table == SWITCH_ON &&
        table_create(ch, client, ch->only_destination, ch->create_table_as, failure))
        schema_release(&(Schema *){catalog_fetch(ch, client, ch->only_destination, failure)});
    return true;
}

// The failure starts with the server's name.
static bool look_at_any(ClickHouse *ch, Failure *failure)
{
    for (;;) {
        Lease lease = servers_lease(ch->servers, STR(""), CHECK_TIMEOUT_MS);
        bool ok = look_at_server(ch, lease.client, failure);
        lease_end(&lease, ok ? NULL : failure);
        if (ok || !servers_any_well(ch->servers))
            return ok || fail_in(&failure->error, "%s", lease.name);
    }
}

static void clickhouse_stop(void *self)
{
    ClickHouse *ch = self;
    if (ch->unknown_fields > 0)
        log_warn(ch->id, "%" PRIu64 " fields had no column; `millrace validate` names them", ch->unknown_fields);
    if (ch->expired_rows > 0)
        log_warn(ch->id, "%" PRIu64 " rows were already past their table's TTL", ch->expired_rows);
    probe_remove(ch->meters.probe);
    catalog_close(ch);
    clusters_free(ch->clusters);
    servers_free(ch->servers);
    if (ch->embedded)
        embedded_stop(ch->embedded);
}

static bool clickhouse_start(void *self, Sink *sink, Pace *pace, Error *err)
{
    ClickHouse *ch = self;
    const Globals *globals = ch->globals;
    if (ch->endpoint->embedded) {
        if (!(ch->embedded = embedded_start(globals->data_dir, globals->embedded.memory_bytes, err)))
            return false;
        ch->endpoint = embedded_endpoint(ch->embedded, TRANSPORT_NATIVE);
    }
    ch->cancel = sink_cancel(sink);
    ch->servers = servers_new(ch->id, ch->cancel);
    for (size_t i = 0; i < ch->endpoints.count; i++)
        servers_add(ch->servers, i == 0 ? ch->endpoint : &ch->endpoints.items[i], !ch->server.endpoint);
    ch->clusters = clusters_new(ch->endpoint, ch->id, ch->cancel);
    catalog_open(ch);
    ch->meters = (InsertMeters){PTHREAD_MUTEX_INITIALIZER};
    ch->meters.probe = probe_add(insert_meters_read, ch);
    Failure failure;
    if (!look_at_any(ch, &failure) && ch->shared->healthcheck && globals->healthchecks.enabled) {
        if (globals->healthchecks.require_healthy) {
            error_set(err, ERR_CONFIG, "the health check failed: %s", failure.error.text);
            clickhouse_stop(ch);
            return false;
        }
        log_warn(
            ch->id,
            "the health check failed, so data may have to wait in the spool: %s. `millrace doctor` looks for the cause",
            failure.error.text);
    }
    AUTO(schema_release) Schema *schema = NULL;
    if (ch->cube && catalog_find(ch, ch->only_destination, &schema, &(bool){0}) && !cube_check(ch, schema, err)) {
        clickhouse_stop(ch);
        return false;
    }
    *pace = pace_of(&ch->batch, &ch->request);
    pace->senders = ch->cluster ? MAX(CLUSTER_SENDERS, 2 * pace->in_flight) : 0;
    return true;
}

static void clickhouse_refresh(void *self)
{
    ClickHouse *ch = self;
    catalog_expire(ch);
    look_at_any(ch, &(Failure){0});
}

static const char *clickhouse_address(const void *self) { return ((const ClickHouse *)self)->address; }

static const Option async_options[] = {
    OPTION(AsyncInsert, enabled, OPT_TEXT, NULL, "The setting `async_insert`, which is otherwise off."),
    OPTION(AsyncInsert, wait_for_processing, OPT_TEXT, NULL,
           "`wait_for_async_insert`. With false, a server that crashes loses rows that it has confirmed."),
    OPTION(AsyncInsert, wait_for_processing_timeout, OPT_TEXT, NULL, "`wait_for_async_insert_timeout`."),
    OPTION(AsyncInsert, deduplicate, OPT_TEXT, NULL, "`async_insert_deduplicate`."),
    OPTION(AsyncInsert, max_data_size, OPT_TEXT, NULL, "`async_insert_max_data_size`."),
    OPTION(AsyncInsert, max_query_number, OPT_TEXT, NULL, "`async_insert_max_query_number`."),
    {0},
};

static const Option query_options[] = {
    OPTION(QuerySettings, async_insert_settings, OPT_GROUP, NULL, "For asynchronous inserts.", .group = async_options),
    {0},
};

static const Option options[] = {
    OPTION_INLINE(ClickHouse, server, server_options),
    OPTION_NAMED("database", ClickHouse, database_text, OPT_TEXT, NULL,
                 "A template. By default the URL's, else `default`."),
    OPTION_NAMED("table", ClickHouse, table_text, OPT_TEXT, NULL, "A template: `logs_{{ app }}`.", .required = true),
    OPTION_UNCONFINED(ClickHouse, unconfined),
    OPTION(ClickHouse, format, OPT_CHOICE, "json_each_row",
           "With `json_as_object` or `json_as_string`, the whole event goes in the table's one ordinary column. Rows "
           "are always sent as Native blocks.",
           CHOICES("json_each_row", "json_as_object", "json_as_string", "arrow_stream")),
    OPTION(ClickHouse, skip_unknown_fields, OPT_SWITCH, NULL,
           "With false, a field that has no column makes a reject. Otherwise it is counted and named in the log."),
    OPTION(ClickHouse, create_table, OPT_SWITCH, NULL,
           "Create a missing table to fit the events. On by default for `embedded` alone."),
    OPTION(ClickHouse, create_table_ttl_days, OPT_COUNT, NULL,
           "How long a table so created keeps rows that have a `timestamp`; by default for ever.", .positive = true),
    OPTION(ClickHouse, create_table_as, OPT_TEXT, NULL,
           "Create a missing table by this SQL instead, which follows its name: `(t DateTime) ENGINE = MergeTree ORDER "
           "BY t`."),
    OPTION(ClickHouse, create_table_on_cluster, OPT_TEXT, NULL,
           "Create tables and add columns `ON CLUSTER` of this name."),
    OPTION(ClickHouse, create_table_replicated, OPT_BOOL, "false",
           "Create tables as ReplicatedMergeTree, with the server's default paths."),
    OPTION(ClickHouse, add_columns, OPT_SWITCH, NULL,
           "Add a column for each new field, up to 1,000 columns. On by default for `embedded` alone."),
    OPTION(ClickHouse, replace_by, OPT_SECTION, NULL,
           "With this, a source that reads a range of history again deletes the table's rows for it first.",
           .group = replace_options, .group_size = sizeof(ReplaceOptions)),
    OPTION(
        ClickHouse, cube, OPT_SECTION, NULL,
        "Store the series of one `prometheus_query` source as a [cube](../cubes.md), whose table millrace looks after.",
        .group = cube_options, .group_size = sizeof(CubeOptions)),
    OPTION(ClickHouse, cluster, OPT_TEXT, NULL,
           "Write straight to the shards of this [cluster](../clusters.md). `table` is then theirs."),
    OPTION(ClickHouse, sharding_key, OPT_TEXT, NULL,
           "With `cluster`: what places a row, such as `cityHash64(host)` or `rand()`."),
    OPTION(ClickHouse, settings, OPT_TEXT_MAP, NULL, "ClickHouse settings for each insert."),
    OPTION(ClickHouse, query_settings, OPT_GROUP, NULL, "Vector's names for some of those.", .group = query_options),
    OPTION(ClickHouse, insert_random_shard, OPT_BOOL, "false", "The setting `insert_distributed_one_random_shard`."),
    OPTION(ClickHouse, encoding, OPT_GROUP, NULL, "Which fields of a log to store.", .group = selection_options),
    OPTION_BATCH(ClickHouse, batch, "100000", "16MiB"),
    OPTION_REQUEST(ClickHouse, request),
    OPTION_IGNORED("compression", "blocks are always compressed with LZ4"),
    OPTION_IGNORED("date_time_best_effort", "millrace reads times itself, in all the usual forms"),
    OPTION_IGNORED("batch_encoding", "rows are always sent as Native blocks"),
    {0},
};

const SinkType clickhouse_sink = {
    .component =
        {
            .kind = COMPONENT_SINK,
            .name = "clickhouse",
            .help = "Insert logs and metrics into ClickHouse.",
            .size = sizeof(ClickHouse),
            .options = options,
            .takes = EVENT_ANY,
            .prepare = clickhouse_prepare,
        },
    .check = clickhouse_check,
    .start = clickhouse_start,
    .stop = clickhouse_stop,
    .address = clickhouse_address,
    .refresh = clickhouse_refresh,
    .encoder_size = sizeof(Encoder),
    .encode = clickhouse_encode,
    .finish = clickhouse_finish,
    .replace = clickhouse_replace,
    .encoder_release = clickhouse_encoder_release,
    .deliver = clickhouse_deliver,
};
