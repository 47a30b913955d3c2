#include "config/globals.h"

#include "config/document.h"
#include "config/options.h"
#include "config/secret.h"
#include "event/path.h"
#include "net/resolve.h"

#define MEMBER(member) __typeof__(((Globals *)0)->member)

static const Option log_schema_options[] = {
    OPTION(LogSchema, message_key, OPT_TEXT, "message", "The field for a log's text."),
    OPTION(LogSchema, timestamp_key, OPT_TEXT, "timestamp", "The field for a log's time."),
    OPTION(LogSchema, host_key, OPT_TEXT, "host", "The field for the host that a log came from."),
    OPTION(LogSchema, source_type_key, OPT_TEXT, "source_type", "The field for the type of a log's source."),
    OPTION(LogSchema, metadata_key, OPT_TEXT, "metadata", "The field in which `remap` says why it dropped a log."),
    {0},
};

static const Option spool_options[] = {
    OPTION(MEMBER(spool), max_bytes, OPT_BYTES, "10GiB", "When this much waits for delivery, sources are slowed.",
           .positive = true),
    OPTION(MEMBER(spool), rejects_max_bytes, OPT_BYTES, "1GiB", "When rejects take this much, sources are slowed.",
           .positive = true),
    OPTION(MEMBER(spool), min_free_bytes, OPT_BYTES, "1GiB", "How much of the disk is always left free."),
    {0},
};

static const Option embedded_options[] = {
    OPTION(MEMBER(embedded), memory_bytes, OPT_BYTES, "2GiB", "Its memory limit.", .positive = true),
    {0},
};

static const Option healthchecks_options[] = {
    OPTION(MEMBER(healthchecks), enabled, OPT_BOOL, "true", "Whether sinks check their servers at start."),
    OPTION(MEMBER(healthchecks), require_healthy, OPT_BOOL, "false", "Whether a failed check stops millrace."),
    {0},
};

static const Option api_options[] = {
    OPTION(MEMBER(api), enabled, OPT_BOOL, "false", "Whether to serve them. With no config, they are served."),
    OPTION(MEMBER(api), address, OPT_TEXT, NULL,
           "Where to listen. By default `127.0.0.1:8686` or, if that is taken, one of the next nine ports."),
    OPTION(MEMBER(api), hosts, OPT_TEXTS, NULL,
           "Names that URLs may use, beside IP addresses, `localhost` and the host's own name."),
    OPTION_IGNORED("graphql", "`top` and `tap` use a private socket."),
    OPTION_IGNORED("playground", "the status page is served in its place."),
    {0},
};

static const Option schema_options[] = {
    OPTION(Globals, log_namespace, OPT_NODE, NULL, "Only `false` is supported."),
    OPTION_IGNORED("enabled", "millrace does not track the schemas of events between components."),
    OPTION_IGNORED("validation", "millrace does not track the schemas of events between components."),
    {0},
};

#define NO_INTERNAL_METRICS "it tunes Vector's internal metrics."
const Option global_options[] = {
    OPTION(Globals, data_dir, OPT_TEXT, NULL,
           "Where the spool, the rejects and the embedded ClickHouse are kept. `--data-dir` overrides it. The default "
           "is `$XDG_DATA_HOME/millrace`, or else `~/.local/share/millrace`. For the Debian package's user it is "
           "`/var/lib/millrace`."),
    OPTION(Globals, timezone, OPT_TEXT, "local", "The zone of times that name none, such as `Europe/Oslo` or `UTC`."),
    OPTION(Globals, memory_bytes, OPT_BYTES, "256MiB", "When events take this much memory, sources stop reading.",
           .positive = true),
    OPTION(Globals, spool, OPT_GROUP, NULL, "The queue on disk that every event passes.", .group = spool_options),
    OPTION(Globals, embedded, OPT_GROUP, NULL, "The embedded ClickHouse.", .group = embedded_options),
    OPTION(Globals, log_schema, OPT_GROUP, NULL, "The names of the standard fields.", .group = log_schema_options),
    OPTION(Globals, healthchecks, OPT_GROUP, NULL, "Checks of the sinks at start.", .group = healthchecks_options),
    OPTION(Globals, wildcard_matching, OPT_CHOICE, "strict",
           "With `relaxed`, a wildcard in `inputs` may match nothing.", CHOICES("strict", "relaxed")),
    OPTION(Globals, acknowledgements, OPT_NODE, NULL, "Always on; `false` gets a warning."),
    OPTION_SUBTABLE("schema", "The layout of logs.", schema_options),
    OPTION(Globals, proxy, OPT_GROUP, NULL, "The proxy for sinks that name none.", .group = proxy_options),
    OPTION(Globals, api, OPT_GROUP, NULL, "The status page, with `/metrics` and `/health`.", .group = api_options),
    OPTION(Globals, tests, OPT_NODE, NULL, "Tests of the transforms, for `millrace test`."),
    OPTION_IGNORED("telemetry", NO_INTERNAL_METRICS),
    OPTION_IGNORED("expire_metrics", NO_INTERNAL_METRICS),
    OPTION_IGNORED("expire_metrics_secs", NO_INTERNAL_METRICS),
    OPTION_IGNORED("expire_metrics_per_metric_set", NO_INTERNAL_METRICS),
    OPTION_IGNORED("metrics_storage_refresh_period", NO_INTERNAL_METRICS),
    OPTION_IGNORED("buffer_utilization_ewma_half_life_seconds", NO_INTERNAL_METRICS),
    OPTION_IGNORED("latency_ewma_alpha", NO_INTERNAL_METRICS),
    OPTION(Globals, secret, OPT_NODE, NULL, "Backends, by name, for `SECRET[name.key]`.", .group = secret_options),
    OPTION_REFUSED("provider", "keep the config in files."),
    {0},
};

static const Option section_options[] = {
    OPTION(Config, sources, OPT_NODE, NULL, ""),
    OPTION(Config, transforms, OPT_NODE, NULL, ""),
    OPTION(Config, sinks, OPT_NODE, NULL, ""),
    OPTION(Config, enrichment_tables, OPT_NODE, NULL, ""),
    {0},
};

const char *config_default_data_dir(Arena *arena)
{
    const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (data && data[0] == '/')
        return arena_format(arena, "%s/millrace", data);
    // The service's user has this for a home.
    static const char system_folder[] = "/var/lib/millrace";
    if (!home || !*home || strcmp(home, system_folder) == 0)
        return system_folder;
    return arena_format(arena, "%s/.local/share/millrace", home);
}

void config_check_acknowledgements(Arena *arena, const ConfigNode *node, const char *name, Report *report)
{
    static const Option options[] = {{.name = "enabled", .type = OPT_SWITCH, .size = sizeof(Switch)}, {0}};
    Switch enabled = SWITCH_UNSET;
    options_parse(arena, node, name, &(OptionTarget){options, &enabled}, 1, report);
    if (enabled == SWITCH_OFF)
        report_warning(report, node->key_place, "%s has no effect: delivery is always acknowledged.", name);
}

void config_check_log_namespace(const ConfigNode *node, const char *name, Report *report)
{
    if (node && !(node->kind == NODE_SCALAR && str_eq_nocase(node_str(node), STR("false"))))
        report_error(report, node->key_place, "%s is not supported: sources put their fields in the event itself.",
                     name);
}

static void check_log_schema(Arena *arena, const ConfigNode *schema, Report *report)
{
    for (size_t i = 0; schema && schema->kind == NODE_MAP && i < schema->count; i++) {
        const ConfigNode *name = schema->items[i];
        EventPath path;
        Error err;
        if (name->kind == NODE_SCALAR && name->text_len > 0 && !path_parse(arena, node_str(name), &path, &err))
            report_error(report, name->place, "log_schema.%s: %s", name->key, err.text);
    }
}

static void complete_globals(Config *config, const ConfigNode *root, const char *data_dir, Report *report)
{
    Arena *arena = &config->arena;
    Globals *globals = &config->globals;
    if (globals->data_dir && !*globals->data_dir)
        report_error(report, node_get(root, "data_dir")->place, "data_dir is empty");
    if (data_dir || !globals->data_dir)
        globals->data_dir = data_dir ? arena_text(arena, str_of(data_dir)) : config_default_data_dir(arena);

    const char *hostname = getenv("VECTOR_HOSTNAME");
    globals->hostname = hostname && *hostname ? hostname : host_name(arena);

    const ConfigNode *timezone = node_get(root, "timezone");
    if (globals->timezone && !(globals->zone = zone_find(str_of(globals->timezone))) && timezone)
        report_error(report, timezone->place, "timezone: %s is not a time zone, such as Europe/Oslo, UTC or local",
                     node_describe(timezone).text);

    Error err;
    const ConfigNode *address = node_get(node_get(root, "api"), "address");
    if (address && globals->api.address && !host_port_parse(str_of(globals->api.address), &(HostPort){0}, &err))
        report_error(report, address->place, "api.address: %s", err.text);

    check_log_schema(arena, node_get(root, "log_schema"), report);
    config_check_acknowledgements(arena, globals->acknowledgements, "acknowledgements", report);
    config_check_log_namespace(globals->log_namespace, "schema.log_namespace", report);
}

void config_read_root(Config *config, const ConfigNode *root, const char *data_dir, Report *report)
{
    config->root = root;
    OptionTarget targets[] = {{section_options, config}, {global_options, &config->globals}};
    options_parse(&config->arena, root, "", targets, COUNT(targets), report);
    complete_globals(config, root, data_dir, report);

    OptionSlots sections = options_list(&config->arena, targets, 1);
    VEC_EACH (slot, &sections) {
        const ConfigNode **section = slot->field;
        if (!*section)
            *section = node_new(&config->arena, NODE_MAP, root->place);
        else if ((*section)->kind != NODE_MAP)
            report_error(report, (*section)->place, "%s: expected a map from ids to components, not %s",
                         slot->option->name, node_describe(*section).text);
    }
}
