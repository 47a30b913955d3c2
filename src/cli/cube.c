#include "cli/cube.h"

const Option prometheus_flags[] = {
    OPTION_NAMED("prometheus", PrometheusFlags, url, OPT_SECRET, NULL,
                 "The server, with `user:password@` for a basic login. By default http://localhost:9090.",
                 .letter = 'p', .placeholder = "URL", .variable = "PROMETHEUS_URL"),
    OPTION(PrometheusFlags, bearer_token_file, OPT_TEXT, NULL, "Log in with the token in this file.",
           .placeholder = "FILE"),
    OPTION_NAMED("header", PrometheusFlags, headers, OPT_TEXTS, NULL, "Send this with each request. May be repeated.",
                 .letter = 'H', .placeholder = "'NAME: VALUE'"),
    OPTION(PrometheusFlags, ca_file, OPT_TEXT, NULL, "Trust these authorities instead of the system's.",
           .placeholder = "FILE"),
    OPTION(PrometheusFlags, crt_file, OPT_TEXT, NULL, "Present this certificate.", .placeholder = "FILE",
           .alias = "cert_file"),
    OPTION(PrometheusFlags, key_file, OPT_TEXT, NULL, "Its key.", .placeholder = "FILE"),
    OPTION(PrometheusFlags, insecure, OPT_BOOL, NULL, "Do not check Prometheus's certificate."),
    OPTION_NAMED("from", PrometheusFlags, from_text, OPT_TEXT, NULL, "The start of the range, in RFC 3339.",
                 .placeholder = "TIME"),
    OPTION_NAMED("until", PrometheusFlags, until_text, OPT_TEXT, NULL, "Its end, which is included.",
                 .placeholder = "TIME"),
    {0},
};

const Option cube_flags[] = {
    OPTION_NAMED("to", CubeFlags, choices.to, OPT_SECRET, NULL,
                 "The ClickHouse that has the cubes: a URL, or `embedded`.", .placeholder = "URL"),
    OPTION_NAMED("name", CubeFlags, choices.names, OPT_TEXTS, NULL, "Only this cube of the file. May be repeated.",
                 .letter = 'n', .placeholder = "CUBE"),
    OPTION_NAMED("cubes", CubeFlags, files, OPT_TEXTS, NULL, "Platon's name for --config-yaml.", .placeholder = "FILE"),
    {0},
};

static void override(const char **option, const char *flag) { *option = flag ? flag : *option; }

bool prometheus_flags_apply(const PrometheusFlags *flags, PromServer *server, Arena *arena, Error *err)
{
    override(&server->endpoint, flags->url);
    override(&server->bearer_token_file, flags->bearer_token_file);
    override(&server->tls.ca_file, flags->ca_file);
    override(&server->tls.crt_file, flags->crt_file);
    override(&server->tls.key_file, flags->key_file);
    if (flags->insecure)
        server->tls.verify_certificate = SWITCH_OFF;
    TextMap headers = {ARENA_ARRAY(arena, TextPair, flags->headers.count + server->headers.count)};
    VEC_EACH (header, &flags->headers) {
        Str value = str_of(*header), name;
        if (!strchr(*header, ':') || !str_next(&value, ':', &name))
            return fail(err, ERR_CONFIG, "--header: expected 'NAME: VALUE'");
        headers.items[headers.count++] =
            (TextPair){arena_text(arena, str_trim(name)), arena_text(arena, str_trim(value))};
    }
    VEC_EACH (header, &server->headers) {
        bool is_overridden = false;
        for (size_t i = 0; i < flags->headers.count; i++)
            is_overridden |= str_eq_nocase(str_of(headers.items[i].name), str_of(header->name));
        if (!is_overridden)
            headers.items[headers.count++] = *header;
    }
    server->headers = headers;
    return prom_check(server, arena, err);
}

bool prometheus_flags_range(const PrometheusFlags *flags, int64_t *from, int64_t *until, Error *err)
{
    if (flags->from_text && !prom_parse_time(flags->from_text, true, from, err))
        return fail_in(err, "--from");
    if (flags->until_text && !prom_parse_time(flags->until_text, false, until, err))
        return fail_in(err, "--until");
    return *from == NO_TIME || *from <= *until || fail(err, ERR_CONFIG, "--from is later than --until");
}

ConfigInput cube_input(CubeFlags *flags, const Invocation *call)
{
    ConfigInput input = call->config;
    input.yaml_files = flags->files.count > 0 ? flags->files : input.yaml_files;
    input.context = &flags->choices;
    return input;
}

bool cubes_find(const CubeFlags *flags, Graph *graph, Cubes *cubes, Error *err)
{
    *cubes = (Cubes){0};
    if (!flags->choices.was_used && (flags->choices.to || flags->choices.names.count > 0))
        return fail(err, ERR_CONFIG, "--to and --name are for a file of `cubes`; this config names its own sinks");
    VEC_EACH (item, &graph->components) {
        const Component *sink = *item, *source;
        if (as_clickhouse(sink) && as_clickhouse(sink)->cube && (source = cube_source(sink)) &&
            source->type == &prometheus_query_source.component)
            VEC_PUSH_IN(&graph->config->arena, cubes,
                        (Cube){sink->self, source->self, sink->inputs.items[0].from == source});
    }
    return cubes->count > 0 ||
           fail(err, ERR_CONFIG,
                "the config has no cube: a clickhouse sink with `cube`, fed by one prometheus_query source");
}

bool cube_connect(const Cube *cube, int64_t timeout_ms, Link *link, Error *err)
{
    const Globals *globals = cube->sink->globals;
    return link_open(link, cube->sink->endpoint, globals->data_dir, globals->embedded.memory_bytes, timeout_ms, NULL,
                     err);
}

bool cube_extent(const Cube *cube, Client *client, int64_t *first, int64_t *last, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    Str table = cube->sink->only_destination;
    const char *sql = arena_format(
        &arena, "SELECT count(), toInt64(min(" CUBE_TIME ")), toInt64(max(" CUBE_TIME ")) FROM %.*s", STR_ARG(table));
    Rows rows = {0};
    Failure failure;
    if (!client_select(client, str_of(sql), (TextMap){0}, &arena, &rows, &failure) &&
        failure.code != CODE_UNKNOWN_TABLE && failure.code != CODE_UNKNOWN_DATABASE)
        return fail(err, ERR_FATAL, "%s: %s", cube->sink->endpoint->shown, failure.error.text);
    bool has_rows = rows.count > 0 && rows.cells[0].integer > 0;
    *first = has_rows ? rows.cells[1].integer : NO_TIME;
    *last = has_rows ? rows.cells[2].integer : NO_TIME;
    return true;
}

bool cube_check_noun(const Invocation *call, Error *err)
{
    return call->arguments.count == 0 || strcmp(call->arguments.items[0], "cube") == 0 ||
           fail(err, ERR_CONFIG, "unexpected argument %s; a cube is named with --name",
                quoted(str_of(call->arguments.items[0])).text);
}
