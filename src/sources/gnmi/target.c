#include "base/encoding.h"
#include "base/number.h"
#include "base/unicode.h"
#include "config/options.h"
#include "sources/gnmi/gnmi.h"

#include <nghttp2/nghttp2.h>
#include <openssl/ssl.h>

typedef struct {
    int64_t time_ms, timeout_ms;
} Keepalive;

typedef struct {
    const char *name, *address, *username, *password, *token, *auth_scheme;
    uint64_t port;
    TextMap metadata, event_tags;
    TextList subscriptions, outputs, cipher_suites;
    bool insecure, skip_verify, gzip;
    TlsOptions tls;
    int version, min_version, max_version;
    GnmiEncoding encoding;
    int64_t timeout_ms, retry_ms, tcp_keepalive_ms;
    Keepalive keepalive;

    Device *device;
    const ConfigNode *node;
    Report *report;
} Target;

static Place place_of(const Target *target, const char *option)
{
    const ConfigNode *given = node_get(target->node, option);
    return given ? given->place : target->node->key_place;
}

#define target_fail(target, option, format, ...)                                                                 \
    refuse_at((target)->report, place_of(target, option), "targets.%s.%s: " format, (target)->node->key, option, \
              __VA_ARGS__)

static bool parse_address(Arena *arena, Str text, uint64_t port, DialAddress *address)
{
    if (str_consume(&text, STR("unix://"))) {
        *address = (DialAddress){arena_text(arena, text)};
        return text.len > 0;
    }
    Str host = host_of(text);
    if (host.len < text.len &&
        !number_parse_uint(str_span((const char *)memrchr(text.ptr, ':', text.len) + 1, str_end(text)), &port))
        return false;
    if (str_ends_with(host, STR("]")) && str_consume(&host, STR("[")))
        host.len--;
    *address = (DialAddress){arena_text(arena, host), (uint16_t)port};
    return host.len > 0 && !strpbrk(address->host, "/ ") && port > 0 && port <= UINT16_MAX;
}

static bool prepare_addresses(const Target *target)
{
    Device *device = target->device;
    Str rest = str_of(device->address);
    for (Str text; str_next(&rest, ',', &text);) {
        DialAddress address;
        if (!parse_address(&device->arena, str_trim(text), target->port, &address))
            return target_fail(target, "address", "%s is not HOST, HOST:PORT or unix://PATH", quoted(text).text);
        VEC_PUSH_IN(&device->arena, &device->grpc.dial.addresses, address);
    }
    return device->grpc.dial.addresses.count > 0 || target_fail(target, "address", "%s", "it is empty");
}

static int tls_version(int choice) { return choice ? TLS1_VERSION + choice - 1 : 0; }

static bool prepare_tls(const Target *target, Dialer *checker)
{
    Arena *arena = &target->device->arena;
    DialTls *tls = ARENA_NEW(arena, DialTls);
    *tls = (DialTls){target->tls, tls_version(target->version ? target->version : target->min_version),
                     tls_version(target->version ? target->version : target->max_version), .alpn = GRPC_ALPN};
    tls->files.verify_certificate = target->skip_verify ? SWITCH_OFF : SWITCH_ON;
    VEC_EACH (suite, &target->cipher_suites) {
        const char *name = OPENSSL_cipher_name(
            str_ends_with(str_of(*suite), STR("POLY1305")) ? arena_format(arena, "%s_SHA256", *suite) : *suite);
        if (strcmp(name, "(NONE)") == 0)
            report_warning(target->report, place_of(target, "cipher_suites"), "OpenSSL lacks the cipher suite %s",
                           *suite);
        tls->ciphers = arena_format(arena, "%s:%s", tls->ciphers ? tls->ciphers : "!eNULL", name[0] == '(' ? "" : name);
    }
    target->device->grpc.dial.tls = tls;
    Error err;
    return dialer_check(checker, tls, &err) ||
           refuse_at(target->report, place_of(target, "tls_ca"), "targets.%s: TLS: %s", target->node->key, err.text);
}

static bool add_header(const Target *target, const char *option, const char *name, const char *value)
{
    Arena *arena = &target->device->arena;
    Buf encoded = {.arena = arena};
    if (!value || !*value)
        return true;
    name = arena_text(arena, unicode_lower(arena, str_of(name)));
    if (str_ends_with(str_of(name), STR("-bin"))) {
        base64_encode(&encoded, str_of(value), BASE64_STANDARD, false);
        value = buf_text(&encoded);
    }
    if (*name == ':' || !nghttp2_check_header_name((const uint8_t *)name, strlen(name)) ||
        !nghttp2_check_header_value((const uint8_t *)value, strlen(value)))
        return target_fail(target, option, "%s cannot be sent as a header", quoted(str_of(name)).text);
    VEC_PUSH_IN(arena, &target->device->grpc.headers, (TextPair){name, value});
    return true;
}

static bool prepare_headers(const Target *target)
{
    Arena *arena = &target->device->arena;
    bool ok = true;
    if (target->auth_scheme) {
        Buf login = {.arena = arena};
        buf_format(&login, "%s ", target->auth_scheme);
        base64_encode(&login, str_of(arena_format(arena, "%s:%s", target->username, target->password)), BASE64_STANDARD,
                      true);
        ok = add_header(target, "auth_scheme", "authorization", buf_text(&login));
    } else {
        ok = add_header(target, "username", "username", target->username) &&
             add_header(target, "password", "password", target->password);
    }
    if (*target->token && target->insecure)
        report_warning(target->report, place_of(target, "token"), "targets.%s: a token is sent only over TLS",
                       target->node->key);
    else if (*target->token)
        ok = ok && add_header(target, "token", "authorization", arena_format(arena, "Bearer %s", target->token));
    VEC_EACH (pair, &target->metadata)
        ok = ok && add_header(target, "metadata", pair->name, pair->value);
    return ok;
}

static bool lists(const TextList *names, const char *name)
{
    VEC_EACH (listed, names)
        if (name && strcmp(*listed, name) == 0)
            return true;
    return false;
}

static Object *meta_tags(const Target *target, const Subscription *subscription)
{
    Device *device = target->device;
    FIELD_LIST(tags);
    fields_add(&device->arena, &tags, STR("source"), value_string(str_of(device->name)));
    fields_add(&device->arena, &tags, STR("subscription-name"), value_string(str_of(subscription->node->key)));
    if (device->gnmi->extra_tags && subscription->target)
        fields_add(&device->arena, &tags, STR("subscription-target"), value_string(str_of(subscription->target)));
    VEC_EACH (tag, &target->event_tags)
        if (device->gnmi->extra_tags && strcmp(tag->name, "format") != 0)
            fields_add(&device->arena, &tags, str_of(tag->name), value_string(str_of(tag->value)));
    return object_of_fields(&device->arena, tags.items, tags.count);
}

static void add_session(const Target *target, const Subscription *subscription)
{
    Device *device = target->device;
    Feed feed = {meta_tags(target, subscription)};
    const Value *named = tag_find(feed.meta, STR("subscription-target"));
    feed.source = as_str(*tag_find(feed.meta, STR("source")));
    feed.subscription = as_str(*tag_find(feed.meta, STR("subscription-name")));
    feed.target = named && named->len > 0 ? as_str(*named) : host_of(feed.source);
    const TextList *chosen = subscription->outputs.count ? &subscription->outputs : &target->outputs;
    VEC_EACH (output, &device->gnmi->outputs)
        if (chosen->count == 0 || lists(chosen, (*output)->name))
            VEC_PUSH_IN(&device->arena, &feed.outputs, *output);
    device->sessions.items[device->sessions.count++] = (Session){device, subscription, feed};
}

static bool prepare_sessions(const Target *target)
{
    Device *device = target->device;
    const Gnmi *gnmi = device->gnmi;
    size_t known = 0;
    VEC_EACH (name, &target->outputs)
        if (!node_get(gnmi->output_nodes, *name))
            return target_fail(target, "outputs", "there is no output named %s", quoted(str_of(*name)).text);
    VEC_EACH (name, &target->subscriptions)
        if (node_get(gnmi->subscription_nodes, *name))
            known++;
        else
            report_warning(target->report, place_of(target, "subscriptions"),
                           "targets.%s: there is no subscription named %s; a target that is left with none gets all",
                           target->node->key, quoted(str_of(*name)).text);
    device->sessions.items = ARENA_ARRAY(&device->arena, Session, known ? known : gnmi->subscriptions.count);
    VEC_EACH (subscription, &gnmi->subscriptions)
        if (known == 0 || lists(&target->subscriptions, subscription->node->key))
            add_session(target, subscription);
    return true;
}

static const ConfigNode *with_defaults(Arena *arena, const ConfigNode *node, const ConfigNode *defaults)
{
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return node;
    ConfigNode *all = node_copy(arena, node);
    all->kind = NODE_MAP;
    for (size_t i = 0; defaults && i < defaults->count; i++)
        if (!node_get(node, defaults->items[i]->key))
            node_add(arena, all, defaults->items[i]);
    return all;
}

// Lists and maps go in the scratch arena with the parser's own leavings; their texts are the nodes'.
static bool prepare(Device *device, Dialer *checker, Report *report)
{
    AUTO(arena_free) Arena scratch = {0};
    Target target = {.device = device, with_defaults(&scratch, device->node, device->gnmi->defaults), report};
    const char *key = device->node->key;
    if (!options_parse(&scratch, target.node, arena_format(&scratch, "targets.%s", key),
                       &(OptionTarget){target_options, &target}, 1, report))
        return false;
    device->name = target.name ? target.name : key;
    device->address = target.address ? target.address : key;
    device->encoding = target.encoding;
    device->retry_ms = target.retry_ms;
    device->grpc = (GrpcOptions){
        .dial = {.timeout_ms = target.timeout_ms, .keepalive_ms = target.tcp_keepalive_ms},
        .gzip = target.gzip,
        .ping_ms = target.keepalive.time_ms ? MAX(target.keepalive.time_ms, 10000) : 0,
        .ping_timeout_ms = target.keepalive.timeout_ms,
    };
    return prepare_addresses(&target) && (target.insecure || prepare_tls(&target, checker)) &&
           prepare_headers(&target) && prepare_sessions(&target);
}

Device *device_new(Gnmi *gnmi, const ConfigNode *node, Dialer *checker, Report *report)
{
    Arena arena = {0};
    Device *device = ARENA_NEW(&arena, Device);
    *device = (Device){arena, gnmi};
    device->node = node_clone(&device->arena, node);
    if (prepare(device, checker, report))
        return device;
    device_free(device);
    return NULL;
}

void device_free(Device *device)
{
    VEC_EACH (session, &device->sessions)
        free(session->last_error);
    Arena arena = device->arena;
    arena_free(&arena);
}

static const Option keepalive_options[] = {
    OPTION_NAMED("time_secs", Keepalive, time_ms, OPT_SECONDS, NULL,
                 "Ping after this much silence, and at least 10 seconds."),
    OPTION_NAMED("timeout_secs", Keepalive, timeout_ms, OPT_SECONDS, "20", "How long an answer may take.",
                 .positive = true),
    OPTION_IGNORED("permit_without_stream", "a connection without a stream is closed"),
    {0},
};

#define TLS_VERSION(name, field, help) \
    OPTION_NAMED(name, Target, field, OPT_CHOICE, NULL, help, CHOICES("default", "1.0", "1.1", "1.2", "1.3"))
#define SIZED_BY_US(name) OPTION_IGNORED(name, "millrace sizes its buffers itself")

const Option target_options[] = {
    OPTION(Target, name, OPT_TEXT, NULL, "For the tag `source`. By default the target's key."),
    OPTION(Target, address, OPT_TEXT, NULL,
           "`HOST`, `HOST:PORT` or `unix://PATH`; several, with commas, are tried in turn. By default the key."),
    OPTION(Target, port, OPT_COUNT, "57400", "For an address without one."),
    OPTION(Target, username, OPT_TEXT, "", "Sent as a header,"),
    OPTION(Target, password, OPT_SECRET, "", "as is this."),
    OPTION(Target, auth_scheme, OPT_TEXT, NULL, "Send the two in an `authorization` header instead, such as `Basic`."),
    OPTION(Target, token, OPT_SECRET, "", "A bearer token."),
    OPTION(Target, metadata, OPT_TEXT_MAP, NULL, "More headers."),
    OPTION(Target, insecure, OPT_BOOL, "false", "Use no TLS."),
    OPTION(Target, skip_verify, OPT_BOOL, "false", "Take any certificate."),
    OPTION_NAMED("tls_ca", Target, tls.ca_file, OPT_TEXT, NULL, "The authorities to trust, in place of the system's."),
    OPTION_NAMED("tls_cert", Target, tls.crt_file, OPT_TEXT, NULL, "A certificate to show,"),
    OPTION_NAMED("tls_key", Target, tls.key_file, OPT_TEXT, NULL, "and its key."),
    OPTION_NAMED("tls_server_name", Target, tls.server_name, OPT_TEXT, NULL,
                 "The name that the device's certificate must have."),
    TLS_VERSION("tls_version", version, "The only version to use."),
    TLS_VERSION("tls_min_version", min_version, "By default 1.2."),
    TLS_VERSION("tls_max_version", max_version, "By default 1.3."),
    OPTION(Target, cipher_suites, OPT_TEXTS, NULL, "For TLS 1.2 and earlier, by their standard names."),
    OPTION(Target, gzip, OPT_BOOL, "false", "Compress requests, which leads most devices to compress their responses."),
    OPTION(Target, encoding, OPT_CHOICE, "json", "For a subscription that names none.", ENCODINGS),
    OPTION_NAMED("timeout_secs", Target, timeout_ms, OPT_SECONDS, "10", "For connecting.", .positive = true),
    OPTION_NAMED("retry_timer_secs", Target, retry_ms, OPT_SECONDS, "10",
                 "The wait before subscribing again, give or take a quarter.", .positive = true),
    OPTION_NAMED("tcp_keepalive_secs", Target, tcp_keepalive_ms, OPT_SECONDS, "15", "0 for none."),
    OPTION_NAMED("grpc_keepalive", Target, keepalive, OPT_GROUP, NULL, "HTTP/2 pings.", .group = keepalive_options),
    OPTION(Target, subscriptions, OPT_TEXTS, NULL, "By default all."),
    OPTION(Target, outputs, OPT_TEXTS, NULL, "By default all."),
    OPTION(Target, event_tags, OPT_TEXT_MAP, NULL, "Tags for all of its events."),
    OPTION_IGNORED("tags", "they steer gnmic's clustering; for tags in rows, use event-tags"),
    SIZED_BY_US("buffer_size"),
    SIZED_BY_US("grpc_read_buffer_size"),
    SIZED_BY_US("grpc_write_buffer_size"),
    SIZED_BY_US("grpc_window_size"),
    SIZED_BY_US("grpc_conn_window_size"),
    SIZED_BY_US("grpc_static_conn_window_size"),
    SIZED_BY_US("grpc_static_stream_window_size"),
    OPTION_IGNORED("log_tls_secret", "millrace writes no secrets down"),
    OPTION_REFUSED("proxy", "give the address of a forwarded port instead"),
    OPTION_REFUSED("proto_files", "ask for the encoding json or json_ietf, which needs no vendor's files"),
    OPTION_REFUSED("proto_dirs", "ask for the encoding json or json_ietf, which needs no vendor's files"),
    {0},
};
