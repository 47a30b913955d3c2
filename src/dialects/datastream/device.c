#include "dialects/datastream/datastream.h"

#include "base/unicode.h"
#include "vrl/quote.h"

typedef struct {
    const char *address, *port, *line_delimiter, *content_type, *path;
    enum { PROTOCOL_UDP, PROTOCOL_TCP } protocol;
    enum { FRAMING_DELIMITER, FRAMING_OCTET, FRAMING_RFC6587 } framing;
    const ConfigNode *max_connections, *timeout, *max_message_size, *url, *response_code;
    bool tls;
    const ConfigNode *cert_name, *key_name;
    enum { AUTH_NONE, AUTH_BASIC, AUTH_HEADER } authentication;
    const ConfigNode *username, *password;
    const char *header_key, *header_value;
    enum { LINES_BY_NEWLINE } line_parser;
} Device;

#define NODE(name) OPTION(Device, name, OPT_NODE, NULL, "")
#define TUNING(name) OPTION_IGNORED(name, "millrace sizes its own workers, buffers and batches.")

static const Option tls_options[] = {
    OPTION_NAMED("status", Device, tls, OPT_BOOL, "false", ""), NODE(cert_name), NODE(key_name), {0}};

static const Option listener_options[] = {
    OPTION(Device, address, OPT_TEXT, NULL, ""),
    OPTION(Device, port, OPT_TEXT, NULL, "", .required = true),
    OPTION(Device, protocol, OPT_CHOICE, "udp", "", CHOICES("udp", "tcp")),
    OPTION_SUBTABLE("tls", "", tls_options),
    NODE(max_connections),
    NODE(timeout),
    NODE(max_message_size),
    TUNING("reuse"),
    TUNING("workers"),
    TUNING("buffer_size"),
    TUNING("batch_size"),
    TUNING("flush_interval"),
    TUNING("queue"),
    {0},
};

static const Option socket_options[] = {
    OPTION(Device, framing, OPT_CHOICE, "delimiter", "", CHOICES("delimiter", "octet", "rfc6587")),
    OPTION(Device, line_delimiter, OPT_TEXT, "\n", ""),
    OPTION_REFUSED("forwarding", "millrace does not pass syslog on; give the messages a route."),
    {0},
};

static const Option header_options[] = {
    OPTION_NAMED("key", Device, header_key, OPT_TEXT, NULL, ""),
    OPTION_NAMED("value", Device, header_value, OPT_SECRET, NULL, ""),
    {0},
};

static const Option login_options[] = {
    OPTION_NAMED("type", Device, authentication, OPT_CHOICE, "none", "", CHOICES("none", "basic", "header")),
    NODE(username),
    NODE(password),
    OPTION_SUBTABLE("header", "", header_options),
    OPTION_REFUSED("hmac", "use `basic` or `header`."),
    {0},
};

static const Option response_options[] = {
    OPTION_NAMED("code", Device, response_code, OPT_NODE, NULL, ""),
    OPTION_IGNORED("body", "the answer is a status alone."),
    OPTION_IGNORED("content_type", "the answer is a status alone."),
    {0},
};

static const Option http_options[] = {
    NODE(url),
    OPTION(Device, content_type, OPT_TEXT, "application/json", ""),
    OPTION_SUBTABLE("authentication", "", login_options),
    OPTION_SUBTABLE("response", "", response_options),
    {0},
};

#define FOLLOWING(name) OPTION_IGNORED(name, "millrace reads each file from its start, and follows it as it grows.")
static const Option line_options[] = {
    OPTION_NAMED("type", Device, line_parser, OPT_CHOICE, "newline", "", CHOICES("newline")), {0}};
static const Option file_options[] = {
    OPTION(Device, path, OPT_TEXT, NULL, "", .required = true),
    OPTION_SUBTABLE("line_parser", "", line_options),
    FOLLOWING("poll_interval"),
    FOLLOWING("start_date"),
    FOLLOWING("ignore_time"),
    FOLLOWING("ignore_old_date"),
    FOLLOWING("ignore_retention"),
    OPTION_IGNORED("compute_pattern", "an event has only its `message`."),
    OPTION_IGNORED("compute_level", "an event has only its `message`."),
    {0},
};

static ConfigNode *lower_listener(const Endpoint *e, const Device *d, const char *type)
{
    Lowering *l = e->lowering;
    ConfigNode *source = lower_component(l, e->root, "sources", e->name, type, e->entry);
    if (!d->address)
        report_warning(l->report, e->entry->place,
                       "%s has no `address`, so only this host can reach it; "
                       "DataStream's default is 0.0.0.0",
                       e->owner);
    const char *host = d->address ? d->address : "127.0.0.1";
    const char *real_host = d->address ? address_reveal(l, node_get(e->properties, "address")) : host;
    lower_text(l, source, "address", node_get(e->properties, "port"), "%s",
               address_with_port(l->arena, host, real_host, d->port));
    lower_copy(l, source, "connection_limit", d->max_connections);
    if (d->tls) {
        lower_literal(l, source, "tls.enabled", node_get(e->properties, "tls"), "true");
        lower_copy(l, source, "tls.crt_file", d->cert_name);
        lower_copy(l, source, "tls.key_file", d->key_name);
    }
    return source;
}

static const char *lower_socket(const Endpoint *e, const Device *d, bool is_tcp)
{
    Lowering *l = e->lowering;
    ConfigNode *source = lower_listener(e, d, "socket");
    lower_text(l, source, "mode", e->type, is_tcp ? "tcp" : "udp");
    lower_text(l, source, "port_key", NULL, "%s", "");
    if (is_tcp)
        lower_copy(l, source, "idle_timeout_secs", d->timeout);
    bool is_by_line = str_has_word(STR("\\n \\r\\n"), str_of(d->line_delimiter)) ||
                      strcmp(d->line_delimiter + (d->line_delimiter[0] == '\r'), "\n") == 0;
    const char *method = d->framing != FRAMING_DELIMITER ? "octet_counting" : is_by_line ? NULL : "character_delimited";
    if (is_tcp && method)
        lower_text(l, source, "framing.method", node_get(e->properties, "framing"), "%s", method);
    if (is_tcp && method && d->framing == FRAMING_DELIMITER)
        lower_copy(l, source, "framing.character_delimited.delimiter", node_get(e->properties, "line_delimiter"));
    const char *limit = is_tcp && method ? arena_format(l->arena, "framing.%s.max_length", method) : "max_length";
    if (!lower_copy(l, source, limit, d->max_message_size))
        lower_text(l, source, limit, NULL, "20MiB");
    return source->key;
}

// JSON may spread one event over many lines, or put many in an array.
static const char split_body[] =
    "body = string!(.message)\n"
    "whole = parse_json(body, max_depth: 1) ?? null\n"
    "messages = if is_array(whole) {\n"
    "  map_values(array!(whole)) -> |item| { string(item) ?? encode_json(item) }\n"
    "} else if is_object(whole) { [strip_whitespace(body)] } else { compact(split(body, r'\\r?\\n')) }\n"
    ". = map_values(messages) -> |message| { {\"message\": message} }\n";

static const char *lower_http(const Endpoint *e, const Device *d)
{
    Lowering *l = e->lowering;
    ConfigNode *source = lower_listener(e, d, "http_server");
    lower_text(l, source, "path_key", NULL, "%s", "");
    lower_copy(l, source, "path", d->url);
    lower_copy(l, source, "response_code", d->response_code);
    lower_copy(l, source, "timeout_secs", d->timeout);
    lower_copy(l, source, "max_body_bytes", d->max_message_size);
    const ConfigNode *login = node_get(e->properties, "authentication");
    bool has_password = d->username && d->password, has_header = d->header_key && d->header_value;
    if (d->authentication == AUTH_BASIC && has_password) {
        lower_copy(l, source, "auth.username", d->username);
        lower_copy(l, source, "auth.password", d->password);
    } else if (d->authentication == AUTH_HEADER && has_header) {
        lower_text(l, source, "auth.source", login, "%s == %s",
                   quote_field(l->arena, ".headers", unicode_lower(l->arena, str_of(d->header_key))),
                   quote_string(l->arena, str_of(d->header_value)));
    } else if (d->authentication != AUTH_NONE || (!node_get(login, "type") && (has_password || has_header))) {
        report_error(l->report, login->key_place,
                     "%s: give `type: basic` with `username` and `password`, or "
                     "`type: header` with `header.key` and `header.value`",
                     e->owner);
    }
    if (!str_starts_with(str_of(d->content_type), STR("application/json")))
        return source->key;
    lower_text(l, source, "framing.method", NULL, "bytes");
    ConfigNode *remap = lower_remap(l, e->root, arena_format(l->arena, "%s_events", e->name), e->entry, split_body);
    lower_text(l, lower_list(l, remap, "inputs", NULL), NULL, NULL, "%s", source->key);
    return remap->key;
}

static const char *lower_file(const Endpoint *e, const Device *d)
{
    Lowering *l = e->lowering;
    ConfigNode *source = lower_component(l, e->root, "sources", e->name, "file", e->entry);
    Str paths = str_of(d->path);
    for (Str path; str_next(&paths, ',', &path);)
        lower_text(l, lower_list(l, source, "include", NULL), NULL, node_get(e->properties, "path"), "%.*s",
                   STR_ARG(str_trim(path)));
    lower_text(l, source, "file_key", NULL, "%s", "");
    return source->key;
}

const char *lower_device(const Endpoint *device)
{
    Device d = {0};
    Str type = node_str(device->type);
    if (str_has_word(STR("tcp udp syslog"), type))
        return properties_parse(device, socket_options, listener_options, &d)
                   ? lower_socket(device, &d,
                                  str_is(type, "tcp") || (str_is(type, "syslog") && d.protocol == PROTOCOL_TCP))
                   : NULL;
    if (str_is(type, "http"))
        return properties_parse(device, http_options, listener_options, &d) ? lower_http(device, &d) : NULL;
    if (str_is(type, "file"))
        return properties_parse(device, file_options, NULL, &d) ? lower_file(device, &d) : NULL;
    report_error(device->lowering->report, device->type->place,
                 "%s: the type %s is not supported; "
                 "there are tcp, udp, http, syslog and file",
                 device->owner, node_describe(device->type).text);
    return NULL;
}
