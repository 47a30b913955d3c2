#include "base/log.h"
#include "pipeline/sink.h"

#include <inttypes.h>

typedef struct {
    int64_t print_interval_ms;
    uint64_t rate;

    const char *id;
    const Cancel *cancel;
    uint64_t total;
    int64_t printed_ms;
} Blackhole;

static bool blackhole_prepare(void *self, Setup *setup)
{
    ((Blackhole *)self)->id = setup->id;
    return true;
}

static bool blackhole_start(void *self, Sink *sink, Pace *pace, __attribute__((unused)) Error *err)
{
    Blackhole *hole = self;
    hole->cancel = sink_cancel(sink);
    hole->printed_ms = monotonic_ms();
    pace->max_rows = hole->rate;
    return true;
}

static void blackhole_encode(__attribute__((unused)) void *self, void *rows, __attribute__((unused)) Work *work,
                             __attribute__((unused)) const Event *events, size_t count)
{
    *(size_t *)rows += count;
}

static void blackhole_finish(__attribute__((unused)) void *self, void *encoder, Work *work)
{
    size_t *rows = encoder;
    work_block(work, (LaneName){0}, (Block){.rows = *rows});
    *rows = 0;
}

static bool blackhole_deliver(void *self, Parcel *parcel, __attribute__((unused)) Error *err)
{
    Blackhole *hole = self;
    if (hole->rate > 0)
        poll(&(struct pollfd){cancel_fd(hole->cancel), POLLIN}, 1, (int)(parcel->rows * 1000 / hole->rate));
    hole->total += parcel->rows;
    if (hole->print_interval_ms > 0 && monotonic_ms() - hole->printed_ms >= hole->print_interval_ms) {
        hole->printed_ms = monotonic_ms();
        log_info(hole->id, "%" PRIu64 " events so far", hole->total);
    }
    return true;
}

static const Option options[] = {
    OPTION_NAMED("print_interval_secs", Blackhole, print_interval_ms, OPT_SECONDS, "0",
                 "How often to log the number of events so far; 0 for never."),
    OPTION(Blackhole, rate, OPT_COUNT, NULL, "The most events to take in a second.", .positive = true),
    {0},
};

const SinkType blackhole_sink = {
    .component =
        {
            .kind = COMPONENT_SINK,
            .name = "blackhole",
            .help = "Count events and discard them.",
            .size = sizeof(Blackhole),
            .options = options,
            .takes = EVENT_ANY,
            .prepare = blackhole_prepare,
        },
    .start = blackhole_start,
    .encoder_size = sizeof(size_t),
    .encode = blackhole_encode,
    .finish = blackhole_finish,
    .deliver = blackhole_deliver,
};
