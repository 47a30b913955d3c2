#include "net/client/dial.h"

#include "base/timestamp.h"
#include "base/wire.h"
#include "net/resolve.h"
#include "net/socket.h"
#include "net/tls.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <sys/un.h>

enum { CONTEXT_LIFE_MS = 60000 };

typedef struct {
    SSL_CTX *context;
    int64_t made_ms;
} SharedContext;

struct Line {
    Dialer *dialer;
    const DialOptions *options;
    LineHandler handler;
    enum { RESOLVING, CONNECTING, SHAKING_HANDS, OPEN } state;
    size_t address;
    Lookup *lookup;
    struct addrinfo *found, *untried;
    Socket socket;
    Watch readable, writable, timer;
    Buf unsent;
    bool has_failed; // and the timer will say so
    char *problem;
};

static SSL_CTX *make_context(const DialTls *tls, Error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!tls_configure(context, &tls->files, err) ||
        (tls->ciphers && !SSL_CTX_set_cipher_list(context, tls->ciphers) &&
         !fail(err, ERR_CONFIG, "none of the cipher suites is available: %s", tls_reason()))) {
        SSL_CTX_free(context);
        return NULL;
    }
    if (tls->min_version)
        SSL_CTX_set_min_proto_version(context, tls->min_version);
    if (tls->min_version && tls->min_version < TLS1_2_VERSION)
        SSL_CTX_set_security_level(context, 0);
    SSL_CTX_set_max_proto_version(context, tls->max_version);
    SSL_CTX_set_alpn_protos(context, (const uint8_t *)tls->alpn.ptr, (unsigned)tls->alpn.len);
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    return context;
}

static SSL_CTX *find_context(Dialer *dialer, const DialTls *tls, Error *err)
{
    const char *texts[] = {tls->files.ca_file, tls->files.crt_file, tls->files.key_file, tls->ciphers};
    AUTO(buf_free) Buf key = {0};
    buf_format(&key, "%d %d %d %.*s", tls_checks_chain(&tls->files), tls->min_version, tls->max_version,
               STR_ARG(tls->alpn));
    for (size_t i = 0; i < COUNT(texts); i++)
        wire_put_str(&key, str_of(texts[i] ? texts[i] : ""));
    MapEntry *entry = map_claim(&dialer->contexts, buf_str(&key));
    SharedContext *shared = entry->value = entry->value ? entry->value : NEW(SharedContext);
    if (!shared->context || monotonic_ms() - shared->made_ms > CONTEXT_LIFE_MS) {
        SSL_CTX_free(shared->context);
        *shared = (SharedContext){make_context(tls, err), monotonic_ms()};
    }
    return shared->context;
}

bool dialer_check(Dialer *dialer, const DialTls *tls, Error *err) { return find_context(dialer, tls, err); }

void dialer_free(Dialer *dialer)
{
    MAP_EACH (entry, &dialer->contexts) {
        SSL_CTX_free(((SharedContext *)entry->value)->context);
        free(entry->value);
    }
    map_free(&dialer->contexts);
}

const DialAddress *line_address(const Line *line) { return &line->options->addresses.items[line->address]; }
size_t line_unsent(const Line *line) { return line->unsent.len; }

static void hang_up(Line *line)
{
    watch_free(&line->readable);
    watch_free(&line->writable);
    lookup_release(&line->lookup);
    socket_close(&line->socket);
}

// Leaves the rest to the timer, so that no caller is called back.
static void note_failure(Line *line, const Error *err)
{
    hang_up(line);
    free(line->problem);
    line->problem = strdup(err->text);
    line->has_failed = true;
    watch_soon(&line->timer);
}

// Whether the line can go on after a call that halted so.
static bool survives(Line *line, Halt halt)
{
    if (halt == HALT_UNTIL_WRITABLE)
        watch_on(&line->writable);
    return !halt_is_final(halt);
}

ssize_t line_read(Line *line, char *into, size_t room, Error *err)
{
    size_t got;
    if (survives(line, socket_read(&line->socket, into, room, &got, err)))
        return (ssize_t)got;
    if (got == 0)
        return -1;
    note_failure(line, err); // what came before it counts
    return (ssize_t)got;
}

// After an error in writing there may still be input, and reading it will meet the error too.
static void send_unsent(Line *line)
{
    Str left = buf_str(&line->unsent);
    Error err;
    if (halt_is_final(socket_write(&line->socket, &left, &err)) || left.len == 0) {
        watch_off(&line->writable);
        buf_clear(&line->unsent, 0);
    } else {
        watch_on(&line->writable);
        buf_drop_front(&line->unsent, line->unsent.len - left.len);
    }
}

void line_write(Line *line, Str bytes)
{
    buf_add(&line->unsent, bytes);
    if (!line->has_failed)
        send_unsent(line);
}

static bool start_tls(Line *line, Error *err)
{
    const DialTls *tls = line->options->tls;
    SSL_CTX *context = find_context(line->dialer, tls, err);
    line->state = SHAKING_HANDS;
    return context && tls_aim(line->socket.tls = SSL_new(context), line->socket.fd,
                              line_address(line)->port ? line_address(line)->host : "localhost", &tls->files, err);
}

static bool advance(Line *line, Error *err)
{
    watch_off(&line->writable);
    if (line->state == CONNECTING) {
        if (!socket_has_connected(&line->socket, err))
            return fail_in(err, "connecting");
        if (line->options->tls && !start_tls(line, err))
            return false;
    }
    ERR_clear_error();
    int result = line->socket.tls ? SSL_connect(line->socket.tls) : 1;
    if (result != 1)
        return survives(line, socket_explain(&line->socket, result, HALT_UNTIL_READABLE, err)) ||
               tls_explain_handshake(line->socket.tls, err);
    line->state = OPEN;
    watch_off(&line->timer);
    line->handler.connected(line->handler.context);
    return true;
}

static void on_ready(Line *line, bool is_readable)
{
    Error err;
    if (line->state == OPEN && is_readable)
        line->handler.readable(line->handler.context);
    else if (line->state == OPEN)
        send_unsent(line);
    else if (!advance(line, &err))
        note_failure(line, &err);
}

static void on_readable(void *line) { on_ready(line, true); }
static void on_writable(void *line) { on_ready(line, false); }

static void set_option(int fd, int level, int name, int64_t value)
{
    setsockopt(fd, level, name, &(int){(int)MIN(value, INT16_MAX)}, sizeof(int));
}

static void connect_to(Line *line, const struct sockaddr *address, socklen_t len)
{
    Error err;
    line->state = CONNECTING;
    if (!socket_start_connecting(&line->socket, address, len, &err)) {
        error_wrap(&err, "connecting");
        note_failure(line, &err);
        return;
    }
    int64_t keepalive_s = (line->options->keepalive_ms + 999) / 1000;
    set_option(line->socket.fd, SOL_SOCKET, SO_KEEPALIVE, keepalive_s > 0);
    set_option(line->socket.fd, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_s);
    set_option(line->socket.fd, IPPROTO_TCP, TCP_KEEPINTVL, keepalive_s);
    watch_fd(&line->readable, line->dialer->loop, line->socket.fd, EV_READ, on_readable, line);
    watch_fd(&line->writable, line->dialer->loop, line->socket.fd, EV_WRITE, on_writable, line);
}

static void try_next_found(Line *line)
{
    const struct addrinfo *address = line->untried;
    line->untried = address->ai_next;
    watch_after(&line->timer, line->options->timeout_ms);
    connect_to(line, address->ai_addr, address->ai_addrlen);
}

static void on_resolved(void *context)
{
    Line *line = context;
    Error err;
    if (line->found)
        freeaddrinfo(line->found);
    line->untried = line->found = lookup_take(line->lookup, &err);
    hang_up(line);
    if (line->found)
        try_next_found(line);
    else
        note_failure(line, &err);
}

static void try_address(Line *line)
{
    const DialAddress *address = line_address(line);
    watch_after(&line->timer, line->options->timeout_ms);
    if (address->port == 0) {
        struct sockaddr_un local = {AF_UNIX};
        snprintf(local.sun_path, sizeof local.sun_path, "%s", address->host);
        connect_to(line, (const struct sockaddr *)&local, sizeof local);
        return;
    }
    line->state = RESOLVING;
    int fd = lookup_pending_fd(line->lookup = lookup_start(address->host, address->port));
    if (fd >= 0)
        watch_fd(&line->readable, line->dialer->loop, fd, EV_READ, on_resolved, line);
    else
        on_resolved(line);
}

static void on_timer(void *context)
{
    static const char *const doings[] = {"resolving the name", "connecting", "starting TLS"};
    Line *line = context;
    Error err;
    if (line->has_failed)
        error_set(&err, ERR_RETRY, "%s", line->problem);
    else
        error_set(&err, ERR_RETRY, "%s: no answer in %g s", doings[line->state],
                  (double)line->options->timeout_ms / 1000);
    hang_up(line);
    watch_off(&line->timer);
    line->has_failed = false;
    if (line->state != OPEN && line->untried) {
        try_next_found(line);
    } else if (line->state != OPEN && line->address + 1 < line->options->addresses.count) {
        line->address++;
        try_address(line);
    } else {
        line->has_failed = true;
        line->handler.failed(line->handler.context, &err);
    }
}

Line *line_dial(Dialer *dialer, const DialOptions *options, LineHandler handler)
{
    Line *line = NEW(Line);
    *line = (Line){dialer, options, handler, .socket.fd = -1};
    watch_timer(&line->timer, dialer->loop, on_timer, line);
    try_address(line);
    return line;
}

void line_close(Line *line)
{
    hang_up(line);
    watch_free(&line->timer);
    if (line->found)
        freeaddrinfo(line->found);
    buf_free(&line->unsent);
    free(line->problem);
    free(line);
}
