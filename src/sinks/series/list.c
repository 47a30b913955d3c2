// The series_list sink.
#include "base/log.h"
#include "series/names.h"
#include "series/resample.h"
#include "sinks/series/writer.h"

#include <stdio.h>

typedef struct {
    bool quiet;
} SeriesListing;

static void print_series(Arena *arena, const Series *series)
{
    Stretches flat = series_flatten(arena, series);
    const Points *last = &flat.items[flat.count - 1].points;
    Buf line = {.arena = arena};
    buf_add(&line, carbon_name(arena, series->metric));
    text_disarm(line.ptr, line.len);
    buf_format(&line, "\t%u\t", series->rows);
    timestamp_print(&line, (Timestamp){flat.items->points.items->time});
    buf_add_char(&line, '\t');
    timestamp_print(&line, (Timestamp){last->items[last->count - 1].time});
    VEC_EACH (archive, &series->archives)
        buf_format(&line, "%c%u:%u", archive == series->archives.items ? '\t' : ',', archive->step, archive->slots);
    puts(buf_text(&line));
}

static void list_encode(void *self, __attribute__((unused)) void *encoder, Work *work, const Event *events,
                        size_t count)
{
    for (const Event *event = events; event < events + count; event++) {
        Series series;
        if (!work_expect_series(work, event, &series))
            continue;
        if (!((const SeriesListing *)self)->quiet)
            print_series(work_arena(work), &series);
        series_tally.settled += series.rows;
        work_drop(work);
    }
}

static void list_finish(__attribute__((unused)) void *self, __attribute__((unused)) void *encoder,
                        __attribute__((unused)) Work *work)
{
    fflush(stdout);
}

static const Option options[] = {
    OPTION(SeriesListing, quiet, OPT_BOOL, "false", "Print nothing."),
    {0},
};

const SinkType series_list_sink = {
    .component = {.kind = COMPONENT_SINK,
                  .name = "series_list",
                  .help = "Print each series' name, points, first and last time and archives, and discard it.",
                  .size = sizeof(SeriesListing),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .takes_series = true},
    .encoder_size = 1,
    .encode = list_encode,
    .finish = list_finish,
};
