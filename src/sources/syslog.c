// The syslog source.
#include "sources/decoding/sockets.h"

typedef struct {
    Decoder decoder;
    SocketOptions socket;
    size_t max_length;
} Syslog;

static bool syslog_prepare(void *self, Setup *setup)
{
    Syslog *s = self;
    Framing framing = framing_within(mode_is_datagram(s->socket.mode) ? FRAMING_BYTES : FRAMING_OCTET_COUNTING,
                                     s->max_length, "max_length");
    s->decoder.decoding = (DecodingOptions){CODEC_SYSLOG, .syslog.lossy = true};
    s->decoder.trusts_hostname = true;
    return sockets_prepare(&s->socket, setup) &&
           layout_name(&s->decoder.layout, FIELD_PEER_HOST, "source_ip", "mode", setup) &&
           decoder_prepare(&s->decoder, setup, "syslog", framing);
}

static bool syslog_run(void *self, Source *source, Error *err)
{
    const Syslog *s = self;
    return sockets_run(&s->socket, &s->decoder, source, err);
}

static const Option options[] = {
    SOCKET_OPTIONS(Syslog, socket),
    OPTION(Syslog, max_length, OPT_BYTES, "8MiB", "A longer message becomes a reject.", .positive = true),
    HOST_KEY_OPTION(Syslog),
    LOG_NAMESPACE_OPTION(Syslog),
    OPTION_OTHERS_IGNORED,
    {0},
};

const SourceType syslog_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "syslog",
            .help = "Receive syslog by RFC 3164 or RFC 5424, in lines or with octet counting.",
            .size = sizeof(Syslog),
            .options = options,
            .gives = EVENT_LOG,
            .prepare = syslog_prepare,
        },
    .run = syslog_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
