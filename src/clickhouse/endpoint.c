#include "clickhouse/endpoint.h"

#include "base/encoding.h"
#include "base/number.h"
#include "net/tls.h"

#include <ctype.h>

const Option server_options[] = {
    OPTION(ServerOptions, endpoint, OPT_SECRET, NULL,
           "`http[s]://[user:password@]host:8123/database`, `clickhouse[s]://...:9000/database`, or `embedded`.",
           .alias = "host"),
    OPTION(ServerOptions, endpoints, OPT_TEXTS, NULL,
           "In place of `endpoint`: several servers with the same tables. Each address of each host is used."),
    OPTION(ServerOptions, auth, OPT_GROUP, NULL, "How to log in, unless the URL says.", .group = auth_options),
    OPTION(ServerOptions, tls, OPT_GROUP, NULL, "For `https` and `clickhouses` URLs.", .group = tls_options),
    OPTION(ServerOptions, proxy, OPT_GROUP, NULL, "For `http` and `https` URLs.", .group = proxy_options),
    {0},
};

static const struct {
    const char *name;
    Transport transport;
    bool secure;
} schemes[] = {
    {"http", TRANSPORT_HTTP, false},         {"https", TRANSPORT_HTTP, true},  {"clickhouse", TRANSPORT_NATIVE, false},
    {"clickhouses", TRANSPORT_NATIVE, true}, {"tcp", TRANSPORT_NATIVE, false},
};

// No text can hold a NUL, so one with "%00" is taken as written.
static const char *decode(Arena *arena, Str text)
{
    return arena_text(arena, str_find(text, STR("%00")) ? text : percent_decode(arena, text));
}

static bool parse_scheme(Str *url, Endpoint *endpoint, Error *err)
{
    const char *mark = str_find(*url, STR("://"));
    if (!mark)
        return true;
    for (size_t i = 0; i < COUNT(schemes); i++) {
        if (str_eq_nocase(str_span(url->ptr, mark), str_of(schemes[i].name))) {
            endpoint->transport = schemes[i].transport;
            endpoint->secure = schemes[i].secure;
            *url = str_span(mark + 3, str_end(*url));
            return true;
        }
    }
    return fail(err, ERR_CONFIG, "the URL must start with http://, https://, clickhouse:// or clickhouses://");
}

static bool consists_of(Str text, const char *punctuation)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((unsigned char)text.ptr[i]) && !strchr(punctuation, text.ptr[i]))
            return false;
    return text.len > 0;
}

static bool parse_authority(Arena *arena, Str text, Endpoint *endpoint, Error *err)
{
    const char *at_sign = memrchr(text.ptr, '@', text.len);
    if (at_sign) {
        Str password = str_span(text.ptr, at_sign), user = {0};
        str_next(&password, ':', &user);
        endpoint->auth = (AuthOptions){AUTH_BASIC, user.len ? decode(arena, user) : "default", decode(arena, password)};
        text = str_span(at_sign + 1, str_end(text));
    }
    bool bracketed = str_consume(&text, STR("["));
    Str host = {0};
    str_next(&text, bracketed ? ']' : ':', &host);
    if (!consists_of(host, bracketed ? ":." : "-._") || (bracketed && text.len && !str_consume(&text, STR(":"))))
        return fail(err, ERR_CONFIG, "the URL has no valid host");
    endpoint->host = arena_text(arena, host);

    uint64_t port = 0;
    if (text.len && (!number_parse_uint(text, &port) || port == 0 || port > UINT16_MAX))
        return fail(err, ERR_CONFIG, "the URL's port is not a number from 1 to 65535");
    endpoint->port = (uint16_t)port;
    return true;
}

static bool parse_path(Arena *arena, Str path, Endpoint *endpoint, Error *err)
{
    const char *slash = memrchr(path.ptr, '/', path.len);
    Str prefix = str_span(path.ptr, slash ? slash + 1 : path.ptr), database = str_skip(path, prefix.len);
    if (endpoint->transport == TRANSPORT_NATIVE && database.len == 0 && prefix.len > 0)
        return parse_path(arena, str_take(path, path.len - 1), endpoint, err);
    if (prefix.len && (endpoint->transport == TRANSPORT_NATIVE || !consists_of(prefix, "/-._~%!$&'()*+,;=:")))
        return fail(err, ERR_CONFIG, "the URL's path is not valid");
    endpoint->path = arena_format(arena, "/%.*s", STR_ARG(prefix));
    endpoint->database = database.len ? decode(arena, database) : NULL;
    return true;
}

static bool parse_secure(Str value, Endpoint *endpoint, Error *err)
{
    if (value.len == 0 || str_eq_nocase(value, STR("true")) || str_is(value, "1"))
        endpoint->secure = true;
    else if (endpoint->secure || !(str_eq_nocase(value, STR("false")) || str_is(value, "0")))
        return fail(err, ERR_CONFIG, "the URL's `secure` must be true or false, and agree with its scheme");
    return true;
}

static bool parse_query(Arena *arena, Str query, Endpoint *endpoint, Error *err)
{
    VEC(TextPair) settings = {0};
    AuthOptions login = {0};
    for (Str value, name; str_next(&query, '&', &value);) {
        if (!str_next(&value, '=', &name) || name.len == 0)
            continue;
        if (str_is(name, "secure")) {
            if (!parse_secure(value, endpoint, err))
                return false;
        } else if (str_is(name, "database")) {
            endpoint->database = decode(arena, value);
        } else if (str_is(name, "user") || str_is(name, "username")) {
            login.user = decode(arena, value);
        } else if (str_is(name, "password")) {
            login.password = decode(arena, value);
        } else {
            VEC_PUSH_IN(arena, &settings, {decode(arena, name), decode(arena, value)});
        }
    }
    endpoint->settings = (TextMap){settings.items, settings.count};
    if (!login.user && !login.password)
        return true;
    if (endpoint->auth.strategy != AUTH_NONE)
        return fail(err, ERR_CONFIG, "the URL gives credentials twice");
    endpoint->auth =
        (AuthOptions){AUTH_BASIC, login.user ? login.user : "default", login.password ? login.password : ""};
    return true;
}

Endpoint endpoint_copy(const Endpoint *e)
{
    return (Endpoint){e->embedded, e->transport, e->secure, e->host,  e->port,  e->path,   e->database,
                      e->settings, e->auth,      e->tls,    e->proxy, e->shown, e->address};
}

void endpoint_print_origin(Buf *out, const Endpoint *endpoint)
{
    size_t i = 0;
    while (schemes[i].transport != endpoint->transport || schemes[i].secure != endpoint->secure)
        i++;
    buf_format(out, strchr(endpoint->host, ':') ? "%s://[%s]:%u" : "%s://%s:%u", schemes[i].name, endpoint->host,
               (unsigned)endpoint->port);
}

bool endpoint_parse(Arena *arena, const char *url, Endpoint *endpoint, Error *err)
{
    *endpoint = (Endpoint){0};
    Str query = str_trim(str_of(url)), path = STR(""), authority = STR("");
    if (str_eq_nocase(query, STR("embedded"))) {
        *endpoint = (Endpoint){.embedded = true, .shown = "the embedded ClickHouse"};
        return true;
    }
    if (!parse_scheme(&query, endpoint, err))
        return false;
    str_next(&query, '?', &path);
    str_next(&path, '/', &authority);
    // Or a part of the password would be taken for the host, and shown.
    if (str_find(path, STR("@")) || str_find(query, STR("@")) || str_find(path, STR("#")))
        return fail(err, ERR_CONFIG, "in a URL's password, write / as %%2F, ? as %%3F, # as %%23 and @ as %%40");
    if (!parse_authority(arena, authority, endpoint, err) || !parse_path(arena, path, endpoint, err) ||
        !parse_query(arena, query, endpoint, err))
        return false;

    static const uint16_t ports[][2] = {[TRANSPORT_HTTP] = {80, 443}, [TRANSPORT_NATIVE] = {9000, 9440}};
    if (endpoint->port == 0)
        endpoint->port = ports[endpoint->transport][endpoint->secure];
    Buf shown = {.arena = arena};
    endpoint_print_origin(&shown, endpoint);
    endpoint->shown = buf_text(&shown);
    return true;
}

static bool add_auth(Endpoint *endpoint, const AuthOptions *auth, Error *err)
{
    if (!auth_check(auth, err))
        return false;
    if (auth->strategy == AUTH_NONE)
        return true;
    if (endpoint->embedded)
        return fail(err, ERR_CONFIG, "the embedded ClickHouse has a login of its own");
    if (endpoint->auth.strategy != AUTH_NONE)
        return fail(err, ERR_CONFIG, "the URL has credentials too; keep one of the two");
    if (endpoint->transport == TRANSPORT_NATIVE && auth->strategy != AUTH_BASIC)
        return fail(err, ERR_CONFIG, "the native protocol takes only the strategy `basic`");
    endpoint->auth = *auth;
    return true;
}

static bool add_tls(Endpoint *endpoint, const TlsOptions *tls, Error *err)
{
    // Beside an http URL they are let pass, as in Vector.
    bool given = tls->verify_certificate || tls->verify_hostname || tls->ca_file || tls->crt_file || tls->server_name;
    if (given && endpoint->transport == TRANSPORT_NATIVE && !endpoint->secure)
        return fail(err, ERR_CONFIG, "the URL does not ask for TLS; start it with clickhouses://");
    endpoint->tls = *tls;
    return tls_check(tls, err);
}

bool endpoint_configure(Endpoint *endpoint, const AuthOptions *auth, const TlsOptions *tls, const ProxyOptions *proxy,
                        Error *err)
{
    if (auth && !add_auth(endpoint, auth, err))
        return fail_in(err, "auth");
    if (tls && !add_tls(endpoint, tls, err))
        return fail_in(err, "tls");
    if (proxy)
        endpoint->proxy = *proxy;
    return true;
}

bool server_options_endpoints(ServerOptions *options, const ProxyOptions *global_proxy, Arena *arena,
                              Endpoints *endpoints, Error *err)
{
    if (!options->endpoint == (options->endpoints.count == 0))
        return fail(err, ERR_CONFIG, options->endpoint ? "give this or `endpoints`, not both" : "this is required");
    proxy_inherit(&options->proxy, global_proxy);
    TextList urls = options->endpoint ? (TextList){&options->endpoint, 1} : options->endpoints;
    *endpoints = (Endpoints){ARENA_ARRAY(arena, Endpoint, urls.count), urls.count};
    for (size_t i = 0; i < urls.count; i++) {
        Endpoint *endpoint = &endpoints->items[i];
        if (!endpoint_parse(arena, urls.items[i], endpoint, err) ||
            !endpoint_configure(endpoint, &options->auth, &options->tls, &options->proxy, err))
            return options->endpoint ? false : fail_in(err, "number %zu", i + 1);
        const char *database = endpoint->database, *first = endpoints->items->database;
        if (!options->endpoint && (endpoint->embedded || strcmp(database ? database : "", first ? first : "") != 0))
            return fail(err, ERR_CONFIG, "number %zu: all must be URLs that name the same database, or none", i + 1);
    }
    return true;
}
