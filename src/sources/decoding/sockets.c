#include "sources/decoding/sockets.h"

#include "base/log.h"
#include "base/number.h"
#include "sources/decoding/feed.h"

#include <linux/sock_diag.h>

enum {
    READ_BYTES = 256 * 1024,
    DATAGRAM_MAX_BYTES = 256 * 1024, // a Unix socket's can be longer than UDP's
    DATAGRAMS_AT_ONCE = 32,
    QUIET_MS = 200, // after which, when stopping, a client is taken to have nothing more on its way
};

typedef struct {
    const SocketOptions *options;
    const Decoder *decoder;
    const char *id;
    Inlet *inlet;
    size_t held_bytes; // in unfinished frames

    int fd; // for datagrams, as are the rest
    char *scratch;
    uint32_t dropped;
    LogGate gate, drop_gate;
} Sockets;

typedef struct {
    Sockets *sockets;
    Stream *stream;
    Feed feed;
    int64_t patience_ms;
} Client;

static void set_peer(LogFields *fields, const Sockets *sockets, const Peer *peer, Batch *batch)
{
    Value host = value_string(arena_copy(&batch->arena, str_of(peer->host)));
    fields->values[FIELD_HOST] = fields->values[FIELD_PEER_HOST] = host;
    fields->values[FIELD_PEER_PORT] = sockets->options->listen.path ? value_null() : value_int(peer->port);
}

static void *client_opened(void *context, Stream *stream)
{
    Sockets *sockets = context;
    Client *client = NEW(Client);
    *client =
        (Client){sockets, stream, {sockets->decoder, sockets->decoder->fields}, sockets->options->idle_timeout_ms};
    client->feed.is_cut_short = sockets->options->needs_delimiter;
    stream_expire_in(stream, client->patience_ms);
    return client;
}

static void land(Client *client, Batch *batch, size_t count, FeedState state)
{
    Sockets *sockets = client->sockets;
    set_peer(&client->feed.fields, sockets, stream_peer(client->stream), batch);
    sockets->held_bytes -= client->feed.unfinished.len;
    feed_landed(&client->feed, batch, count, state);
    sockets->held_bytes += client->feed.unfinished.len;
}

static void client_readable(void *state)
{
    Client *client = state;
    Batch *batch = inlet_batch(client->sockets->inlet);
    ssize_t got = stream_read(client->stream, feed_landing(&client->feed, batch, READ_BYTES), READ_BYTES);
    if (got > 0 || got == STREAM_ENDED)
        land(client, batch, (size_t)MAX(got, 0), got > 0 ? FEED_OPEN : FEED_ENDED);
    if (got > 0 && client->patience_ms)
        stream_expire_in(client->stream, client->patience_ms);
    bool is_greedy = client->sockets->held_bytes > FRAME_MAX_BYTES + 2 * MIB && client->feed.unfinished.len > 16 * KIB;
    if (is_greedy)
        stream_complain(client->stream, "dropped: it is in a long frame, and all clients' unfinished frames take %s",
                        number_as_bytes(client->sockets->held_bytes).text);
    if (got < 0 || is_greedy)
        stream_close(client->stream);
}

static void client_expired(void *state)
{
    Client *client = state;
    if (client->patience_ms == client->sockets->options->idle_timeout_ms)
        stream_complain(client->stream, "dropped: it was silent for too long (idle_timeout_secs)");
    stream_close(client->stream);
}

static void client_retire(void *state)
{
    Client *client = state;
    stream_end_output(client->stream);
    stream_expire_in(client->stream, client->patience_ms = QUIET_MS);
}

static void client_closed(void *state)
{
    Client *client = state;
    if (client->feed.unfinished.len > 0)
        land(client, inlet_batch(client->sockets->inlet), 0, FEED_FAILED);
    buf_free(&client->feed.unfinished);
    free(client);
}

static void add_datagram(Sockets *sockets, const struct mmsghdr *message, Batch *batch, const LogFields **fields)
{
    if (!*fields) {
        Peer peer = peer_of(message->msg_hdr.msg_name, message->msg_hdr.msg_namelen);
        if (sockets->options->mode == MODE_UDP && !peer_is_permitted(&peer, &sockets->options->listen)) {
            log_gated(&sockets->gate, LOG_WARN, sockets->id, "client %s: refused: it is not in permit_origin",
                      peer.host);
            return;
        }
        LogFields *own = ARENA_NEW(&batch->arena, LogFields);
        *own = sockets->decoder->fields;
        set_peer(own, sockets, &peer, batch);
        *fields = own;
    }
    buf_add_bytes(&batch->bytes, message->msg_hdr.msg_iov->iov_base, message->msg_len);
    batch_add_part(batch, (Part){message->msg_hdr.msg_flags & MSG_TRUNC ? PART_FRAGMENT : PART_FRAMES,
                                 str_skip(buf_str(&batch->bytes), batch->bytes.len - message->msg_len), 0, *fields,
                                 "a datagram is longer than 256 KiB; this is its start"});
}

static void report_drops(Sockets *sockets)
{
    uint32_t facts[SK_MEMINFO_VARS] = {0};
    getsockopt(sockets->fd, SOL_SOCKET, SO_MEMINFO, facts, &(socklen_t){sizeof facts});
    if (facts[SK_MEMINFO_DROPS] == sockets->dropped || !log_gate_pass(&sockets->drop_gate, 10000))
        return;
    log_warn(sockets->id,
             "the kernel dropped %u datagrams that came faster than they could be taken; its buffer is %s "
             "(receive_buffer_bytes, within the system's net.core.rmem_max)",
             facts[SK_MEMINFO_DROPS] - sockets->dropped, number_as_bytes(facts[SK_MEMINFO_RCVBUF]).text);
    sockets->dropped = facts[SK_MEMINFO_DROPS];
}

static int take_datagrams(Sockets *sockets)
{
    struct sockaddr_storage senders[DATAGRAMS_AT_ONCE];
    struct iovec rooms[DATAGRAMS_AT_ONCE];
    struct mmsghdr messages[DATAGRAMS_AT_ONCE];
    for (size_t i = 0; i < DATAGRAMS_AT_ONCE; i++) {
        rooms[i] = (struct iovec){sockets->scratch + i * DATAGRAM_MAX_BYTES, DATAGRAM_MAX_BYTES};
        messages[i] = (struct mmsghdr){{&senders[i], sizeof senders[i], &rooms[i], 1}};
    }
    Batch *batch = inlet_batch(sockets->inlet);
    int count = recvmmsg(sockets->fd, messages, DATAGRAMS_AT_ONCE, 0, NULL);
    const LogFields *fields = NULL;
    for (int i = 0; i < count; i++) {
        socklen_t len = messages[i].msg_hdr.msg_namelen;
        if (i > 0 && (len != messages[i - 1].msg_hdr.msg_namelen || memcmp(&senders[i], &senders[i - 1], len) != 0))
            fields = NULL;
        add_datagram(sockets, &messages[i], batch, &fields);
    }
    if (count == DATAGRAMS_AT_ONCE)
        report_drops(sockets);
    return count;
}

static void on_datagrams(void *sockets) { take_datagrams(sockets); }

static bool run_datagrams(Sockets *sockets, Error *err)
{
    const ListenOptions *listen = &sockets->options->listen;
    if ((sockets->fd = listen_bind(listen, SOCK_DGRAM, err)) < 0)
        return false;
    log_info(sockets->id, "listening on %s", listen_place(listen));
    sockets->scratch = mem_resize(NULL, (size_t)DATAGRAMS_AT_ONCE * DATAGRAM_MAX_BYTES);
    Watch input;
    watch_fd(&input, inlet_loop(sockets->inlet), sockets->fd, EV_READ, on_datagrams, sockets);
    inlet_run(sockets->inlet);
    watch_free(&input);
    for (int64_t deadline = monotonic_ms() + QUIET_MS; take_datagrams(sockets) > 0 && monotonic_ms() < deadline;)
        continue;
    sockets->drop_gate.opens_at_ms = 0;
    report_drops(sockets);
    free(sockets->scratch);
    listen_unbind(listen, sockets->fd);
    return true;
}

bool sockets_serve(const SocketOptions *options, Inlet *inlet, const char *id, const Protocol *protocol, void *context,
                   Error *err)
{
    Listener *listener = listener_open(inlet_loop(inlet), id, &options->listen, protocol, context, err);
    if (!listener)
        return false;
    inlet_run(inlet);
    listener_close(listener, options->shutdown_timeout_ms);
    return true;
}

bool sockets_run(const SocketOptions *options, const Decoder *decoder, Source *source, Error *err)
{
    static const Protocol protocol = {client_opened, client_readable, client_expired, client_retire, client_closed};
    AUTO(inlet_close) Inlet *inlet = inlet_open(source);
    Sockets sockets = {options, decoder, source_id(source), inlet};
    return mode_is_datagram(options->mode) ? run_datagrams(&sockets, err)
                                           : sockets_serve(options, inlet, sockets.id, &protocol, &sockets, err);
}

bool setup_fail_listening(Setup *setup, const char *group, const Error *err)
{
    Str why = str_of(err->text), option;
    str_next(&why, ':', &option);
    return setup_fail(setup,
                      arena_format(setup->arena, "%s%s%.*s", group ? group : "", group ? "." : "", STR_ARG(option)),
                      "%s", str_trim(why).ptr);
}

bool sockets_prepare(SocketOptions *options, Setup *setup)
{
    bool is_unix = options->mode >= MODE_UNIX_STREAM;
    if (is_unix != (options->listen.path != NULL))
        return setup_fail(setup, "path", is_unix ? "is required for a Unix socket" : "is only for a Unix socket");
    if (mode_is_datagram(options->mode) && listen_has_tls(&options->listen))
        return setup_fail(setup, "tls", "datagrams cannot be encrypted");
    Error err;
    return listen_check(&options->listen, &err) || setup_fail_listening(setup, NULL, &err);
}

const Option socket_options[] = {
    OPTION_NAMED("path", SocketOptions, listen.path, OPT_TEXT, NULL, "The Unix socket to make."),
    OPTION_NAMED("socket_file_mode", SocketOptions, listen.socket_file_mode, OPT_COUNT, NULL,
                 "Its permissions, as in `0o660`. By default the umask decides."),
    OPTION_NAMED("shutdown_timeout_secs", SocketOptions, shutdown_timeout_ms, OPT_SECONDS, "5",
                 "When stopping, how long to read on from clients that do not stop sending."),
    OPTION_NAMED("idle_timeout_secs", SocketOptions, idle_timeout_ms, OPT_SECONDS, NULL,
                 "Drops a client that is silent for this long. Without it, that happens only at `connection_limit`."),
    OPTION_NAMED("max_connection_duration_secs", SocketOptions, listen.max_age_ms, OPT_SECONDS, NULL,
                 "The same as `keepalive.max_connection_age_secs`."),
    OPTION_INLINE(SocketOptions, listen, listen_options),
    OPTION_REFUSED("multicast_groups", "multicast is not supported."),
    {0},
};
