#include "cli/command.h"

#include "base/file.h"
#include "base/utf8.h"
#include "cli/table.h"
#include "clickhouse/client.h"
#include "clickhouse/embedded.h"
#include "config/options.h"

#include <unistd.h>

typedef struct {
    const char *format, *url, *sink;
    bool json;
} Query;

// The formats that have a line for each row and nothing else, which the server can make inside a result.
static const char *const row_formats[] = {
    "TabSeparated", "TSV", "TabSeparatedRaw", "TSVRaw", "TSKV", "CSV", "JSONEachRow", "JSONCompactEachRow",
};

static bool is_select(Str sql)
{
    return str_eq_nocase(str_take(sql, 6), STR("SELECT")) || str_eq_nocase(str_take(sql, 4), STR("WITH"));
}

static bool wrap_in_format(Arena *arena, Str *sql, const char *format, Error *err)
{
    size_t i = 0;
    while (i < COUNT(row_formats) && !str_eq_nocase(str_of(format), str_of(row_formats[i])))
        i++;
    if (i == COUNT(row_formats))
        return fail(err, ERR_CONFIG, "the format %s needs an http:// URL; TSV, CSV and JSONEachRow work with any",
                    quoted(str_of(format)).text);
    Str inner = str_ends_with(*sql, STR(";")) ? str_take(*sql, sql->len - 1) : *sql;
    *sql = str_of(arena_format(arena, "SELECT formatRow('%s', *) FROM (%.*s\n)", row_formats[i], STR_ARG(inner)));
    return true;
}

// The native protocol carries only blocks, and leaves formats to the client.
static bool print_native(Arena *arena, Client *client, Str sql, const char *format, Failure *failure)
{
    bool wrapped = format && is_select(sql);
    Rows rows;
    if ((wrapped && !wrap_in_format(arena, &sql, format, &failure->error)) ||
        !client_select(client, sql, (TextMap){0}, arena, &rows, failure))
        return false;
    if (format && !wrapped && rows.count > 0)
        return fail(&failure->error, ERR_CONFIG, "over the native protocol, only a SELECT can be given a format");
    Buf out = {.arena = arena};
    if (wrapped)
        for (size_t row = 0; row < rows.count; row++)
            buf_add(&out, as_str(*rows_at(&rows, row)));
    else if (rows.count > 0)
        table_print(&out, &rows);
    return fd_write(STDOUT_FILENO, buf_str(&out), &failure->error);
}

static bool ask(Arena *arena, const Endpoint *endpoint, Str sql, const char *format, Error *err)
{
    Client *client = client_new(endpoint, 0, NULL);
    Failure failure = {0};
    bool done = endpoint->transport == TRANSPORT_NATIVE
                    ? print_native(arena, client, sql, format, &failure)
                    : client_print(client, sql, (TextMap){0}, format ? format : "PrettyCompactMonoBlock", STDOUT_FILENO,
                                   &failure);
    client_free(client);
    if (done)
        return true;
    *err = failure.error;
    // A reader such as `head` has had enough, which needs no message.
    struct pollfd out = {STDOUT_FILENO};
    if (poll(&out, 1, 0) == 1 && (out.revents & POLLERR))
        return fail(err, ERR_FATAL, "%s", "");
    return fail_in(err, "%s", endpoint->shown);
}

static bool is_clickhouse_sink(const ConfigNode *sink)
{
    const ConfigNode *type = node_get(sink, "type");
    return type && type->kind == NODE_SCALAR && str_is(node_str(type), "clickhouse");
}

// The part of a sink's options that says how to connect.
static const ConfigNode *connection_of(Arena *arena, const ConfigNode *sink)
{
    ConfigNode *part = node_new(arena, NODE_MAP, sink->place);
    part->key = sink->key;
    part->key_place = sink->key_place;
    VEC_EACH (member, sink)
        for (const Option *option = server_options; option->name; option++)
            if (str_is(str_of((*member)->key), option->name) ||
                (option->alias && str_is(str_of((*member)->key), option->alias)))
                node_add(arena, part, *member);
    return part;
}

static bool choose_sink(Arena *arena, const Config *config, const char *id, const ConfigNode **chosen, Error *err)
{
    VEC_EACH (sink, config->sinks) {
        if (!is_clickhouse_sink(*sink) || (id && strcmp((*sink)->key, id) != 0))
            continue;
        if (*chosen && !(node_equal(connection_of(arena, *chosen), connection_of(arena, *sink)) &&
                         node_equal(node_get(*chosen, "database"), node_get(*sink, "database"))))
            return fail(err, ERR_CONFIG, "the sinks %s and %s differ in server or database; choose one with --sink",
                        (*chosen)->key, (*sink)->key);
        *chosen = *sink;
    }
    return *chosen || fail(err, ERR_CONFIG, "the config has no clickhouse sink%s%s", id ? " named " : "", id ? id : "");
}

static bool endpoint_of_sink(Arena *arena, const Config *config, const char *id, Endpoint *endpoint, Error *err)
{
    const ConfigNode *sink = NULL;
    if (!choose_sink(arena, config, id, &sink, err))
        return false;
    const char *owner = arena_format(arena, "sinks.%s", sink->key);
    ServerOptions server = {0};
    Report report = {.hidden = &config->variables};
    bool parsed =
        options_parse(arena, connection_of(arena, sink), owner, &(OptionTarget){server_options, &server}, 1, &report);
    command_print_report(&report, err);
    if (!parsed)
        return false;
    Endpoints endpoints;
    if (!server_options_endpoints(&server, &config->globals.proxy, arena, &endpoints, err))
        return fail_in(err, "%s.endpoint", owner);
    *endpoint = endpoint_copy(endpoints.items);
    const ConfigNode *database = node_get(sink, "database");
    if (database && database->kind == NODE_SCALAR && !strstr(database->text, "{{") && !strchr(database->text, '%'))
        endpoint->database = database->text;
    return true;
}

static bool read_statement(const Invocation *call, Str *sql, Error *err)
{
    Buf text = {.arena = call->arena};
    if (strcmp(call->arguments.items[0], "-") != 0)
        buf_add_text(&text, call->arguments.items[0]);
    else if (!fd_read(STDIN_FILENO, GIB, &text, err))
        return fail_in(err, "stdin");
    *sql = str_trim(utf8_skip_bom(buf_str(&text)));
    return sql->len > 0 || fail(err, ERR_CONFIG, "the statement is empty");
}

static bool query_with(const Query *query, const Invocation *call, const Config *config, Error *err)
{
    Str sql;
    Endpoint endpoint;
    bool from_sink = !query->url && (config_is_given(&call->config) || query->sink);
    if (!read_statement(call, &sql, err) ||
        !(from_sink ? endpoint_of_sink(call->arena, config, query->sink, &endpoint, err)
                    : endpoint_parse(call->arena, query->url ? query->url : "embedded", &endpoint, err)))
        return false;

    Embedded *embedded = NULL;
    if (endpoint.embedded) {
        if (!(embedded = embedded_start(config->globals.data_dir, config->globals.embedded.memory_bytes, err)))
            return false;
        const char *database = endpoint.database;
        endpoint = endpoint_copy(embedded_endpoint(embedded, TRANSPORT_HTTP));
        endpoint.database = database;
    }
    bool done = ask(call->arena, &endpoint, sql, query->json ? "JSONEachRow" : query->format, err);
    embedded_stop(embedded);
    return done;
}

static bool query_run(void *self, const Invocation *call, Error *err)
{
    Config *config = command_load_settings(call, err);
    if (!config)
        return false;
    bool done = query_with(self, call, config, err);
    config_free(config);
    return done;
}

static const Option options[] = {
    OPTION(Query, format, OPT_TEXT, NULL, "A ClickHouse format, such as CSV, instead of a table.",
           .placeholder = "FORMAT"),
    OPTION(Query, json, OPT_BOOL, NULL, "One JSON object a row: the same as --format JSONEachRow."),
    OPTION(Query, url, OPT_SECRET, NULL, "Ask the ClickHouse at this URL.", .placeholder = "URL"),
    OPTION(Query, sink, OPT_TEXT, NULL, "Whose server to ask, if the config has several clickhouse sinks.",
           .placeholder = "ID"),
    {0},
};

const Command query_command = {
    .name = "query",
    .help = "Ask the embedded ClickHouse, or the server of a config. `-` reads the SQL from stdin.",
    .arguments = "SQL",
    .min_arguments = 1,
    .max_arguments = 1,
    .takes_config = true,
    .size = sizeof(Query),
    .options = options,
    .run = query_run,
};
