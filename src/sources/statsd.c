// The statsd source.
#include "codec/statsd.h"

#include "base/utf8.h"
#include "sources/decoding/codecs.h"
#include "sources/decoding/sockets.h"

typedef struct {
    Decoder decoder;
    SocketOptions socket;
    StatsdOptions parsing;
} Statsd;

static bool decode_line(const Decoder *self, const LogFields *fields, Str line, Work *work, Error *err)
{
    (void)fields;
    Arena *arena = work_arena(work);
    Value metrics;
    if ((line = str_trim(line)).len == 0)
        return true;
    if (!statsd_parse(arena, utf8_lossy(arena, line), ((const Statsd *)self)->parsing, &metrics, err))
        return false;
    emit_metrics(work, metrics);
    return true;
}

static bool statsd_prepare(void *self, Setup *setup)
{
    Statsd *s = self;
    Framing lines = framing_within(FRAMING_NEWLINE, 64 * KIB, NULL);
    s->decoder.codec = decode_line;
    return sockets_prepare(&s->socket, setup) && decoder_prepare(&s->decoder, setup, "statsd", lines);
}

static bool statsd_run(void *self, Source *source, Error *err)
{
    const Statsd *s = self;
    return sockets_run(&s->socket, &s->decoder, source, err);
}

static const Option options[] = {
    SOCKET_OPTIONS(Statsd, socket),
    OPTION_NAMED("sanitize", Statsd, parsing.sanitize, OPT_BOOL, "true",
                 "In names, turn `/` into `-` and blanks into `_`, and remove other symbols but `_-.`."),
    OPTION_NAMED("convert_to", Statsd, parsing.convert_to, OPT_CHOICE, "seconds", "The unit for timers.",
                 CHOICES("seconds", "milliseconds")),
    OPTION_OTHERS_IGNORED,
    {0},
};

const SourceType statsd_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "statsd",
            .help = "Receive StatsD and DogStatsD metrics.",
            .size = sizeof(Statsd),
            .options = options,
            .gives = EVENT_METRIC,
            .prepare = statsd_prepare,
        },
    .run = statsd_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
