#include "net/server/stream.h"

#include "base/fold.h"
#include "base/timestamp.h"
#include "net/server/acceptor.h"
#include "net/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    HANDSHAKE_MS = 30000,
    WRITE_MS = 30000,
    LINGER_MS = 2000,
    EVICTABLE_MS = 10000, // of silence, after which a connection must yield its place to a new one
    ACCEPT_PAUSE_MS = 100,
    MAX_CONNECTIONS = 50000,
};

struct Stream {
    Listener *listener;
    TAILQ_ENTRY(Stream) link;
    Socket socket;
    Peer peer;
    void *state; // the protocol's, from the end of the handshake until closed()
    enum { SHAKING_HANDS, OPEN, CLOSING, LINGERING } phase;
    bool is_paused, is_broken, has_ended, is_retired;
    int64_t heard_ms;
    Buf unsent;
    Watch input, output, deadline, chores, age;
};

struct Listener {
    Loop *loop;
    const char *id;
    const ListenOptions *options;
    const Protocol *protocol;
    void *context;
    int fd;
    Acceptor tls;
    TAILQ_HEAD(, Stream) streams; // the longest silent first
    size_t count, limit;
    Watch arrivals, pause;
    bool is_closing;
    LogGate gate;
};

const Peer *stream_peer(const Stream *stream) { return &stream->peer; }
int stream_fd(const Stream *stream) { return stream->socket.fd; }

void stream_complain(Stream *stream, const char *format, ...)
{
    Error what;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&what, ERR_DATA, format, arguments);
    va_end(arguments);
    log_folded(stream->listener->id, cause_of(str_of(what.text)), "client %s: %s", stream->peer.host, what.text);
}

static void release_state(Stream *stream)
{
    void *state = stream->state;
    stream->state = NULL;
    if (state)
        stream->listener->protocol->closed(state);
}

static void stream_free(Stream *stream)
{
    stream->phase = LINGERING;
    release_state(stream);
    TAILQ_REMOVE(&stream->listener->streams, stream, link);
    stream->listener->count--;
    Watch *watches[] = {&stream->input, &stream->output, &stream->deadline, &stream->chores, &stream->age};
    for (size_t i = 0; i < COUNT(watches); i++)
        watch_free(watches[i]);
    socket_close(&stream->socket);
    buf_free(&stream->unsent);
    free(stream);
}

static void mark_broken(Stream *stream)
{
    stream->is_broken = true;
    buf_free(&stream->unsent);
}

static bool wants_input(const Stream *stream)
{
    return stream->phase == OPEN && !stream->is_paused && stream->unsent.len == 0;
}

// What it means for the stream that a call halted so.
static ssize_t explain(Stream *stream, Halt halt, const Error *err)
{
    if (halt == HALT_UNTIL_WRITABLE)
        watch_on(&stream->output);
    if (halt == HALT_BAD_TLS)
        stream_complain(stream, "%s", err->text);
    return !halt_is_final(halt) ? STREAM_DRY : halt == HALT_ENDED ? STREAM_ENDED : STREAM_BROKEN;
}

ssize_t stream_read(Stream *stream, char *into, size_t room)
{
    size_t total;
    Error err;
    ssize_t why = explain(stream, socket_read(&stream->socket, into, room, &total, &err), &err);
    if (why == STREAM_BROKEN)
        mark_broken(stream);
    if (why != STREAM_DRY) {
        stream->has_ended = true;
        total > 0 ? watch_soon(&stream->input) : stream_pause(stream);
    }
    if (total == 0)
        return why;
    stream->heard_ms = monotonic_ms();
    TAILQ_REMOVE(&stream->listener->streams, stream, link);
    TAILQ_INSERT_TAIL(&stream->listener->streams, stream, link);
    return (ssize_t)total;
}

// Gives what the socket would not take.
static Str send_some(Stream *stream, Str bytes)
{
    Error err;
    if (!stream->is_broken && explain(stream, socket_write(&stream->socket, &bytes, &err), &err) == STREAM_DRY)
        return bytes;
    mark_broken(stream);
    return STR("");
}

void stream_write(Stream *stream, Str bytes)
{
    if (stream->phase != OPEN)
        return;
    if (stream->unsent.len == 0) {
        if ((bytes = send_some(stream, bytes)).len == 0)
            return;
        watch_off(&stream->input);
        watch_on(&stream->output);
        watch_after(&stream->chores, WRITE_MS);
    }
    buf_add(&stream->unsent, bytes);
}

void stream_pause(Stream *stream) { stream->is_paused = true; }

void stream_resume(Stream *stream, bool holds_input)
{
    stream->is_paused = false;
    if (wants_input(stream))
        watch_on(&stream->input);
    if (holds_input)
        watch_soon(&stream->input);
}

void stream_expire_in(Stream *stream, int64_t ms)
{
    if (stream->phase <= OPEN)
        ms ? watch_after(&stream->deadline, ms) : watch_off(&stream->deadline);
}

void stream_end_output(Stream *stream)
{
    if (stream->socket.tls && !stream->is_broken && SSL_shutdown(stream->socket.tls) < 0)
        ERR_clear_error();
    shutdown(stream->socket.fd, SHUT_WR);
}

void stream_close(Stream *stream)
{
    if (stream->phase > OPEN)
        return;
    stream->phase = CLOSING;
    watch_off(&stream->deadline);
    if (stream->unsent.len == 0)
        watch_soon(&stream->chores);
}

// Closing a socket with unread input resets it, and the client might never see the refusal that it was just sent.
static void linger(Stream *stream)
{
    stream->phase = LINGERING;
    release_state(stream);
    stream_end_output(stream);
    if (stream->has_ended || stream->is_broken || stream->listener->is_closing) {
        stream_free(stream);
        return;
    }
    watch_on(&stream->input);
    watch_after(&stream->deadline, LINGER_MS);
}

static void on_chores(void *argument)
{
    Stream *stream = argument;
    if (stream->unsent.len > 0) {
        stream_complain(stream, "dropped: it does not read its answers");
        stream_free(stream);
    } else if (stream->phase == CLOSING) {
        linger(stream);
    }
}

static void retire(void *argument)
{
    Stream *stream = argument;
    if (stream->phase == OPEN && !stream->is_retired)
        stream->listener->protocol->retire(stream->state);
    stream->is_retired |= stream->phase == OPEN;
}

static void begin(Stream *stream)
{
    const Listener *listener = stream->listener;
    stream->phase = OPEN;
    watch_off(&stream->deadline);
    stream->state = listener->protocol->opened(listener->context, stream);
    int64_t age_ms = listener->options->max_age_ms;
    if (listener->is_closing) {
        retire(stream);
    } else if (age_ms) {
        watch_timer(&stream->age, listener->loop, retire, stream);
        watch_after(&stream->age, age_ms - age_ms / 10 + arc4random_uniform((uint32_t)(age_ms / 5) + 1));
    }
}

static void shake_hands(Stream *stream)
{
    Error err;
    int result = SSL_accept(stream->socket.tls);
    if (result == 1) {
        begin(stream);
    } else if (explain(stream, socket_explain(&stream->socket, result, HALT_UNTIL_READABLE, &err), &err) !=
               STREAM_DRY) {
        SSL_free(stream->socket.tls);
        stream->socket.tls = NULL;
        stream_close(stream);
    }
}

static void on_input(void *argument)
{
    Stream *stream = argument;
    if (wants_input(stream)) {
        stream->listener->protocol->readable(stream->state);
    } else if (stream->phase == SHAKING_HANDS) {
        shake_hands(stream);
    } else if (stream->phase != LINGERING) {
        watch_off(&stream->input); // only now, as most pauses end before anything comes
    } else {
        char unwanted[64 * KIB];
        ssize_t got = read(stream->socket.fd, unwanted, sizeof unwanted);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            stream_free(stream);
    }
}

static void on_output(void *argument)
{
    Stream *stream = argument;
    size_t left = send_some(stream, buf_str(&stream->unsent)).len;
    if (left > 0) {
        buf_drop_front(&stream->unsent, stream->unsent.len - left);
        watch_after(&stream->chores, WRITE_MS);
        return;
    }
    buf_free(&stream->unsent);
    watch_off(&stream->output);
    watch_soon(&stream->chores);
    watch_on(&stream->input);
    watch_soon(&stream->input);
}

static bool has_input(const Stream *stream)
{
    int waiting = 0;
    return ioctl(stream->socket.fd, FIONREAD, &waiting) == 0 && waiting > 0;
}

static void on_deadline(void *argument)
{
    Stream *stream = argument;
    if (stream->phase == OPEN && wants_input(stream) && has_input(stream)) {
        watch_after(&stream->deadline, 100); // it is we who are behind
    } else if (stream->phase == OPEN) {
        stream->listener->protocol->expired(stream->state);
    } else {
        if (stream->phase == SHAKING_HANDS)
            stream_complain(stream, "dropped: it did not finish the TLS handshake in time");
        stream_free(stream);
    }
}

static bool make_room(Listener *listener)
{
    Stream *quietest = TAILQ_FIRST(&listener->streams);
    if (monotonic_ms() - quietest->heard_ms < EVICTABLE_MS || has_input(quietest))
        return false;
    stream_complain(quietest, "dropped for a new client, being the longest silent of %zu (connection_limit)",
                    listener->limit);
    stream_free(quietest);
    return true;
}

static bool admit(Listener *listener, Stream *stream)
{
    if (!listener->options->path && !peer_is_permitted(&stream->peer, listener->options))
        stream_complain(stream, "refused: it is not in permit_origin");
    else if (listener->count >= listener->limit && !make_room(listener))
        stream_complain(stream, "refused: there are %zu connections already (connection_limit)", listener->limit);
    else
        return true;
    return false;
}

static void welcome(Listener *listener, int fd, Peer peer)
{
    Stream *stream = NEW(Stream);
    *stream = (Stream){listener, .socket.fd = fd, .peer = peer, .heard_ms = monotonic_ms()};
    if (!admit(listener, stream)) {
        // A reset, so that a sender's first write fails rather than seem to have been taken.
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        close(fd);
        free(stream);
        return;
    }
    TAILQ_INSERT_TAIL(&listener->streams, stream, link);
    listener->count++;
    watch_fd(&stream->input, listener->loop, fd, EV_READ, on_input, stream);
    watch_fd(&stream->output, listener->loop, fd, EV_WRITE, on_output, stream);
    watch_off(&stream->output);
    watch_timer(&stream->deadline, listener->loop, on_deadline, stream);
    watch_timer(&stream->chores, listener->loop, on_chores, stream);
    if (!listener->tls.context) {
        begin(stream);
        return;
    }
    stream->socket.tls = acceptor_accept(&listener->tls, listener->id);
    SSL_set_fd(stream->socket.tls, fd);
    watch_after(&stream->deadline, listener->options->handshake_ms ? listener->options->handshake_ms : HANDSHAKE_MS);
}

static void on_arrivals(void *argument)
{
    Listener *listener = argument;
    for (size_t taken = 0; taken < (listener->is_closing ? MAX_CONNECTIONS : 256); taken++) {
        struct sockaddr_storage address = {0};
        socklen_t len = sizeof address;
        int fd = accept4(listener->fd, (struct sockaddr *)&address, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            welcome(listener, fd, peer_of(&address, len));
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED) {
            log_gated(&listener->gate, LOG_WARN, listener->id,
                      "new clients must wait: %m. Raise the limit on open files, or lower connection_limit");
            watch_off(&listener->arrivals);
            watch_after(&listener->pause, ACCEPT_PAUSE_MS);
            return;
        }
    }
}

static void on_pause_end(void *listener) { watch_on(&((Listener *)listener)->arrivals); }

Listener *listener_open(Loop *loop, const char *id, const ListenOptions *options, const Protocol *protocol,
                        void *context, Error *err)
{
    Listener *listener = NEW(Listener);
    *listener = (Listener){loop, id, options, protocol, context, .limit = options->connection_limit};
    TAILQ_INIT(&listener->streams);
    if ((listen_has_tls(options) && !acceptor_open(&listener->tls, &options->tls.files, protocol->alpn, err)) ||
        (listener->fd = listen_bind(options, SOCK_STREAM, err)) < 0) {
        acceptor_close(&listener->tls);
        free(listener);
        return NULL;
    }
    // Half, so that no crowd of clients can leave the spool and the sinks without descriptors.
    struct rlimit files = {1024};
    getrlimit(RLIMIT_NOFILE, &files);
    if (!listener->limit)
        listener->limit = MIN(files.rlim_cur / 2, MAX_CONNECTIONS);
    // Connections inherit these.
    int idle_secs = options->keepalive_ms ? (int)MIN(options->keepalive_ms / 1000 + 1, INT16_MAX) : 300;
    setsockopt(listener->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(listener->fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_secs, sizeof idle_secs);
    setsockopt(listener->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    watch_fd(&listener->arrivals, loop, listener->fd, EV_READ, on_arrivals, listener);
    watch_timer(&listener->pause, loop, on_pause_end, listener);
    log_info(id, "listening on %s", listen_place(options));
    return listener;
}

static void on_grace_end(void *is_over) { *(bool *)is_over = true; }

void listener_close(Listener *listener, int64_t grace_ms)
{
    if (!listener)
        return;
    // Those in the backlog have connected, as far as they know, and may have sent all that they had.
    listener->is_closing = true;
    on_arrivals(listener);
    watch_free(&listener->arrivals);
    watch_free(&listener->pause);
    listen_unbind(listener->options, listener->fd);

    for (Stream *stream = TAILQ_FIRST(&listener->streams); stream; stream = TAILQ_NEXT(stream, link))
        stream->phase == OPEN ? retire(stream) : watch_after(&stream->deadline, stream->phase == LINGERING ? 0 : 500);
    bool is_over = false;
    AUTO(watch_free) Watch grace;
    watch_timer(&grace, listener->loop, on_grace_end, &is_over);
    watch_after(&grace, grace_ms);
    while (listener->count > 0 && !is_over)
        loop_step(listener->loop);
    for (Stream *stream = TAILQ_FIRST(&listener->streams), *next; stream; stream = next) {
        next = TAILQ_NEXT(stream, link);
        stream_free(stream);
    }
    acceptor_close(&listener->tls);
    free(listener);
}
