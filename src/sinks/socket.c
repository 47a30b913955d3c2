#include "base/file.h"
#include "net/resolve.h"
#include "net/tcp.h"
#include "net/tls.h"
#include "sinks/gather.h"

#include <errno.h>
#include <sys/un.h>

enum { TIMEOUT_MS = 60000, MAX_UDP_BYTES = 65507 };

typedef struct {
    enum { MODE_TCP, MODE_UDP, MODE_UNIX_DATAGRAM, MODE_UNIX_STREAM, MODE_UNIX } mode;
    const char *address, *path;
    Encoding encoding;
    Switch tls_enabled;
    TlsOptions tls;

    HostPort peer;
    struct sockaddr_un local;
    const Cancel *cancel;
} Socket;

typedef struct {
    Tcp *tcp;
    int fd; // of any other mode
    bool has_fd;
} Connection;

static bool is_datagrams(const Socket *s) { return s->mode == MODE_UDP || s->mode == MODE_UNIX_DATAGRAM; }

static bool socket_prepare(void *self, Setup *setup)
{
    Socket *s = self;
    Error err;
    bool is_local = s->mode >= MODE_UNIX_DATAGRAM;
    if (is_local ? !s->path || s->address : !s->address || s->path)
        return setup_fail(setup, "mode", "this mode needs %s",
                          is_local ? "`path`, and no `address`" : "`address`, and no `path`");
    if (is_local && strlen(s->path) >= sizeof s->local.sun_path)
        return setup_fail(setup, "path", "a socket's path has at most %zu bytes", sizeof s->local.sun_path - 1);
    if (is_local)
        memcpy(s->local.sun_path, s->path, strlen(s->path));
    else if (!host_port_parse(str_of(s->address), &s->peer, &err))
        return setup_fail(setup, "address", "%s", err.text);
    s->local.sun_family = AF_UNIX;
    if (s->tls_enabled == SWITCH_ON && s->mode != MODE_TCP)
        return setup_fail(setup, "tls", "this is only for the mode `tcp`");
    if (!tls_check(&s->tls, &err))
        return setup_fail(setup, "tls", "%s", err.text);
    if (!encoding_prepare(&s->encoding, setup))
        return false;
    if (s->mode == MODE_UDP && !node_get(setup->node, "framing"))
        s->encoding.framing.terminator = STR("");
    return true;
}

static bool socket_start(void *self, Sink *sink, __attribute__((unused)) Pace *pace, __attribute__((unused)) Error *err)
{
    ((Socket *)self)->cancel = sink_cancel(sink);
    return true;
}

static void socket_encode(void *self, void *state, Work *work, const Event *events, size_t count)
{
    const Socket *s = self;
    Pile *pile = gather_pile(state, STR(""));
    for (const Event *event = events; event < events + count; event++) {
        Buf frame = {.arena = work_arena(work)};
        Error err;
        if (encoding_write(&s->encoding, work_arena(work), event, &frame, &err) &&
            (!is_datagrams(s) || frame.len <= MAX_UDP_BYTES ||
             fail(&err, ERR_DATA, "its %zu bytes do not fit in a datagram", frame.len)))
            pile_add_record(pile, buf_str(&frame));
        else
            work_reject(work, event, (Fault){.reason = err.text});
        pile_check(pile, work, NULL);
    }
}

static void disconnect(void *sender)
{
    Connection *connection = sender;
    tcp_close(connection->tcp);
    if (connection->has_fd)
        fd_close(&connection->fd);
    *connection = (Connection){0};
}

static bool connect_fd(const Socket *s, Connection *connection, const struct sockaddr *to, socklen_t len, Error *err)
{
    connection->fd =
        socket(to->sa_family, (is_datagrams(s) ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    connection->has_fd = true;
    return (connection->fd >= 0 && connect(connection->fd, to, len) == 0) || fail_errno(err, "connecting");
}

static bool connect_peer(const Socket *s, Connection *connection, Patience patience, Error *err)
{
    // Writing to a connection that the peer has closed would seem to work, once.
    if (connection->tcp && tcp_is_closed(connection->tcp))
        disconnect(connection);
    if (connection->tcp || connection->has_fd)
        return true;
    if (s->mode == MODE_TCP)
        return (connection->tcp = tcp_open(s->peer.host, NULL, s->peer.port,
                                           s->tls_enabled == SWITCH_ON ? &s->tls : NULL, patience, err));
    if (s->mode != MODE_UDP)
        return connect_fd(s, connection, (const struct sockaddr *)&s->local, sizeof s->local, err);
    struct addrinfo *found = resolve(s->peer.host, s->peer.port, patience, err);
    bool ok = found && connect_fd(s, connection, found->ai_addr, found->ai_addrlen, err);
    if (found)
        freeaddrinfo(found);
    return ok;
}

static bool send_bytes(const Connection *connection, Str bytes, Patience patience, Error *err)
{
    if (connection->tcp)
        return tcp_write(connection->tcp, &bytes, 1, patience, err);
    while (bytes.len > 0) {
        ssize_t sent = send(connection->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
        if (sent < 0 &&
            !(errno == EAGAIN ? patience_wait(patience, connection->fd, POLLOUT, err) : fail_errno(err, "sending")))
            return false;
        bytes = str_skip(bytes, (size_t)MAX(sent, 0));
    }
    return true;
}

// A host at which nothing listens for UDP says so only afterwards.
static bool check_refusal(const Connection *connection, Error *err)
{
    int problem = 0;
    getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    return problem == 0 || fail(err, ERR_RETRY, "sending: %s", strerror(problem));
}

static bool socket_deliver(void *self, Parcel *parcel, Error *err)
{
    const Socket *s = self;
    Connection *connection = parcel->sender;
    Patience patience = patience_of(TIMEOUT_MS, s->cancel);
    Records records = parcel_records(parcel);
    Buf stream = {.arena = parcel->arena};
    bool ok = connect_peer(s, connection, patience, err);
    for (size_t i = 0; ok && i < records.count; i++) {
        if (is_datagrams(s))
            ok = send_bytes(connection, records.items[i], patience, err);
        else
            buf_add(&stream, records.items[i]);
    }
    if (ok &&
        (is_datagrams(s) ? check_refusal(connection, err) : send_bytes(connection, buf_str(&stream), patience, err)))
        return true;
    disconnect(connection);
    err->kind = ERR_RETRY;
    return fail_in(err, "%s", s->path ? s->path : s->address);
}

static bool socket_reach(void *self, Patience patience, Error *err)
{
    Connection connection = {0};
    bool ok = connect_peer(self, &connection, patience, err);
    disconnect(&connection);
    return ok;
}

static const Option tls_switch_options[] = {
    OPTION_NAMED("enabled", Socket, tls_enabled, OPT_SWITCH, NULL, "Whether to use TLS."),
    OPTION_INLINE(Socket, tls, tls_options),
    {0},
};

static const Option options[] = {
    OPTION(Socket, mode, OPT_CHOICE, NULL, "`unix` is `unix_stream`. A datagram holds one event.",
           CHOICES("tcp", "udp", "unix_datagram", "unix_stream", "unix"), .required = true),
    OPTION(Socket, address, OPT_TEXT, NULL, "HOST:PORT, for `tcp` and `udp`."),
    OPTION(Socket, path, OPT_TEXT, NULL, "Of a Unix socket."),
    OPTION_INLINE(Socket, encoding, encoding_options),
    OPTION_SUBTABLE("tls", "For `tcp`.", tls_switch_options),
    OPTION_IGNORED("keepalive", "a connection is checked before each use"),
    OPTION_IGNORED("send_buffer_bytes", "the kernel sizes the buffer"),
    {0},
};

const SinkType socket_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "socket",
                  .help = "Write events to a TCP, UDP or Unix socket.",
                  .size = sizeof(Socket),
                  .options = options,
                  .takes = EVENT_ANY,
                  .prepare = socket_prepare},
    .reach = socket_reach,
    .start = socket_start,
    GATHERER,
    .encode = socket_encode,
    .sender_size = sizeof(Connection),
    .deliver = socket_deliver,
    .sender_release = disconnect,
};
