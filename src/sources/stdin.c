// The stdin source.
#include "pipeline/graph.h"
#include "sources/decoding/feed.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    Decoder decoder;
    size_t max_length;
} Stdin;

// There is one standard input, and the frame that is half read must outlive a reload that changes the source.
static Feed input = {.fd = STDIN_FILENO};

static bool stdin_prepare(void *self, Setup *setup)
{
    Stdin *in = self;
    VEC_EACH (other, &setup->graph->components)
        if (*other != setup->component && (*other)->type == setup->component->type)
            return setup_fail(setup, "type", "only one source can read standard input, and %s does", (*other)->id);
    Framing lines = framing_within(FRAMING_NEWLINE, in->max_length, "max_length");
    return decoder_prepare(&in->decoder, setup, "stdin", lines);
}

static bool stdin_run(void *self, Source *source, Error *err)
{
    const Stdin *in = self;
    input.decoder = &in->decoder;
    input.fields = in->decoder.fields;
    // A pipe holds 64 KiB unless asked. If it is refused, or this is no pipe, reads are merely smaller.
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, (int)BATCH_BYTES);

    while (source_wait(source, &(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1)) {
        FeedState state = feed_read(&input, source, err);
        if (state != FEED_OPEN)
            return state == FEED_ENDED || fail_in(err, "standard input");
    }
    if (!source_will_resume(source))
        feed_abandon(&input, source);
    return true;
}

static const Option options[] = {
    OPTION(Stdin, max_length, OPT_BYTES, "8MiB", "Without `framing`, a longer line becomes a reject.",
           .positive = true),
    DECODING_OPTIONS(Stdin),
    HOST_KEY_OPTION(Stdin),
    LOG_NAMESPACE_OPTION(Stdin),
    {0},
};

const SourceType stdin_source = {
    .component =
        {
            .kind = COMPONENT_SOURCE,
            .name = "stdin",
            .help = "Read standard input, to its end.",
            .size = sizeof(Stdin),
            .options = options,
            .gives = EVENT_LOG | EVENT_METRIC,
            .prepare = stdin_prepare,
        },
    .run = stdin_run,
    .decode = decoder_decode,
    .replay = decoder_replay,
};
