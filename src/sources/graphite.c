// The graphite source: carbon's plaintext protocol.
#include "base/number.h"
#include "series/names.h"
#include "series/series.h"
#include "sources/decoding/sockets.h"

#include <math.h>

typedef struct {
    Decoder decoder;
    SocketOptions socket;
} Graphite;

// In a Whisper tree, "a..b" and ".a.b" are the file of "a.b".
static Str without_empty_parts(Arena *arena, Str name)
{
    if (name.ptr[0] != '.' && !str_find(name, STR("..")))
        return name;
    Buf clean = {.arena = arena};
    for (Str part; str_next(&name, '.', &part);)
        if (part.len > 0)
            buf_format(&clean, "%s%.*s", clean.len ? "." : "", STR_ARG(part));
    return buf_str(&clean);
}

static bool parse_time(Str text, Point *point, Error *err)
{
    double seconds;
    if (!number_parse_float(text, &seconds) || !(seconds == -1 || (seconds >= 0 && seconds <= UINT32_MAX)))
        return fail(err, ERR_DATA, "the time %s is not Unix seconds, or -1 for now", quoted(text).text);
    point->time = (uint32_t)(seconds == -1 ? timestamp_now().seconds : (int64_t)seconds);
    point->nanos = seconds == -1 ? 0 : (uint32_t)MIN(round((seconds - point->time) * 1e6), 999999) * 1000;
    return true;
}

static bool decode_line(__attribute__((unused)) const Decoder *self, __attribute__((unused)) const LogFields *fields,
                        Str line, Work *work, Error *err)
{
    Arena *arena = work_arena(work);
    Str name, value_text, time_text;
    if (!str_next_word(&line, &name))
        return true;
    if (!str_next_word(&line, &value_text) || !str_next_word(&line, &time_text) || str_trim(line).len > 0)
        return fail(err, ERR_DATA, "expected a name, a value and a time, with blanks between them");
    double value;
    if (!number_parse_float(value_text, &value))
        return fail(err, ERR_DATA, "the value %s is not a number", quoted(value_text).text);
    Point point = {.value = value};
    Value metric;
    bool has_tags = memchr(name.ptr, '=', name.len);
    if (!parse_time(time_text, &point, err) ||
        !carbon_name_parse(arena, has_tags ? name : without_empty_parts(arena, name), &metric, err))
        return false;
    if (isnan(value)) // which is how a sender says that it has no value
        work_drop(work);
    else
        work_emit(work, PORT_MAIN, &(Event){metric_at(arena, metric, point), .type = EVENT_METRIC});
    return true;
}

static bool graphite_prepare(void *self, Setup *setup)
{
    Graphite *g = self;
    Framing lines = framing_within(FRAMING_NEWLINE, 64 * KIB, NULL);
    g->socket.needs_delimiter = true; // a time that has lost its last digits is still a time
    g->decoder.codec = decode_line;
    return sockets_prepare(&g->socket, setup) && decoder_prepare(&g->decoder, setup, "graphite", lines);
}

static bool graphite_run(void *self, Source *source, Error *err)
{
    const Graphite *g = self;
    return sockets_run(&g->socket, &g->decoder, source, err);
}

static const Option options[] = {
    OPTION_NAMED("mode", Graphite, socket.mode, OPT_CHOICE, "tcp", "The kind of socket.", SOCKET_MODES),
    OPTION_NAMED("address", Graphite, socket.listen.address, OPT_TEXT, "127.0.0.1:2003", ADDRESS_HELP),
    OPTION_INLINE(Graphite, socket, socket_options),
    {0},
};

const SourceType graphite_source = {
    .component = {.kind = COMPONENT_SOURCE,
                  .name = "graphite",
                  .help = "Receive metrics in carbon's plaintext protocol, with or without tags.",
                  .size = sizeof(Graphite),
                  .options = options,
                  .gives = EVENT_METRIC,
                  .prepare = graphite_prepare},
    .run = graphite_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
