#include "pipeline/running.h"

#include "base/number.h"
#include "pipeline/backlog.h"

#include <inttypes.h>
#include <sched.h>

static_assert((int)PIPELINE_FAILED == (int)BELL_FAILURE, "the bell's reasons are passed on as news");

// How long a stop waits for a full disk to take what the sources still hold.
enum { DISK_GRACE_MS = 10000 };

static size_t count_workers(size_t asked, size_t memory_bytes)
{
    cpu_set_t cores;
    size_t available = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    // A worker holds a batch or two and their blocks.
    return asked ? asked : MAX(MIN(available, memory_bytes / (16 * BATCH_BYTES)), 1);
}

Pipeline *pipeline_start(Graph *graph, PipelineOptions options, Error *err)
{
    const Globals *globals = &graph->config->globals;
    SpoolSettings settings = spool_settings_of(globals);
    Spool *spool = spool_open(&settings, err);
    if (!spool) {
        graph_free(graph);
        return NULL;
    }
    Pipeline *pipeline = NEW(Pipeline);
    *pipeline = (Pipeline){
        .options = options,
        .memory_bytes = globals->memory_bytes,
        .earlier_rejects = rejects_waiting(spool).rows,
        .commons = {spool, crew_new(&pipeline->stages, count_workers(options.threads, globals->memory_bytes)),
                    BELL_INIT, .batch_budget_bytes = globals->memory_bytes / 4, .started_ms = monotonic_ms()},
    };
    pipeline->probe = commons_watch(&pipeline->commons);
    pipeline->commons.has_started = pipeline_reload(pipeline, graph, err);
    if (pipeline->commons.has_started)
        return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

const Config *pipeline_config(const Pipeline *pipeline)
{
    return pipeline->graphs.items[pipeline->graphs.count - 1]->config;
}

Spool *pipeline_spool(const Pipeline *pipeline) { return pipeline->commons.spool; }

void pipeline_interrupt(Pipeline *pipeline, PipelineNews news)
{
    if (news == PIPELINE_STOP)
        spool_give_up(pipeline->commons.spool, DISK_GRACE_MS);
    bell_ring(&pipeline->commons.bell, news);
}

bool pipeline_replay(Pipeline *pipeline, Replay *replay)
{
    if (pipeline->replay)
        return false;
    VEC_EACH (stage, &pipeline->stages) {
        const SinkType *type = (const SinkType *)(*stage)->running->type;
        if ((*stage)->sink && type->refresh)
            type->refresh((*stage)->running->self);
    }
    pipeline->is_flushed = false;
    replay->spool = pipeline->commons.spool;
    pipeline->replay = source_start(&pipeline->commons, NULL, "replay", &replay_source, replay);
    return true;
}

uint64_t pipeline_rejects(Pipeline *pipeline) { return rejects_waiting(pipeline->commons.spool).rows; }

uint64_t pipeline_earlier_rejects(const Pipeline *pipeline) { return pipeline->earlier_rejects; }

static unsigned check_progress(Pipeline *pipeline)
{
    unsigned news = 0;
    if (pipeline->replay && source_has_ended(pipeline->replay)) {
        source_free(pipeline->replay);
        pipeline->replay = NULL;
        news = PIPELINE_REPLAYED;
    }
    bool has_input = pipeline->replay;
    VEC_EACH (stage, &pipeline->stages)
        has_input |= (*stage)->source && !source_has_ended((*stage)->source);

    if (!has_input && !pipeline->is_flushed)
        stages_flush(&pipeline->commons, &pipeline->stages);
    pipeline->is_flushed = !has_input;

    bool is_finished = !has_input;
    VEC_EACH (stage, &pipeline->stages) {
        if ((*stage)->sink) {
            sink_set_mode((*stage)->sink, has_input ? SINK_STEADY : SINK_HURRY);
            is_finished &= sink_is_idle((*stage)->sink);
        }
    }
    return news | (is_finished ? PIPELINE_FINISHED : 0);
}

unsigned pipeline_wait(Pipeline *pipeline, int64_t deadline_ms)
{
    unsigned news = pipeline->news;
    pipeline->news = 0;
    while (!(news &= ~(unsigned)BELL_PROGRESS)) {
        int64_t tick_ms = stages_tick(&pipeline->commons, &pipeline->stages);
        VEC_EACH (stage, &pipeline->stages)
            if ((*stage)->sink) {
                int64_t open_ms = sink_open((*stage)->sink);
                tick_ms = MIN(tick_ms, open_ms);
            }
        if ((news = bell_wait(&pipeline->commons.bell, MIN(deadline_ms, tick_ms))))
            news |= check_progress(pipeline);
        else if (deadline_ms <= tick_ms)
            break;
    }
    return news;
}

void pipeline_drain(Pipeline *pipeline, const Stages *stages)
{
    int64_t limit = pipeline->options.stop_limit_ms ? monotonic_ms() + pipeline->options.stop_limit_ms : NO_DEADLINE;
    for (;;) {
        int64_t deadline = 0;
        VEC_EACH (stage, stages) {
            Sink *sink = (*stage)->sink;
            if (sink)
                sink_set_mode(sink, SINK_LAST_TRY);
            if (sink && !sink_is_idle(sink))
                deadline = MAX(deadline, MIN(sink_progress_ms(sink) + STALL_MS, limit));
        }
        if (deadline <= monotonic_ms())
            return;
        pipeline->news |= bell_wait(&pipeline->commons.bell, deadline);
    }
}

static void add_count(Buf *text, uint64_t count, const char *what)
{
    if (count > 0)
        buf_format(text, ", %" PRIu64 " %s", count, what);
}

void stage_retire(Stage *stage)
{
    const Tally *tally = &stage->tally;
    Deliveries *deliveries = &stage->deliveries;
    stage_unwatch(stage);
    if (stage->sink)
        sink_free(stage->sink, 0, deliveries);
    AUTO(buf_free) Buf text = {0};
    add_count(&text, tally->dropped, "dropped");
    add_count(&text, tally->rejected + deliveries->rejected, "rejected");
    add_count(&text, deliveries->possibly_doubled, "possibly doubled");
    log_info(stage->wired->id, "%" PRIu64 " received, %" PRIu64 " %s%s", tally->received,
             stage->sink ? deliveries->delivered : tally->sent, stage->sink ? "delivered" : "sent", buf_text(&text));
    free(stage);
}

static void stop_sources(Pipeline *pipeline)
{
    VEC(Source *) sources = {0};
    if (pipeline->replay)
        VEC_PUSH(&sources, pipeline->replay);
    VEC_EACH (stage, &pipeline->stages)
        if ((*stage)->source)
            VEC_PUSH(&sources, (*stage)->source);
    VEC_EACH (source, &sources)
        source_ask_to_stop(*source, false);
    VEC_EACH (source, &sources)
        source_free(*source);
    free(sources.items);
}

bool pipeline_stop(Pipeline *pipeline, Error *err)
{
    Commons *commons = &pipeline->commons;
    spool_give_up(commons->spool, DISK_GRACE_MS);
    stop_sources(pipeline);
    crew_pause(commons->crew);
    stages_flush(commons, &pipeline->stages);
    spool_sync(commons->spool);
    pipeline_drain(pipeline, &pipeline->stages);
    VEC_EACH (stage, &pipeline->stages)
        stage_retire(*stage);
    pipeline->stages.count = 0;

    AUTO(arena_free) Arena arena = {0};
    Backlogs backlogs = backlog_list(commons->spool, &arena);
    uint64_t rows = 0, bytes = 0;
    VEC_EACH (backlog, &backlogs) {
        rows += backlog->rows;
        bytes += backlog->bytes;
    }
    if (rows > 0)
        log_warn(NULL, "%" PRIu64 " rows (%s) stay in the spool, and are delivered after the next start", rows,
                 number_as_bytes(bytes).text);

    LOCK(&commons->bell.lock);
    *err = commons->bell.failure;
    return !commons->bell.has_failure;
}

void pipeline_free(Pipeline *pipeline)
{
    probe_remove(pipeline->probe);
    crew_free(pipeline->commons.crew);
    spool_close(pipeline->commons.spool);
    VEC_EACH (graph, &pipeline->graphs)
        graph_free(*graph);
    free(pipeline->graphs.items);
    free(pipeline->stages.items);
    free(pipeline);
}
