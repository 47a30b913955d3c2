// The socket source.
#include "sources/decoding/sockets.h"

typedef struct {
    Decoder decoder;
    SocketOptions socket;
    size_t max_length;
    const char *port_key;
} Socket;

static bool socket_prepare(void *self, Setup *setup)
{
    Socket *s = self;
    Framing framing =
        framing_within(mode_is_datagram(s->socket.mode) ? FRAMING_BYTES : FRAMING_NEWLINE, s->max_length, "max_length");
    return sockets_prepare(&s->socket, setup) &&
           layout_name(&s->decoder.layout, FIELD_PEER_PORT, s->socket.listen.path ? NULL : s->port_key, "port_key",
                       setup) &&
           decoder_prepare(&s->decoder, setup, "socket", framing);
}

static bool socket_run(void *self, Source *source, Error *err)
{
    const Socket *s = self;
    return sockets_run(&s->socket, &s->decoder, source, err);
}

static const Option options[] = {
    SOCKET_OPTIONS(Socket, socket),
    OPTION(Socket, max_length, OPT_BYTES, "8MiB", "Without `framing`, a longer line or datagram becomes a reject.",
           .positive = true),
    DECODING_OPTIONS(Socket),
    HOST_KEY_OPTION(Socket),
    OPTION(Socket, port_key, OPT_TEXT, "port", "The field for the sender's port. Empty for none."),
    LOG_NAMESPACE_OPTION(Socket),
    OPTION_OTHERS_IGNORED,
    {0},
};

const SourceType socket_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "socket",
            .help = "Receive lines or other frames over TCP, UDP or a Unix socket.",
            .size = sizeof(Socket),
            .options = options,
            .gives = EVENT_LOG | EVENT_METRIC,
            .prepare = socket_prepare,
        },
    .run = socket_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
