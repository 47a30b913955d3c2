// A block encoded for an outdated schema can be encoded again, but a field that had no column then is gone. So the
// schemas are compared with the server's, in one query for all of them, whenever they are about to be used and the last
// look was over a second ago. Senders look a little sooner than workers would, so that workers seldom wait for it.
#include "sinks/clickhouse/sink.h"

#include "clickhouse/sql.h"

enum { SENDER_CHECK_MS = 500, WORKER_CHECK_MS = 1500, MAX_MENTIONS = 1000 };

TableName destination_name(Arena *arena, Str destination)
{
    TableName name = {0};
    table_name_parse(arena, &destination, &name);
    return name;
}

void catalog_open(ClickHouse *ch)
{
    ch->catalog = (Catalog){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .checking = PTHREAD_MUTEX_INITIALIZER,
        .checked_ms = monotonic_ms(),
        .swept_ms = monotonic_ms(),
    };
}

void catalog_close(ClickHouse *ch)
{
    Catalog *catalog = &ch->catalog;
    MAP_EACH (entry, &catalog->schemas)
        schema_release(&(Schema *){entry->value});
    map_free(&catalog->schemas);
    map_free(&catalog->used);
    map_free(&catalog->mentioned);
}

typedef VEC(Str) Destinations;

// False if no check is due.
static bool list_known(Catalog *catalog, bool is_sender, Arena *arena, Destinations *known)
{
    LOCK(&catalog->lock);
    // During an outage the senders keep trying; workers have better things to do.
    if (monotonic_ms() - catalog->checked_ms < (is_sender ? SENDER_CHECK_MS : WORKER_CHECK_MS) ||
        (catalog->is_unreachable && !is_sender))
        return false;
    MAP_EACH (entry, &catalog->schemas)
        if (entry->value && known)
            VEC_PUSH_IN(arena, known, arena_copy(arena, entry->key));
    return true;
}

static void forget_changed(Catalog *catalog, const Destinations *known, const Rows *rows, Arena *arena)
{
    AUTO(map_free) Map fingerprints = {0};
    for (size_t i = 0; i < rows->count; i++) {
        Value *row = rows_at(rows, i);
        Buf destination = {.arena = arena};
        sql_table(&destination, as_str(row[0]), as_str(row[1]));
        map_set(&fingerprints, buf_str(&destination), &row[2]);
    }
    VEC_EACH (destination, known) {
        const Value *live = map_get(&fingerprints, *destination);
        const Schema *schema = map_get(&catalog->schemas, *destination);
        if (schema && !(live && str_eq(as_str(*live), schema->fingerprint)))
            schema_release(&(Schema *){map_remove(&catalog->schemas, *destination)});
    }
}

static bool ask(ClickHouse *ch, Client *client, const Destinations *known, Arena *arena, Rows *rows)
{
    TableName *names = ARENA_ARRAY(arena, TableName, known->count);
    for (size_t i = 0; i < known->count; i++)
        names[i] = destination_name(arena, known->items[i]);
    Lease lease = client ? (Lease){.client = client} : servers_lease(ch->servers, STR(""), CHECK_TIMEOUT_MS);
    Failure failure;
    bool ok = schema_fingerprints(lease.client, names, known->count, arena, rows, &failure);
    if (!client)
        lease_end(&lease, ok ? NULL : &failure);
    return ok;
}

void catalog_check(ClickHouse *ch, Client *client)
{
    Catalog *catalog = &ch->catalog;
    if (!list_known(catalog, client, NULL, NULL))
        return;
    // A sender may wait on a stalled server for a whole timeout, and must hold up no worker meanwhile.
    if (!client)
        pthread_mutex_lock(&catalog->checking);
    AUTO(arena_free) Arena arena = {0};
    Destinations known = {0};
    if (list_known(catalog, client, &arena, &known)) {
        Rows rows = {0};
        bool ok = known.count == 0 || ask(ch, client, &known, &arena, &rows);
        LOCK(&catalog->lock);
        catalog->is_unreachable = !ok;
        catalog->checked_ms = ok ? monotonic_ms() : catalog->checked_ms;
        if (ok)
            forget_changed(catalog, &known, &rows, &arena);
    }
    if (!client)
        pthread_mutex_unlock(&catalog->checking);
}

void catalog_expire(ClickHouse *ch)
{
    LOCK(&ch->catalog.lock);
    ch->catalog.checked_ms = 0;
}

// Names that hold a date never end, and must not add up to the limit of tables or to an ever longer check.
static void forget_unused(Catalog *catalog)
{
    Map kept = {0};
    MAP_EACH (entry, &catalog->schemas) {
        if (map_get(&catalog->used, entry->key))
            map_set(&kept, entry->key, entry->value);
        else
            schema_release(&(Schema *){entry->value});
    }
    map_free(&catalog->schemas);
    map_free(&catalog->used);
    catalog->schemas = kept;
    catalog->swept_ms = monotonic_ms();
}

bool catalog_find(ClickHouse *ch, Str destination, Schema **schema, bool *is_current)
{
    Catalog *catalog = &ch->catalog;
    LOCK(&catalog->lock);
    *is_current = !catalog->is_unreachable;
    if (monotonic_ms() - catalog->swept_ms >= SWEEP_MS)
        forget_unused(catalog);
    size_t before = catalog->schemas.count;
    *schema = schema_hold(map_claim(&catalog->schemas, destination)->value);
    if (before >= MAX_TABLES && catalog->schemas.count > before) {
        map_remove(&catalog->schemas, destination);
        return false;
    }
    map_set(&catalog->used, destination, catalog);
    return true;
}

bool catalog_first_mention(ClickHouse *ch, Str destination, Str subject)
{
    AUTO(buf_free) Buf key = {0};
    wire_put_str(&key, destination);
    buf_add(&key, subject);
    Catalog *catalog = &ch->catalog;
    LOCK(&catalog->lock);
    size_t before = catalog->mentioned.count;
    if (before < MAX_MENTIONS)
        map_claim(&catalog->mentioned, buf_str(&key));
    return catalog->mentioned.count > before;
}

void schema_advice(Buf *out, const Schema *schema)
{
    VEC_EACH (table, &schema->forgetful)
        buf_format(out, "%sALTER TABLE %.*s MODIFY SETTING " SAFE_TABLE_SETTINGS ";",
                   table == schema->forgetful.items
                       ? "an insert that is retried may be stored twice, until deduplication is turned on: "
                       : " ",
                   STR_ARG(*table));
}

Schema *catalog_fetch(ClickHouse *ch, Client *client, Str destination, Failure *failure)
{
    AUTO(arena_free) Arena arena = {0};
    Schema *schema = schema_fetch(client, destination_name(&arena, destination), failure);
    Buf advice = {.arena = &arena};
    if (schema)
        schema_advice(&advice, schema);
    if (advice.len > 0 && catalog_first_mention(ch, destination, buf_str(&advice)))
        log_warn(ch->id, "%s", buf_text(&advice));

    Catalog *catalog = &ch->catalog;
    LOCK(&catalog->lock);
    catalog->is_unreachable = !schema && failure->code != CODE_UNKNOWN_TABLE;
    if (!catalog->is_unreachable && (schema || map_get(&catalog->schemas, destination))) {
        MapEntry *entry = map_claim(&catalog->schemas, destination);
        schema_release(&(Schema *){entry->value});
        entry->value = schema_hold(schema);
    }
    return schema;
}
