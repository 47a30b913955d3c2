#include "sources/series/reader.h"

#include "base/log.h"
#include "series/resample.h"

#include <inttypes.h>

// A sink asks its store once for each batch, and makes a block for each month in it. So these are large.
enum { POSITION_VERSION = 2, MAX_BATCH_SERIES = 1000 };
static const size_t batch_bytes = 2 * BATCH_BYTES;

bool setup_shaping(Setup *setup, Shaping *shaping)
{
    const char *option;
    Error err;
    return shaping_prepare(shaping, &option, &err) || setup_fail(setup, option, "%s", err.text);
}

bool reader_prepare(void *self, Setup *setup) { return setup_shaping(setup, &((ReaderOptions *)self)->shaping); }
void reader_release(void *self) { shaping_release(&((ReaderOptions *)self)->shaping); }

static void emit_points(Work *work, Arena *scratch, const Series *series)
{
    Arena *arena = work_arena(work);
    Stretches flat = series_flatten(scratch, series);
    VEC_EACH (stretch, &flat) {
        VEC_EACH (point, &stretch->points) {
            Value gauge = metric_at(arena, value_clone(arena, series->metric), *point);
            work_emit(work, PORT_MAIN, &(Event){gauge, .type = EVENT_METRIC});
            work_checkpoint(work);
        }
    }
    series_tally.settled += series->rows;
}

void work_emit_series(Work *work, Str packed)
{
    AUTO(arena_free) Arena scratch = {0};
    for (Wire in = {packed}; in.rest.len > 0; arena_reset(&scratch)) {
        const char *start = in.rest.ptr;
        Series series = series_unpack(&scratch, &in);
        if (!work_passes_series(work)) {
            emit_points(work, &scratch, &series);
            continue;
        }
        Arena *arena = work_arena(work);
        Event event =
            series_event(arena, value_clone(arena, series.metric), arena_copy(arena, str_span(start, in.rest.ptr)));
        work_emit(work, PORT_MAIN, &event);
        work_checkpoint(work);
    }
}

void reader_decode(__attribute__((unused)) const void *self, const Batch *batch, Work *work)
{
    work_emit_series(work, buf_str(&batch->bytes));
}

typedef struct {
    Reader *reader;
    HasKey *has_key;
    void *store;
} Loading;

static void load_position(void *context, Str name, Str value)
{
    const Loading *loading = context;
    Reader *reader = loading->reader;
    Wire in = {value};
    uint8_t version = wire_u8(&in), is_complete = wire_u8(&in);
    uint64_t time = wire_u64(&in), damaged = wire_u64(&in);
    if (!str_is(name, reader->options->position_name) || in.failed ||
        !(version == POSITION_VERSION ||
          (version == 1 && in.rest.len > 0 && loading->has_key(loading->store, in.rest))))
        return;
    reader->is_complete = reader->is_stopping = is_complete;
    reader->time = (int64_t)time;
    reader->damaged = damaged;
    reader->key.len = 0;
    buf_add(&reader->key, in.rest);
    log_info(source_id(reader->source), reader->is_complete ? "an earlier run has read it all; `restart` reads it again"
                                                            : "going on from where an earlier run stopped");
    if (reader->damaged > 0)
        log_warn(source_id(reader->source), "that run skipped %" PRIu64 " as damaged, and named them", reader->damaged);
    series_tally.damaged += reader->damaged;
}

void reader_begin(Reader *reader, const ReaderOptions *options, Source *source, const char *subject, HasKey *has_key,
                  void *store)
{
    *reader = (Reader){options, source};
    source_set_subject(source, subject);
    if (options->resume != RESUME_NEVER && !options->restart)
        source_positions(source, load_position, &(Loading){reader, has_key, store});
}

static Batch *held_batch(Reader *reader)
{
    if (!reader->batch)
        reader->batch = source_acquire(reader->source);
    return reader->batch;
}

static void submit(Reader *reader)
{
    const ReaderOptions *options = reader->options;
    Batch *batch = held_batch(reader);
    Buf position = {.arena = &batch->arena};
    if (!reader->is_complete || options->resume == RESUME_ALWAYS) {
        wire_put_u8(&position, POSITION_VERSION);
        wire_put_u8(&position, reader->is_complete);
        wire_put_u64(&position, (uint64_t)reader->time);
        wire_put_u64(&position, reader->damaged);
        buf_add(&position, buf_str(&reader->key));
    }
    if (options->resume != RESUME_NEVER)
        batch_set_position(batch, str_of(options->position_name), buf_str(&position));
    source_submit(reader->source, batch);
    reader->batch = NULL;
    reader->batch_series = 0;
}

void reader_end(Reader *reader)
{
    submit(reader);
    if (reader->is_complete)
        series_tally.share_read = 1;
    buf_free(&reader->key);
    arena_free(&reader->arena);
}

bool reader_has_passed(const Reader *reader, Str key)
{
    int order = str_compare(key, buf_str(&reader->key));
    return order < 0 || (order == 0 && reader->time == INT64_MAX);
}

static void move_to(Reader *reader, Str key, int64_t time)
{
    reader->key.len = 0;
    buf_add(&reader->key, key);
    reader->time = time;
    reader->is_stopping = !source_wait(reader->source, NULL, 0, 0);
}

bool reader_add(Reader *reader, Str key, History *history, Error *err)
{
    arena_reset(&reader->arena);
    Cutter cutter = cutter_start(&reader->options->shaping, history, &reader->arena);
    if (str_eq(key, buf_str(&reader->key)))
        cutter.next = MAX(cutter.next, time_floor(reader->time, cutter.grid));
    uint64_t points_before = series_tally.points;
    for (size_t windows = 0; !cutter_is_done(&cutter) && !reader->is_stopping; windows++) {
        arena_reset(&reader->arena);
        Buf *bytes = &held_batch(reader)->bytes;
        if (!cutter_next(&cutter, &reader->arena, bytes, err))
            return false;
        move_to(reader, key, cutter_is_done(&cutter) ? INT64_MAX : cutter.next);
        // What a sink asks for spans the times of the whole batch, so the end of a long series has no company.
        bool ends_long_series = windows > 0 && cutter_is_done(&cutter) && series_tally.points - points_before > 100000;
        if (bytes->len >= batch_bytes || ++reader->batch_series >= MAX_BATCH_SERIES || ends_long_series)
            submit(reader);
    }
    series_tally.series += series_tally.points > points_before;
    return true;
}

void reader_skip_damaged(Reader *reader, Str key, const char *what, const Error *err)
{
    log_error(NULL, "skipped %s: %s", what, err->text);
    reader->damaged++;
    series_tally.damaged++;
    move_to(reader, key, INT64_MAX);
}

const Option reader_options[] = {
    OPTION_INLINE(ReaderOptions, shaping, shaping_options),
    OPTION(ReaderOptions, resume, OPT_CHOICE, "always",
           "Whether a start goes on from where the last run stopped. With `unfinished`, a run that came to the end is "
           "followed by one from the beginning.",
           CHOICES("always", "unfinished", "never")),
    OPTION(ReaderOptions, position_name, OPT_TEXT, "default", "The name under which that place is saved."),
    OPTION(ReaderOptions, restart, OPT_BOOL, "false", "Start from the beginning, whatever was saved."),
    {0},
};
