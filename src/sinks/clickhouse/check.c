#include "sinks/clickhouse/advice.h"

#include "clickhouse/sql.h"

#include <unistd.h>

extern const SinkType clickhouse_sink;

ClickHouse *as_clickhouse(const Component *component)
{
    return component->type == &clickhouse_sink.component ? component->self : NULL;
}

bool visit_begin(const ClickHouse *ch, Arena *arena, Visit *visit, Error *err)
{
    const Globals *globals = ch->globals;
    *visit = (Visit){0};
    if (!ch->endpoint->embedded) {
        visit->endpoints = ch->endpoints;
    } else if (access(arena_format(arena, "%s/clickhouse/data", globals->data_dir), F_OK) == 0) {
        if (!(visit->embedded = embedded_start(globals->data_dir, globals->embedded.memory_bytes, err)))
            return false;
        VEC_PUSH_IN(arena, &visit->endpoints, endpoint_copy(embedded_endpoint(visit->embedded, TRANSPORT_NATIVE)));
    }
    return true;
}

void visit_end(Visit *visit) { embedded_stop(visit->embedded); }

typedef struct {
    const ClickHouse *ch;
    Place place;
    Report *report;
    Arena arena;

    const Endpoint *endpoint; // NULL without a server
    Client *client;
    Str checked_fingerprint; // servers mostly have the same table
} Check;

#define complain(c, severity, format, ...)                                           \
    report_##severity((c)->report, (c)->place, "sinks.%s: %s%s" format, (c)->ch->id, \
                      (c)->endpoint ? (c)->endpoint->shown : "", (c)->endpoint ? ": " : "", __VA_ARGS__)

static void check_grant(Check *c, const char *privilege, const char *columns)
{
    Str table = c->ch->only_destination;
    Str sql = str_of(arena_format(&c->arena, "CHECK GRANT %s%s ON %.*s", privilege, columns, STR_ARG(table)));
    Rows rows;
    // A server that is too old to know the statement gets the benefit of the doubt.
    if (!client_select(c->client, sql, (TextMap){0}, &c->arena, &rows, &(Failure){0}) || rows.count == 0 ||
        rows.cells[0].integer != 0)
        return;
    Buf user = {.arena = &c->arena};
    sql_identifier(&user, str_of(c->endpoint->auth.user ? c->endpoint->auth.user : "default"));
    complain(c, error, "the login lacks a grant that the sink needs; as an administrator, run: GRANT %s ON %.*s TO %s",
             privilege, STR_ARG(table), buf_text(&user));
}

// A grant may be for some columns only.
static const char *inserted_columns(Check *c, const Schema *schema)
{
    Buf list = {.arena = &c->arena};
    VEC_EACH (column, &schema->columns) {
        if (schema_takes(schema, (ChHeading){column->name, column->type})) {
            buf_add_text(&list, list.len ? ", " : "(");
            sql_identifier(&list, column->name);
        }
    }
    buf_add_text(&list, list.len ? ")" : "");
    return buf_text(&list);
}

static void check_grants(Check *c, const Schema *schema)
{
    const ClickHouse *ch = c->ch;
    check_grant(c, "INSERT", schema ? inserted_columns(c, schema) : "");
    if (!schema && (ch->create_table == SWITCH_ON || ch->cube))
        check_grant(c, "CREATE TABLE", "");
    if (ch->add_columns == SWITCH_ON || ch->cube)
        check_grant(c, "ALTER ADD COLUMN", "");
    if (ch->replace_by || ch->cube)
        check_grant(c, "ALTER DELETE", "");
}

static void check_table(Check *c, const Schema *schema)
{
    const ClickHouse *ch = c->ch;
    Error err;
    if ((ch->cube && !cube_check(ch, schema, &err)) || (ch->cluster && schema && !shards_check(ch, schema, &err)))
        complain(c, error, "%s", err.text);
    if (!schema)
        return;
    Buf advice = {.arena = &c->arena};
    schema_advice(&advice, schema);
    if (advice.len > 0)
        complain(c, warning, "%s", buf_text(&advice));
    if (!ch->cube && (!c->endpoint || !str_eq(schema->fingerprint, c->checked_fingerprint)))
        check_fit(ch, schema, c->place, c->report);
    c->checked_fingerprint = arena_copy(&c->arena, schema->fingerprint);
}

// The table that the sink would create from SQL of its own can be checked before it exists.
static void check_planned_table(Check *c)
{
    AUTO(definitions_release) Definitions planned = {0};
    Str sql = str_of(arena_format(&c->arena, "CREATE TABLE t %s", c->ch->create_table_as));
    const Schema *schema = ddl_read(&c->arena, sql, &planned, &(Error){0})
                               ? definitions_find(&planned, (TableName){STR(""), STR("t")})
                               : NULL;
    if (schema)
        check_fit(c->ch, schema, c->place, c->report);
}

static void report_missing_table(Check *c, TableName name, const Failure *failure)
{
    Buf sql = {.arena = &c->arena};
    buf_add_text(&sql, "SELECT name FROM system.tables WHERE database = ");
    sql_literal(&sql, name.database);
    Rows rows = {0};
    Suggestion suggestion = {.typed = name.table};
    if (client_select(c->client, buf_str(&sql), (TextMap){0}, &c->arena, &rows, &(Failure){0}))
        for (size_t i = 0; i < rows.count; i++)
            suggestion_offer(&suggestion, as_str(rows.cells[i]));
    complain(c, warning,
             "%.*s: %s%s\n    fix: create the table that `millrace schema` prints, or set `create_table: true`",
             STR_ARG(c->ch->only_destination), failure->error.text,
             suggestion_is_close(&suggestion) ? report_hint(&suggestion).text : "");
}

static void report_failure(Check *c, const Failure *failure)
{
    const char *fix = NULL;
    if (failure->code == CODE_REQUIRED_PASSWORD || failure->code == CODE_AUTHENTICATION_FAILED)
        fix = "correct the user and the password, in `auth` or the URL";
    else if (failure->code == CODE_UNKNOWN_DATABASE)
        fix = "create the database, or set `create_table: true`";
    else if (failure->code == 0 && failure->error.kind == ERR_RETRY)
        fix = "see that the server runs there; its usual ports are 8123 for http:// and 9000 for clickhouse://";
    complain(c, error, "%s%s%s", failure->error.text, fix ? "\n    fix: " : "", fix ? fix : "");
}

static void check_server(Check *c)
{
    const ClickHouse *ch = c->ch;
    Failure failure;
    Rows rows;
    bool ok = client_select(c->client, STR("SELECT toString(getSetting('readonly'))"), (TextMap){0}, &c->arena, &rows,
                            &failure);
    if (ok && rows.count > 0 && !str_is(as_str(rows.cells[0]), "0"))
        ok = fail(&failure.error, ERR_CONFIG, "the login is read-only; use one whose profile has `readonly = 0`");
    if (!ok || (ch->settings.count > 0 && !client_execute(c->client, STR("SELECT 1"), ch->settings, &failure))) {
        report_failure(c, &failure);
        return;
    }
    if (ch->only_destination.len == 0)
        return;
    TableName name = destination_name(&c->arena, ch->only_destination);
    AUTO(schema_release) Schema *schema = schema_fetch(c->client, name, &failure);
    if (!schema && failure.code != CODE_UNKNOWN_TABLE) {
        report_failure(c, &failure);
        return;
    }
    check_grants(c, schema);
    check_table(c, schema);
    if (!schema && ch->create_table != SWITCH_ON && !ch->cube)
        report_missing_table(c, name, &failure);
    else if (!schema && ch->create_table_as)
        check_planned_table(c);
}

void clickhouse_check(void *self, Place place, Report *report)
{
    Check c = {self, place, report};
    AUTO(visit_end) Visit visit = {0};
    Error err;
    if (c.ch->shared->healthcheck && c.ch->globals->healthchecks.enabled && !visit_begin(c.ch, &c.arena, &visit, &err))
        complain(&c, error, "%s", err.text);
    VEC_EACH (endpoint, &visit.endpoints) {
        c.endpoint = endpoint;
        c.client = client_new(endpoint, VISIT_TIMEOUT_MS, NULL);
        check_server(&c);
        client_free(c.client);
    }
    arena_free(&c.arena);
}

void clickhouse_check_against(const ClickHouse *ch, const Definitions *tables, Place place, Report *report)
{
    Check c = {ch, place, report};
    Str destination = ch->only_destination;
    const Schema *schema = destination.len ? definitions_find(tables, destination_name(&c.arena, destination)) : NULL;
    if (schema && !ch->cube)
        check_table(&c, schema);
    else if (!schema && ch->create_table_as)
        check_planned_table(&c);
    else if (!schema)
        complain(&c, warning, "its fields are not checked, as %s%.*s",
                 destination.len ? "--schema gives no columns for " : "its table is a template", STR_ARG(destination));
    arena_free(&c.arena);
}
