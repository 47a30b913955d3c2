// The HTTP server and its connections. call.c has their requests.
#include "net/server/link.h"

#include "base/encoding.h"
#include "base/thread.h"

enum {
    DEFAULT_TIMEOUT_MS = 60000,
    IDLE_MS = 600000, // longer than clients keep a connection, so that it is they who close it
    LAST_CALL_MS = 50,
    GRACE_MS = 5000,
};
static const size_t default_max_body_bytes = 64 * MIB;

void link_await(Link *link, bool is_in_request)
{
    stream_expire_in(link->stream, is_in_request      ? link->server->options.timeout_ms
                                   : link->is_retired ? LAST_CALL_MS
                                                      : IDLE_MS);
}

static void *link_opened(void *server, Stream *stream)
{
    Link *link = NEW(Link);
    *link = (Link){server, stream};
    link_await(link, true);
    return link;
}

// HTTP/2 starts with "PRI ", which is no method of HTTP/1.
static void choose_version(Link *link, Str *bytes)
{
    Str more = str_take(*bytes, sizeof link->first - link->first_len);
    mem_copy(link->first + link->first_len, more.ptr, more.len);
    *bytes = str_skip(*bytes, more.len);
    if ((link->first_len += more.len) < sizeof link->first)
        return;
    Str first = {link->first, link->first_len};
    link->version = str_is(first, "PRI ") ? &http_2 : &http_1;
    link->version->start(link);
    link->version->take(link, first);
}

static void link_readable(void *state)
{
    Link *link = state;
    size_t room = SERVER_READ_BYTES;
    char *into = link->version && link->version->landing ? link->version->landing(link, &room) : NULL;
    if (!into)
        into = link->server->scratch;
    ssize_t got = room > 0 ? stream_read(link->stream, into, room) : 0;
    if (got < 0) {
        stream_close(link->stream);
        return;
    }
    Str bytes = {into, (size_t)got};
    if (!link->version)
        choose_version(link, &bytes);
    if (link->version)
        link->version->take(link, bytes);
}

static void link_expired(void *state)
{
    Link *link = state;
    if (link->version) {
        link->version->expire(link);
        return;
    }
    if (!link->is_retired)
        stream_complain(link->stream, "dropped: it sent no request in time (timeout_secs)");
    stream_close(link->stream);
}

static void link_retire(void *state)
{
    Link *link = state;
    link->is_retired = true;
    link->version ? link->version->retire(link) : link_await(link, false);
}

static void link_closed(void *state)
{
    Link *link = state;
    if (link->version)
        link->version->release(link);
    free(link);
}

static const Protocol protocol = {
    link_opened, link_readable, link_expired, link_retire, link_closed, STR_INIT("\x08http/1.1\x02h2"),
};

static void server_free(HttpServer *server)
{
    for (size_t i = 0; i < server->spare_count; i++)
        buf_free(&server->spares[i]);
    if (server->own_loop)
        loop_free(server->own_loop);
    buf_free(&server->credentials);
    free(server->scratch);
    free(server);
}

static void *serve(void *argument)
{
    HttpServer *server = argument;
    loop_run_until(server->own_loop, cancel_fd(server->stop));
    listener_close(server->listener, GRACE_MS);
    return NULL;
}

HttpServer *http_server_open(Loop *loop, const char *id, const HttpServerOptions *options, HttpHandler handler,
                             Error *err)
{
    const LoginOptions *auth = &options->auth;
    if (auth->source && !handler.admit) {
        error_set(err, ERR_CONFIG, "auth: only a source can take the strategy `custom`");
        return NULL;
    }
    HttpServer *server = NEW(HttpServer);
    *server = (HttpServer){*options, handler, .scratch = mem_resize(NULL, SERVER_READ_BYTES)};
    if (!options->max_body_bytes)
        server->options.max_body_bytes = default_max_body_bytes;
    if (!options->timeout_ms)
        server->options.timeout_ms = DEFAULT_TIMEOUT_MS;
    if (auth->token) {
        buf_add_text(&server->credentials, auth->token);
    } else if (auth->username) {
        AUTO(buf_free) Buf pair = {0};
        buf_format(&pair, "%s:%s", auth->username, auth->password);
        base64_encode(&server->credentials, buf_str(&pair), BASE64_STANDARD, true);
    }
    if (!loop)
        loop = server->own_loop = loop_new();
    if (!(server->listener = listener_open(loop, id, &server->options.listen, &protocol, server, err))) {
        server_free(server);
        return NULL;
    }
    if (server->own_loop) {
        server->stop = cancel_new();
        server->thread = thread_start("http", serve, server);
    }
    return server;
}

void http_server_close(HttpServer *server)
{
    if (!server)
        return;
    if (server->own_loop) {
        cancel_fire(server->stop);
        pthread_join(server->thread, NULL);
        cancel_free(server->stop);
    } else {
        listener_close(server->listener, GRACE_MS);
    }
    server_free(server);
}

bool http_server_check(const HttpServerOptions *options, Error *err)
{
    const LoginOptions *auth = &options->auth;
    bool is_basic = auth->username || auth->password;
    unsigned given = is_basic ? LOGIN_BASIC : auth->token ? LOGIN_BEARER : auth->source ? LOGIN_CUSTOM : LOGIN_UNSET;
    if (is_basic + !!auth->token + !!auth->source > 1 || (is_basic && !(auth->username && auth->password)) ||
        (auth->strategy && auth->strategy != given))
        return fail(err, ERR_CONFIG, "auth: `basic` takes username and password, `bearer` token, and `custom` source");
    if (auth->token && !*auth->token)
        return fail(err, ERR_CONFIG, "auth: the token is empty");
    if (options->max_body_bytes > GIB)
        return fail(err, ERR_CONFIG, "max_body_bytes: must be at most 1GiB");
    return listen_check(&options->listen, err);
}

static const Option login_options[] = {
    OPTION(LoginOptions, strategy, OPT_CHOICE, "auto", "`auto` goes by which of the others are given.",
           CHOICES("auto", "basic", "bearer", "custom")),
    OPTION(LoginOptions, username, OPT_TEXT, NULL, "For `basic`.", .alias = "user"),
    OPTION(LoginOptions, password, OPT_SECRET, NULL, "For `basic`."),
    OPTION(LoginOptions, token, OPT_SECRET, NULL, "For `bearer`."),
    OPTION(
        LoginOptions, source, OPT_SECRET, NULL,
        "For `custom`, in a source: VRL that gives true to let a request in, by `.headers`, `.address` and `.path`."),
    {0},
};

const Option http_server_options[] = {
    OPTION(HttpServerOptions, auth, OPT_GROUP, NULL, "The login that clients must give.", .group = login_options),
    OPTION(HttpServerOptions, max_body_bytes, OPT_BYTES, "64MiB",
           "A request that is larger, as sent or once decompressed, is refused.", .positive = true),
    OPTION_NAMED("timeout_secs", HttpServerOptions, timeout_ms, OPT_SECONDS, "60",
                 "A client gets this long for a request's head, and for each 4 KiB of its body.", .positive = true),
    OPTION_INLINE(HttpServerOptions, listen, listen_options),
    {0},
};
