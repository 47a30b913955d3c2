#include "clickhouse/schema.h"
#include "dialects/gnmic/gnmic.h"

#include <ctype.h>

// One of the file's outputs, respelled, and the two things that it becomes.
typedef struct {
    const Gnmic *g;
    Lowering *lowering;
    const ConfigNode *given;
    const char *name;
    ConfigNode *port;
} Outlet;

static ConfigNode *add_sink(const Outlet *o, const char *type, const char *format)
{
    ConfigNode *sink = lower_component(o->lowering, o->g->root, "sinks", o->name, type, o->given);
    lower_text(o->lowering, lower_list(o->lowering, sink, "inputs", NULL), NULL, NULL, "%s.%s", o->g->source->key,
               o->name);
    lower_text(o->lowering, o->port, "format", NULL, "%s", format);
    return sink;
}

#define MOOT(name, type) KEY(name, type) // the spool does its job, so there is nothing to warn of
#define COMMON_KEYS                                                                                                \
    KEY("type", OPT_TEXT), KEY("name", OPT_TEXT), KEY("add_target", OPT_CHOICE), KEY("target_template", OPT_TEXT), \
        KEY("event_processors", OPT_TEXTS), KEY("override_timestamps", OPT_BOOL), KEY("enable_metrics", OPT_BOOL), \
        MOOT("buffer_size", OPT_COUNT), MOOT("num_workers", OPT_COUNT)

static const Option clickhouse_keys[] = {
    COMMON_KEYS,
    KEY("address", OPT_TEXT),
    KEY("database", OPT_TEXT),
    KEY("table", OPT_TEXT),
    KEY("username", OPT_TEXT),
    KEY("password", OPT_TEXT),
    KEY_GROUP("tls", gnmic_tls_keys),
    KEY("create_table", OPT_BOOL),
    KEY("table_engine", OPT_TEXT),
    KEY("partition_by", OPT_TEXT),
    KEY("ttl", OPT_STR),
    KEY("batch_size", OPT_COUNT),
    KEY("flush_timer_secs", OPT_SECONDS),
    KEY("max_in_flight", OPT_COUNT),
    KEY("timeout_secs", OPT_SECONDS),
    KEY("recovery_wait_time_secs", OPT_SECONDS),
    KEY("quoted_numbers", OPT_BOOL),
    {0},
};

// "30 days" is short for an expression. Any other text is one.
static const char *ttl_clause(Arena *arena, Str ttl)
{
    static const char *const units[] = {"SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "YEAR"};
    Str rest = ttl, count, unit;
    if (!str_next_word(&rest, &count))
        return "";
    if (strspn(count.ptr, "0123456789") == count.len && str_next_word(&rest, &unit) && str_trim(rest).len == 0)
        for (size_t i = 0; i < COUNT(units); i++)
            if (str_eq_nocase(str_take(unit, unit.len - (tolower(str_end(unit)[-1]) == 's')), str_of(units[i])))
                return arena_format(arena, "TTL toDateTime(timestamp) + INTERVAL %.*s %s\n", STR_ARG(count), units[i]);
    return arena_format(arena, "TTL %.*s\n", STR_ARG(str_trim(ttl)));
}

static void lower_table(const Outlet *o, ConfigNode *sink)
{
    static const char *const parts[] = {"table_engine", "partition_by", "ttl"};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (strpbrk(text_of(o->given, parts[i], ""), "`;\r\n"))
            report_error(o->lowering->report, node_get(o->given, parts[i])->place,
                         "outputs.%s.%s may hold no backquote, semicolon or line break", o->name, parts[i]);
    const char *engine = text_of(o->given, "table_engine", "MergeTree");
    if (strstr(engine, "ReplacingMergeTree"))
        report_warning(
            o->lowering->report, node_get(o->given, "table_engine")->place,
            "the table's key has no tags, so this engine will merge the rows of different interfaces into one");
    lower_text(o->lowering, sink, "create_table_as", NULL,
               "(\n"
               "    timestamp DateTime64(9, 'UTC') CODEC(Delta, ZSTD),\n"
               "    ingest_ts DateTime64(9, 'UTC') DEFAULT now64(9) CODEC(Delta, ZSTD),\n"
               "    target LowCardinality(String),\n"
               "    source LowCardinality(String),\n"
               "    subscription LowCardinality(String),\n"
               "    name LowCardinality(String),\n"
               "    path String CODEC(ZSTD(3)),\n"
               "    tags Map(String, String),\n"
               "    value_type LowCardinality(String),\n"
               "    value_int Nullable(Int64) CODEC(DoubleDelta, ZSTD),\n"
               "    value_uint Nullable(UInt64) CODEC(DoubleDelta, ZSTD),\n"
               "    value_float Nullable(Float64) CODEC(Gorilla, ZSTD),\n"
               "    value_bool Nullable(Bool),\n"
               "    value_string String CODEC(ZSTD(3)),\n"
               "    is_delete Bool DEFAULT false,\n"
               "    INDEX idx_path path TYPE bloom_filter(0.01) GRANULARITY 4,\n"
               "    INDEX idx_tag_keys mapKeys(tags) TYPE bloom_filter(0.01) GRANULARITY 4\n"
               ")\nENGINE = %s\nPARTITION BY %s\nORDER BY (target, path, timestamp)\n%sSETTINGS " SAFE_TABLE_SETTINGS
               "\n",
               engine, text_of(o->given, "partition_by", "toYYYYMMDD(timestamp)"),
               ttl_clause(o->lowering->arena, str_of(text_of(o->given, "ttl", "30 DAY"))));
}

static void lower_clickhouse(const Outlet *o)
{
    Lowering *lowering = o->lowering;
    const ConfigNode *given = o->given, *tls = node_get(given, "tls");
    ConfigNode *sink = add_sink(o, "clickhouse", "rows");
    const char *address = text_of(given, "address", "localhost:9000"),
               *table = text_of(given, "table", "gnmic_telemetry");
    bool is_embedded = strcmp(address, "embedded") == 0;
    lower_text(lowering, sink, "endpoint", node_get(given, "address"), "%s%s",
               is_embedded || strstr(address, "://") ? ""
               : tls                                 ? "clickhouses://"
                                                     : "clickhouse://",
               address);
    lower_text(lowering, sink, "table", node_get(given, "table"), "%s", table);
    if (!is_embedded && (node_get(given, "username") || node_get(given, "password"))) {
        lower_text(lowering, sink, "auth.strategy", NULL, "basic");
        lower_text(lowering, sink, "auth.user", NULL, "%s", text_of(given, "username", "default"));
        if (!lower_copy(lowering, sink, "auth.password", node_get(given, "password")))
            lower_text(lowering, sink, "auth.password", NULL, "%s", "");
    }
    gnmic_lower_tls(o->g, sink, tls, false);
    gnmic_copy(o->g, sink, given,
               "database = create_table = batch_size batch.max_events flush_timer_secs batch.timeout_secs "
               "max_in_flight request.concurrency timeout_secs request.timeout_secs "
               "recovery_wait_time_secs request.retry_max_duration_secs");
    gnmic_copy(o->g, o->port, given, "quoted_numbers =");
    if (!str_eq_nocase(str_of(text_of(given, "create_table", "")), STR("false")))
        lower_table(o, sink);
    if (is_on(given, "enable_metrics") && node_get(o->g->source, "api")) {
        ConfigNode *labels =
            lower_map(lowering, lower_map(lowering, o->g->source, "api.clickhouse_sinks", given), sink->key, NULL);
        lower_text(lowering, labels, "name", NULL, "%s", text_of(given, "name", o->name));
        lower_text(lowering, labels, "table", NULL, "%s", table);
    }
}

static const Option file_keys[] = {
    COMMON_KEYS,
    KEY("filename", OPT_TEXT),
    KEY("file_type", OPT_CHOICE),
    KEY("format", OPT_CHOICE),
    KEY("multiline", OPT_BOOL),
    KEY("indent", OPT_TEXT),
    KEY("separator", OPT_TEXT),
    KEY("split_events", OPT_BOOL),
    MOOT("concurrency_limit", OPT_COUNT),
    OPTION_REFUSED("msg_template", "`millrace convert` prints this config in a form that takes a `remap` transform"),
    OPTION_REFUSED(
        "rotation",
        "put a date in the filename, such as gnmi-%Y-%m-%d.json, in the form that `millrace convert` prints"),
    OPTION_REFUSED("calculate_latency", "the ClickHouse table has it, as ingest_ts - timestamp"),
    {0},
};

static ConfigNode *add_text_sink(const Outlet *o, const char *type, const char *format)
{
    if (!str_has_word(STR("json event"), str_of(format)))
        report_error(o->lowering->report, o->given->key_place,
                     "outputs.%s: the format %s is not supported: use json or event", o->name,
                     quoted(str_of(format)).text);
    ConfigNode *sink = add_sink(o, type, strcmp(format, "event") == 0 ? "event_text" : "json_text");
    lower_text(o->lowering, sink, "encoding.codec", NULL, "text");
    gnmic_copy(o->g, o->port, o->given, "split_events =");
    return sink;
}

static void lower_file(const Outlet *o)
{
    Lowering *lowering = o->lowering;
    const ConfigNode *given = o->given, *filename = node_get(given, "filename");
    const char *format = text_of(given, "format", text_of(o->g->globals, "format", "json"));
    const char *stream = text_of(given, "file_type", filename ? "" : "stdout");
    bool is_console = str_has_word(STR("stdout stderr"), str_of(stream)) || !filename;
    ConfigNode *sink = add_text_sink(o, is_console ? "console" : "file", format);
    if (is_console)
        lower_text(lowering, sink, "target", node_get(given, "file_type"), "%s", stream);
    else
        lower_text(lowering, sink, "path", filename, "%s",
                   path_without_dates(lowering->arena, str_of(text_of(given, "filename", ""))));
    if (is_console || is_on(given, "multiline"))
        lower_text(lowering, o->port, "indent", NULL, "%s", is_console ? "  " : text_of(given, "indent", "  "));
    if (strcmp(text_of(given, "separator", "\n"), "\n") != 0) {
        lower_text(lowering, sink, "framing.method", NULL, "character_delimited");
        gnmic_copy(o->g, sink, given, "separator framing.character_delimited.delimiter");
    }
}

static const Option sasl_keys[] = {
    KEY("user", OPT_TEXT), KEY("password", OPT_TEXT), KEY("mechanism", OPT_TEXT), KEY("token_url", OPT_TEXT), {0}};

static const Option kafka_keys[] = {
    COMMON_KEYS,
    KEY("address", OPT_TEXT),
    KEY("topic", OPT_TEXT),
    KEY("topic_prefix", OPT_TEXT),
    KEY_GROUP("sasl", sasl_keys),
    KEY_GROUP("tls", gnmic_tls_keys),
    KEY("format", OPT_CHOICE),
    KEY("insert_key", OPT_BOOL),
    KEY("split_events", OPT_BOOL),
    KEY("compression_codec", OPT_CHOICE),
    KEY("flush_frequency_secs", OPT_SECONDS),
    MOOT("timeout_secs", OPT_SECONDS),
    MOOT("recovery_wait_time_secs", OPT_SECONDS),
    MOOT("max_retry", OPT_COUNT),
    MOOT("sync_producer", OPT_BOOL),
    OPTION_IGNORED("required_acks", "a record leaves the spool only when all replicas in sync have it"),
    OPTION_IGNORED("kafka_version", "the brokers are asked for theirs"),
    OPTION_REFUSED("msg_template", "`millrace convert` prints this config in a form that takes a `remap` transform"),
    {0},
};

static void lower_sasl(const Outlet *o, ConfigNode *sink, const ConfigNode *sasl)
{
    const char *mechanism = text_of(sasl, "mechanism", "PLAIN");
    lower_literal(o->lowering, sink, "sasl.enabled", sasl, "true");
    if (!str_eq_nocase(str_of(mechanism), STR("OAUTHBEARER"))) {
        char *upper = arena_text(o->lowering->arena, str_of(mechanism));
        for (char *c = upper; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        lower_text(o->lowering, sink, "sasl.mechanism", sasl, "%s", upper);
        gnmic_copy(o->g, sink, sasl, "user sasl.username password sasl.password");
        return;
    }
    report_error(o->lowering->report, sasl->place,
                 "outputs.%s.sasl: OAUTHBEARER is not supported here; the native sink has it in librdkafka_options",
                 o->name);
}

static void lower_kafka(const Outlet *o)
{
    Lowering *lowering = o->lowering;
    const ConfigNode *given = o->given, *tls = node_get(given, "tls"), *sasl = node_get(given, "sasl");
    ConfigNode *sink = add_text_sink(o, "kafka", text_of(given, "format", text_of(o->g->globals, "format", "event")));
    const char *prefix = text_of(given, "topic_prefix", "");
    lower_text(lowering, sink, "bootstrap_servers", node_get(given, "address"), "%s",
               text_of(given, "address", "localhost:9092"));
    if (*prefix)
        lower_text(lowering, sink, "topic", node_get(given, "topic_prefix"), "%s_{{ topic_suffix }}", prefix);
    else
        lower_text(lowering, sink, "topic", node_get(given, "topic"), "%s", text_of(given, "topic", "telemetry"));
    if (*prefix || is_on(given, "insert_key"))
        lower_literal(lowering, o->port, "kafka_fields", NULL, "true");
    if (is_on(given, "insert_key")) {
        // gnmic's hash, so that each key keeps its partition.
        lower_text(lowering, sink, "key_field", NULL, "key");
        lower_text(lowering, sink, "librdkafka_options.partitioner", NULL, "fnv1a_random");
    }
    gnmic_copy(o->g, sink, given, "compression_codec compression flush_frequency_secs batch.timeout_secs");
    gnmic_lower_tls(o->g, sink, tls, false);
    if (tls)
        lower_literal(lowering, sink, "tls.enabled", tls, "true");
    if (sasl)
        lower_sasl(o, sink, sasl);
}

#define METRIC_KEYS                                                                                                \
    KEY("metric_prefix", OPT_TEXT), KEY("append_subscription_name", OPT_BOOL), KEY("strings_as_labels", OPT_BOOL), \
        KEY_GROUP("tls", gnmic_tls_keys), KEY("timeout_secs", OPT_SECONDS)
#define METRIC_OPTIONS "metric_prefix = append_subscription_name = strings_as_labels ="

static const Option prometheus_keys[] = {
    COMMON_KEYS,
    METRIC_KEYS,
    KEY("listen", OPT_TEXT),
    KEY("path", OPT_TEXT),
    KEY("expiration_secs", OPT_SECONDS),
    KEY("export_timestamps", OPT_BOOL),
    OPTION_REFUSED("service_registration",
                   "name millrace in Prometheus's own config, or register it with Consul's agent"),
    OPTION_REFUSED("cache", "the processor event-value-tag-v2 carries tags from one notification to the next"),
    {0},
};

static void lower_prometheus(const Outlet *o)
{
    ConfigNode *sink = add_sink(o, "prometheus_exporter", "metrics");
    gnmic_copy(o->g, o->port, o->given, METRIC_OPTIONS);
    gnmic_lower_address(o->g, sink, node_get(o->given, "listen"), 9804);
    gnmic_lower_tls(o->g, sink, node_get(o->given, "tls"), true);
    gnmic_copy(o->g, sink, o->given, "expiration_secs flush_period_secs");
    lower_literal(o->lowering, sink, "suppress_timestamp", NULL,
                  is_on(o->given, "export_timestamps") ? "false" : "true");
    if (strcmp(text_of(o->given, "path", "/metrics"), "/metrics") != 0)
        report_error(o->lowering->report, node_get(o->given, "path")->place,
                     "outputs.%s.path is not supported: metrics are served at /metrics", o->name);
}

static const Option login_keys[] = {
    KEY("username", OPT_TEXT), KEY("password", OPT_TEXT), KEY("type", OPT_TEXT), KEY("credentials", OPT_TEXT), {0}};

static const Option remote_write_keys[] = {
    COMMON_KEYS,
    METRIC_KEYS,
    KEY("url", OPT_TEXT),
    KEY("headers", OPT_TEXT_MAP),
    KEY_GROUP("authentication", login_keys),
    KEY_GROUP("authorization", login_keys),
    KEY("interval_secs", OPT_SECONDS),
    KEY("max_time_series_per_write", OPT_COUNT),
    MOOT("num_writers", OPT_COUNT),
    OPTION_IGNORED("max_retries", "samples wait in the spool until the server takes them"),
    OPTION_IGNORED("metadata", "gnmic's says the same of every metric"),
    {0},
};

static void lower_remote_write(const Outlet *o)
{
    ConfigNode *sink = add_sink(o, "prometheus_remote_write", "metrics");
    const ConfigNode *basic = node_get(o->given, "authentication"), *header = node_get(o->given, "authorization");
    gnmic_copy(o->g, o->port, o->given, METRIC_OPTIONS);
    gnmic_copy(
        o->g, sink, o->given,
        "url endpoint headers request.headers timeout_secs request.timeout_secs interval_secs batch.timeout_secs "
        "max_time_series_per_write batch.max_events");
    gnmic_lower_tls(o->g, sink, node_get(o->given, "tls"), false);
    if (node_get(header, "credentials")) {
        lower_text(o->lowering, sink, "auth.strategy", header, "custom");
        lower_text(o->lowering, sink, "auth.value", header, "%s %s", text_of(header, "type", "Bearer"),
                   text_of(header, "credentials", ""));
    } else if (node_get(basic, "username")) {
        lower_text(o->lowering, sink, "auth.strategy", basic, "basic");
        gnmic_copy(o->g, sink, basic, "username auth.user password auth.password");
    }
}

static const struct {
    const char *name;
    const Option *keys;
    void (*lower)(const Outlet *o);
} types[] = {
    {"clickhouse", clickhouse_keys, lower_clickhouse},
    {"file", file_keys, lower_file},
    {"kafka", kafka_keys, lower_kafka},
    {"prometheus", prometheus_keys, lower_prometheus},
    {"prometheus_write", remote_write_keys, lower_remote_write},
};

void gnmic_lower_output(const Gnmic *g, const ConfigNode *output)
{
    Lowering *lowering = g->lowering;
    const ConfigNode *type = lowering_expand(lowering, gnmic_find(g, output, "type"));
    Outlet o = {g, lowering, .name = lower_case(lowering->arena, output->key)};
    Buf known = {.arena = lowering->arena};
    for (size_t i = 0; i < COUNT(types); i++) {
        buf_format(&known, "%s%s", i ? ", " : "", types[i].name);
        if (!type || !type->text || strcmp(type->text, types[i].name) != 0)
            continue;
        o.given = respell(&g->speller, output, types[i].keys, arena_format(lowering->arena, "outputs.%s", o.name));
        o.port = lower_member(lowering, lower_map(lowering, g->source, "outputs", output), o.name,
                              &(ConfigNode){NODE_MAP, output->place, .key_place = output->key_place});
        types[i].lower(&o);
        gnmic_copy(g, o.port, o.given, "event_processors = add_target = override_timestamps =");
        if (node_get(o.given, "add_target"))
            gnmic_copy(g, o.port, o.given, "target_template =");
        return;
    }
    report_error(lowering->report, (type ? type : output)->place,
                 "outputs.%s: the type %s is not supported. There are %s; the form that `millrace convert` prints "
                 "takes any of millrace's sinks",
                 o.name, type ? node_describe(type).text : "that is missing", buf_text(&known));
}
