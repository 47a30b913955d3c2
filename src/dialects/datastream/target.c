#include "dialects/datastream/datastream.h"

#include "vrl/quote.h"

typedef struct {
    const char *address, *port, *table, *location, *name, *extension;
    const ConfigNode *username, *password, *database, *batch_size, *compression;
    enum { FORMAT_JSON } format;
    bool is_debugging, dont_send_logs;
} Target;

#define NODE(name) OPTION(Target, name, OPT_NODE, NULL, "")

static const Option debug_options[] = {
    OPTION_NAMED("status", Target, is_debugging, OPT_BOOL, "false", ""),
    OPTION(Target, dont_send_logs, OPT_BOOL, "false", ""),
    {0},
};

static const Option shared_options[] = {
    OPTION_SUBTABLE("debug", "", debug_options),
    OPTION_REFUSED("field_format",
                   "millrace does not map fields to ECS, CIM, ASIM or the like; rename them in a pipeline."),
    OPTION_IGNORED("interval", "events are delivered as they come."),
    OPTION_IGNORED("cron", "events are delivered as they come."),
    {0},
};

static const Option clickhouse_options[] = {
    OPTION(Target, address, OPT_TEXT, NULL, "", .required = true),
    OPTION(Target, port, OPT_TEXT, "9000", ""),
    OPTION(Target, table, OPT_TEXT, NULL, "", .required = true),
    NODE(username),
    NODE(password),
    NODE(database),
    NODE(batch_size),
    {0},
};

static const Option file_options[] = {
    OPTION(Target, location, OPT_TEXT, ".", ""),
    OPTION(Target, name, OPT_TEXT, "vmetric.{{.Timestamp}}.{{.Extension}}", ""),
    OPTION(Target, format, OPT_CHOICE, "json", "", CHOICES("json", "jsonl")),
    OPTION(Target, extension, OPT_TEXT, "json", ""),
    NODE(compression),
    OPTION_IGNORED("batch_size", "a new file starts only when its name changes."),
    OPTION_IGNORED("max_size", "a new file starts only when its name changes."),
    OPTION_IGNORED("no_buffer", "every write is synced."),
    OPTION_REFUSED("schema", "only JSON is written."),
    OPTION_REFUSED("locations", "give each location a target of its own."),
    {0},
};

static ConfigNode *lower_clickhouse(const Endpoint *e, const Target *t, ConfigNode *sink, bool follows_table)
{
    Lowering *l = e->lowering;
    const ConfigNode *address = node_get(e->properties, "address"), *table = node_get(e->properties, "table");
    const char *real = address_reveal(l, address);
    if (strcmp(real, "embedded") == 0 || strstr(real, "://"))
        lower_copy(l, sink, "endpoint", address);
    else
        lower_text(l, sink, "endpoint", address, "clickhouse://%s",
                   address_with_port(l->arena, t->address, real, t->port));
    if (t->username) {
        lower_text(l, sink, "auth.strategy", t->username, "basic");
        lower_copy(l, sink, "auth.user", t->username);
        if (!lower_copy(l, sink, "auth.password", t->password))
            lower_text(l, sink, "auth.password", t->username, "%s", "");
    }
    lower_copy(l, sink, "database", t->database);
    lower_copy(l, sink, "batch.max_events", t->batch_size);
    if (!follows_table) {
        lower_copy(l, sink, "table", table);
        return sink;
    }
    lower_text(l, sink, "table", table, "{{ %%table }}");
    lower_literal(l, sink, "dangerously_allow_unconfined_template_resolution", table, "true");
    ConfigNode *remap =
        lower_remap(l, e->root, arena_format(l->arena, "%s_table", e->name), table,
                    arena_format(l->arena, "%%table = %%table || %s", quote_string(l->arena, str_of(t->table))));
    lower_text(l, lower_list(l, sink, "inputs", NULL), NULL, NULL, "%s", remap->key);
    return remap;
}

static void lower_file(const Endpoint *e, const Target *t, ConfigNode *sink)
{
    Lowering *l = e->lowering;
    // DataStream starts a file for each batch, and names it by the time. Here the time is the hour.
    const char *const parts[][2] = {
        {".Year", "%Y"},
        {".Month", "%m"},
        {".Day", "%d"},
        {".Timestamp", "%Y%m%d%H"},
        {".Format", "json"},
        {".Extension", path_without_dates(l->arena, str_of(t->extension))},
        {".TargetName", path_without_dates(l->arena, str_of(e->name))},
        {".TargetType", "file"},
        {".Compression", t->compression && t->compression->text ? t->compression->text : ""}};
    Buf path = {.arena = l->arena};
    Str rest = str_of(*t->name == '/' ? t->name : arena_format(l->arena, "%s/%s", t->location, t->name));
    for (const char *open, *close; (open = str_find(rest, STR("{{"))) && (close = strstr(open, "}}"));
         rest = str_of(close + 2)) {
        buf_add_text(&path, path_without_dates(l->arena, str_span(rest.ptr, open)));
        Str name = str_trim(str_span(open + 2, close));
        size_t i = 0;
        while (i < COUNT(parts) && !str_is(name, parts[i][0]))
            i++;
        if (i < COUNT(parts))
            buf_add_text(&path, parts[i][1]);
        else
            report_error(l->report, e->properties->place, "%s: %s is not supported in a file's name", e->owner,
                         quoted(name).text);
    }
    buf_add_text(&path, path_without_dates(l->arena, rest));
    lower_text(l, sink, "path", node_get(e->properties, "name"), "%s", buf_text(&path));
    lower_copy(l, sink, "compression", t->compression);
}

ConfigNode *lower_target(const Endpoint *target, bool follows_table)
{
    Lowering *l = target->lowering;
    Str type = node_str(target->type);
    if (!str_has_word(STR("clickhouse file console discard"), type)) {
        report_error(l->report, target->type->place,
                     "%s: the type %s is not supported; there are clickhouse, file, "
                     "console and discard",
                     target->owner, node_describe(target->type).text);
        return NULL;
    }
    Target t = {0};
    if (!properties_parse(target,
                          str_is(type, "clickhouse") ? clickhouse_options
                          : str_is(type, "file")     ? file_options
                                                     : NULL,
                          shared_options, &t))
        return NULL;
    type = (t.is_debugging && t.dont_send_logs) || str_is(type, "discard") ? STR("blackhole") : type;
    ConfigNode *sink = lower_component(l, target->root, "sinks", target->name, type.ptr, target->entry);
    lower_list(l, sink, "inputs", NULL);
    if (str_is(type, "clickhouse"))
        return lower_list(l, lower_clickhouse(target, &t, sink, follows_table), "inputs", NULL);
    if (str_is(type, "file"))
        lower_file(target, &t, sink);
    if (!str_is(type, "blackhole"))
        lower_text(l, sink, "encoding.codec", NULL, "json");
    return lower_list(l, sink, "inputs", NULL);
}
