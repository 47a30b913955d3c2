#include "clickhouse/schema.h"

#include "base/number.h"
#include "clickhouse/shard_key.h"
#include "clickhouse/sql.h"

#define FINGERPRINT "hex(sipHash64(create_table_query, dependencies_table))"

// The server's default cap on the partitions of one insert, each of which takes a place in the window.
enum { MAX_PARTITIONS = 100, MAX_VIEW_DEPTH = 8 };
// The least that any server version keeps by default.
enum { REPLICATED_WINDOW = 100 };

static bool select_about(Client *client, const char *what, const char *table_column, TableName name, Arena *arena,
                         Rows *rows, Failure *failure)
{
    Buf sql = {.arena = arena};
    buf_format(&sql, "SELECT %s WHERE database = ", what);
    sql_literal(&sql, name.database);
    buf_format(&sql, " AND %s = ", table_column);
    sql_literal(&sql, name.table);
    if (!client_select(client, buf_str(&sql), (TextMap){0}, arena, rows, failure))
        return false;
    if (rows->count > 0)
        return true;
    *failure = (Failure){.code = CODE_UNKNOWN_TABLE, .reach = REACH_NONE};
    return fail(&failure->error, ERR_RETRY, "the table does not exist, or this user has no grant on it");
}

// A row of system.tables.
typedef struct {
    Str engine, engine_full, definition, uuid, fingerprint, server_zone;
    bool is_partitioned;
    Value view_databases, view_names;
} Facts;

static bool fetch_facts(Client *client, TableName name, Arena *arena, Facts *facts, Failure *failure)
{
    Rows rows;
    if (!select_about(client,
                      "engine, engine_full, create_table_query, toString(uuid), " FINGERPRINT ", timezone(), "
                      "partition_key, dependencies_database, dependencies_table FROM system.tables",
                      "name", name, arena, &rows, failure))
        return false;
    const Value *row = rows_at(&rows, 0);
    *facts = (Facts){as_str(row[0]), as_str(row[1]), as_str(row[2]), as_str(row[3]), as_str(row[4]),
                     as_str(row[5]), row[6].len > 0, row[7],         row[8]};
    return true;
}

// Moves *text to just after the word.
static bool skip_past(Str *text, Str word)
{
    const char *at = str_find(*text, word);
    if (at)
        *text = str_span(at + word.len, str_end(*text));
    return at != NULL;
}

bool table_name_parse(Arena *arena, Str *text, TableName *name)
{
    return sql_take_name(arena, text, &name->database) && str_consume(text, STR(".")) &&
           sql_take_name(arena, text, &name->table);
}

static bool take_count(Arena *arena, Str *text, uint64_t *count)
{
    Str digits;
    str_consume(text, STR("'"));
    return sql_take_name(arena, text, &digits) && number_parse_uint(digits, count);
}

static bool is_replicated(const Facts *facts)
{
    return str_starts_with(facts->engine, STR("Replicated")) || str_starts_with(facts->engine, STR("Shared"));
}

static uint64_t deduplication_window(Client *client, const Facts *facts, Arena *arena)
{
    const char *setting =
        is_replicated(facts) ? "replicated_deduplication_window" : "non_replicated_deduplication_window";
    uint64_t window = is_replicated(facts) ? REPLICATED_WINDOW : 0;
    Str text = facts->engine_full;
    Rows rows;
    // The server's own default takes a grant that a writer may lack.
    if (!skip_past(&text, str_of(arena_format(arena, " %s = ", setting)))) {
        Str sql =
            str_of(arena_format(arena, "SELECT value FROM system.merge_tree_settings WHERE name = '%s'", setting));
        bool found = client_select(client, sql, (TextMap){0}, arena, &rows, &(Failure){0}) && rows.count > 0;
        text = found ? as_str(rows.cells[0]) : STR("");
    }
    take_count(arena, &text, &window);
    return window;
}

static TableName view_target(Arena *arena, TableName view, const Facts *facts)
{
    Str text = facts->definition;
    TableName target;
    if (str_consume(&text, STR("CREATE MATERIALIZED VIEW ")) && table_name_parse(arena, &text, &target) &&
        str_consume(&text, STR(" TO ")) && table_name_parse(arena, &text, &target))
        return target;
    bool has_uuid = !str_is(facts->uuid, "00000000-0000-0000-0000-000000000000");
    return (TableName){view.database, str_of(arena_format(arena, ".inner%s.%.*s", has_uuid ? "_id" : "",
                                                          STR_ARG(has_uuid ? facts->uuid : view.table)))};
}

// Distributed('cluster', 'database', 'table'[, key[, 'policy']])
static bool read_distribution(Arena *arena, Str text, Distribution *spread, TableName *local)
{
    if (!str_consume(&text, STR("Distributed(")) || !ch_unquote(arena, &text, &spread->cluster) ||
        !str_consume(&text, STR(", ")) || !ch_unquote(arena, &text, &local->database) ||
        !str_consume(&text, STR(", ")) || !ch_unquote(arena, &text, &local->table))
        return false;
    spread->has_key = str_starts_with(text, STR(","));
    spread->is_random = shard_key_is_random(text);
    return true;
}

// Follows an insert into the table and on through its views. This server's own shard stands for the others.
static void survey(Client *client, Schema *schema, TableName name, const Facts *facts, size_t depth)
{
    Arena *arena = &schema->arena;
    TableName local;
    Facts local_facts;
    if (depth == 0 && read_distribution(arena, facts->engine_full, &schema->distribution, &local) &&
        fetch_facts(client, local, arena, &local_facts, &(Failure){0})) {
        survey(client, schema, local, &local_facts, 1);
    } else if (str_ends_with(facts->engine, STR("MergeTree"))) {
        uint64_t window = deduplication_window(client, facts, arena);
        if (window > 0) {
            uint64_t inserts = MAX(window / (facts->is_partitioned ? MAX_PARTITIONS : 1), 1);
            schema->remembered_inserts = MIN(schema->remembered_inserts, inserts - 1);
        } else if (!is_replicated(facts)) {
            Buf printed = {.arena = arena};
            sql_table(&printed, name.database, name.table);
            VEC_PUSH_IN(arena, &schema->forgetful, buf_str(&printed));
        }
        schema->deduplicates &= window > 0;
        schema->is_replicated &= is_replicated(facts);
    } else {
        schema->deduplicates &= str_is(facts->engine, "Null");
        schema->is_replicated &= str_is(facts->engine, "Null");
    }
    for (size_t i = 0; i < facts->view_names.len && depth < MAX_VIEW_DEPTH; i++) {
        TableName view = {as_str(array_items(facts->view_databases)[i]), as_str(array_items(facts->view_names)[i])};
        Facts found;
        Failure failure;
        // What cannot be seen cannot be vouched for.
        if (fetch_facts(client, view, arena, &found, &failure) &&
            fetch_facts(client, view = view_target(arena, view, &found), arena, &found, &failure))
            survey(client, schema, view, &found, depth + 1);
        else
            schema->deduplicates = schema->is_replicated = false;
    }
}

// Knows the usual form, "TTL toDateTime(column) + toIntervalDay(30)", with no condition or other action.
static void read_ttl(Schema *schema, Str text)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"Second", 1},    {"Minute", 60},         {"Hour", 3600},           {"Day", 86400},
                 {"Week", 604800}, {"Month", 31L * 86400}, {"Quarter", 92L * 86400}, {"Year", 366L * 86400}};
    Arena *arena = &schema->arena;
    Str column, unit;
    uint64_t count;
    if (!skip_past(&text, STR(" TTL ")) || !sql_take_name(arena, &text, &column))
        return;
    if (str_starts_with(column, STR("toDate")) && str_consume(&text, STR("(")) &&
        !(sql_take_name(arena, &text, &column) && str_consume(&text, STR(")"))))
        return;
    if (!str_consume(&text, STR(" + toInterval")) || !sql_take_name(arena, &text, &unit) ||
        !str_consume(&text, STR("(")) || !take_count(arena, &text, &count) || !str_consume(&text, STR(")")) ||
        count > UINT32_MAX || !(text.len == 0 || text.ptr[0] == ',' || str_starts_with(text, STR(" SETTINGS"))))
        return;
    for (size_t i = 0; i < COUNT(units); i++) {
        if (str_is(unit, units[i].name)) {
            schema->ttl_column = key_prepare(column);
            schema->ttl_seconds = (int64_t)count * units[i].seconds;
        }
    }
}

Schema *schema_fetch(Client *client, TableName name, Failure *failure)
{
    Schema *schema = NEW(Schema);
    *schema = (Schema){.remembered_inserts = SIZE_MAX, .deduplicates = true, .is_replicated = true, .holders = 1};
    Arena *arena = &schema->arena;
    // The fingerprint comes first: should the table change in between, it is then fetched again.
    Facts facts;
    Rows rows;
    if (!fetch_facts(client, name, arena, &facts, failure) ||
        !select_about(client, "name, type, default_kind, default_expression, comment FROM system.columns", "table",
                      name, arena, &rows, failure)) {
        schema_release(&schema);
        return NULL;
    }
    for (size_t i = 0; i < rows.count; i++) {
        const Value *row = rows_at(&rows, i);
        VEC_PUSH_IN(arena, &schema->columns,
                    (ChDescription){as_str(row[0]), as_str(row[1]), as_str(row[2]), as_str(row[3]), as_str(row[4])});
    }
    schema->table = ch_table_new(schema->columns.items, schema->columns.count, facts.server_zone);
    schema->definition = facts.definition;
    schema->fingerprint = facts.fingerprint;
    schema->is_distributed = str_is(facts.engine, "Distributed");
    schema->is_partitioned = facts.is_partitioned;
    schema->has_views = facts.view_names.len > 0;
    survey(client, schema, name, &facts, 0);
    read_ttl(schema, facts.engine_full);
    return schema;
}

Schema *schema_hold(Schema *schema)
{
    if (schema)
        schema->holders++;
    return schema;
}

void schema_release(Schema **schema)
{
    if (*schema && --(*schema)->holders == 0) {
        if ((*schema)->table)
            ch_table_free((*schema)->table);
        arena_free(&(*schema)->arena);
        free(*schema);
    }
    *schema = NULL;
}

bool schema_fingerprints(Client *client, const TableName *names, size_t count, Arena *arena, Rows *rows,
                         Failure *failure)
{
    // A longer list could pass the server's limit on a query's size; then the whole database is read.
    enum { MAX_LISTED = 1000 };
    Buf sql = {.arena = arena};
    buf_add_text(&sql, "SELECT database, name, " FINGERPRINT " FROM system.tables WHERE database IN (''");
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !str_eq(names[i].database, names[i - 1].database)) {
            buf_add_char(&sql, ',');
            sql_literal(&sql, names[i].database);
        }
    }
    for (size_t i = 0; i < count && count <= MAX_LISTED; i++) {
        buf_add_text(&sql, i == 0 ? ") AND name IN (" : ",");
        sql_literal(&sql, names[i].table);
    }
    buf_add_char(&sql, ')');
    return client_select(client, buf_str(&sql), (TextMap){0}, arena, rows, failure);
}

const ChDescription *schema_column(const Schema *schema, Str name)
{
    VEC_EACH (column, &schema->columns)
        if (str_eq(column->name, name))
            return column;
    return NULL;
}

bool schema_takes(const Schema *schema, ChHeading column)
{
    const ChDescription *live = schema_column(schema, column.name);
    return live && str_eq(live->type, column.type) && !str_is(live->default_kind, "MATERIALIZED") &&
           !str_is(live->default_kind, "ALIAS");
}
