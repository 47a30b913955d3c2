#include "pipeline/rehearsal.h"

#include "pipeline/sink.h"
#include "pipeline/stage.h"

#include <unistd.h>

// Stands where a sink would.
typedef struct {
    Component component;
    const Component *sink;
    const Rehearsal *rehearsal;
} Understudy;

static void understudy_encode(void *self, void *encoder, Work *work, const Event *events, size_t count)
{
    (void)encoder, (void)work;
    const Understudy *understudy = self;
    for (size_t i = 0; i < count; i++)
        understudy->rehearsal->take(understudy->rehearsal->context, understudy->sink, &events[i]);
}

static void understudy_finish(void *self, void *encoder, Work *work) { (void)self, (void)encoder, (void)work; }

static const SinkType understudy_type = {
    .component = {.kind = COMPONENT_SINK, .name = "understudy", .takes = EVENT_ANY},
    .encoder_size = 1,
    .encode = understudy_encode,
    .finish = understudy_finish,
};

static Stage *stage_for(const Component *component, const Rehearsal *rehearsal, Arena *arena)
{
    if (component->type->kind == COMPONENT_SINK) {
        Understudy *understudy = ARENA_NEW(arena, Understudy);
        *understudy = (Understudy){*component, component, rehearsal};
        understudy->component.type = &understudy_type.component;
        understudy->component.self = understudy;
        component = &understudy->component;
    }
    Stage *stage = NEW(Stage);
    stage->wired = stage->running = component;
    stage->is_rehearsed = true;
    stage->tick_due_ms = monotonic_ms() + component->tick_ms;
    return stage;
}

static Stages stages_for(const Graph *graph, const Rehearsal *rehearsal, Arena *arena)
{
    Stages stages = {0};
    VEC_EACH (component, &graph->components)
        VEC_PUSH_IN(arena, &stages, stage_for(*component, rehearsal, arena));
    return stages;
}

static void end_stages(Commons *commons, const Stages *stages, Rehearsal *rehearsal)
{
    stages_flush(commons, stages);
    VEC_EACH (stage, stages) {
        rehearsal->rejected += (*stage)->tally.rejected;
        free(*stage);
    }
}

static bool has_input(const Stages *stages)
{
    VEC_EACH (stage, stages)
        if ((*stage)->source && !source_has_ended((*stage)->source))
            return true;
    return false;
}

static void run_sources(Commons *commons, const Stages *stages, int64_t deadline_ms)
{
    VEC_EACH (stage, stages) {
        const Component *each = (*stage)->wired;
        if (each->type->kind == COMPONENT_SOURCE)
            (*stage)->source = source_start(commons, *stage, each->id, (const SourceType *)each->type, each->self);
    }
    while (has_input(stages) && monotonic_ms() < deadline_ms) {
        int64_t tick_ms = stages_tick(commons, stages);
        if (bell_wait(&commons->bell, MIN(deadline_ms, tick_ms)) & BELL_FAILURE)
            break;
    }
    VEC_EACH (stage, stages)
        if ((*stage)->source)
            source_ask_to_stop((*stage)->source, false);
    VEC_EACH (stage, stages)
        if ((*stage)->source)
            source_free((*stage)->source);
}

bool rehearse(const Graph *graph, Rehearsal *rehearsal, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    const Globals *globals = &graph->config->globals;
    Commons commons = {.bell = BELL_INIT, .batch_budget_bytes = globals->memory_bytes / 4, .is_rehearsal = true};
    if (!rehearsal->from_beginning && access(arena_format(&arena, "%s/spool", globals->data_dir), F_OK) == 0 &&
        !(commons.spool = spool_open_snapshot(globals->data_dir, err)))
        return false;
    Stages stages = stages_for(graph, rehearsal, &arena);

    // One worker keeps each source's events in their order.
    commons.crew = crew_new(&stages, 1);
    run_sources(&commons, &stages, monotonic_ms() + rehearsal->duration_ms);
    crew_free(commons.crew);
    end_stages(&commons, &stages, rehearsal);
    if (commons.spool)
        spool_close(commons.spool);
    *err = commons.bell.failure;
    return !commons.bell.has_failure;
}

void rehearse_batch(const Graph *graph, Rehearsal *rehearsal, const SourceType *feeder, void *input)
{
    AUTO(arena_free) Arena arena = {0};
    Stages stages = stages_for(graph, rehearsal, &arena);
    Job job = {.batch = {.context = input, .received = timestamp_now()}, .type = feeder};
    Work *work = work_new(&stages);
    work_run(work, &job);
    work_report(work);
    work_free(work);
    commit_free(&job.commit);
    end_stages(&(Commons){.bell = BELL_INIT, .is_rehearsal = true}, &stages, rehearsal);
}
