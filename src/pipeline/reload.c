// Moves a pipeline from one graph to the next. Starting is the same move, from no graph at all.
#include "pipeline/running.h"

#include "base/number.h"
#include "pipeline/backlog.h"

#include <inttypes.h>

// What is to become of one component of the new graph.
typedef struct {
    const Component *component;
    Stage *stage;  // of the same id and type, if there is one
    bool restarts; // it is new, or its config has changed
    Sink *sink;    // the new one until the switch, and then the one that it replaced
} Move;

typedef VEC(Move) Moves;

// Whether the globals that components copy are unchanged.
static bool same_globals(const Config *a, const Config *b)
{
    static const char *const copied[] = {"log_schema", "proxy", "timezone"};
    for (size_t i = 0; i < COUNT(copied); i++)
        if (!node_equal(node_get(a->root, copied[i]), node_get(b->root, copied[i])))
            return false;
    return true;
}

static Move plan_move(const Pipeline *pipeline, const Graph *graph, const Component *component)
{
    Move move = {component, .restarts = true};
    VEC_EACH (stage, &pipeline->stages)
        if ((*stage)->wired->type == component->type && strcmp((*stage)->wired->id, component->id) == 0)
            move.stage = *stage;
    // A stateless transform has nothing to lose, and may read files that have changed.
    if (move.stage && (component->type->kind != COMPONENT_TRANSFORM || component->is_serial))
        move.restarts = !node_equal(move.stage->wired->node, component->node) ||
                        !same_globals(pipeline_config(pipeline), graph->config);
    return move;
}

static bool open_sinks(Pipeline *pipeline, Moves *moves, bool require_healthy, Error *err)
{
    size_t sinks = 0;
    VEC_EACH (move, moves)
        sinks += move->component->type->kind == COMPONENT_SINK;
    bool ok = true;
    VEC_EACH (move, moves)
        if (ok && move->restarts && move->component->type->kind == COMPONENT_SINK)
            ok = (!require_healthy || sink_check_health(move->component, err)) &&
                 (move->sink =
                      sink_new(&pipeline->commons, move->component, pipeline->memory_bytes / 4 / MAX(sinks, 1), err));
    VEC_EACH (move, moves)
        if (!ok && move->sink)
            sink_free(move->sink, 0, &(Deliveries){0});
    return ok;
}

static const Move *move_of(const Moves *moves, const Stage *stage)
{
    VEC_EACH (move, moves)
        if (move->stage == stage)
            return move;
    return NULL;
}

// All that these sources have read goes through the old graph.
static void stop_changed_sources(Pipeline *pipeline, const Moves *moves)
{
    for (int waiting = 0; waiting < 2; waiting++) {
        VEC_EACH (item, &pipeline->stages) {
            Stage *stage = *item;
            const Move *move = move_of(moves, stage);
            if (!stage->source || (move && !move->restarts))
                continue;
            source_ask_to_stop(stage->source, move != NULL);
            if (waiting) {
                source_free(stage->source);
                stage->source = NULL;
            }
        }
    }
}

// Returns the stages that the new graph has no place for.
static Stages switch_stages(Pipeline *pipeline, Moves *moves)
{
    Stages removed = {0};
    VEC_EACH (stage, &pipeline->stages)
        if (!move_of(moves, *stage))
            VEC_PUSH(&removed, *stage);

    crew_pause(pipeline->commons.crew);
    stages_flush(&pipeline->commons, &pipeline->stages);
    pipeline->is_flushed = false;
    pipeline->stages.count = 0;
    VEC_EACH (move, moves) {
        Stage *stage = move->stage = move->stage ? move->stage : NEW(Stage);
        VEC_PUSH(&pipeline->stages, stage);
        stage_unwatch(stage);
        stage->wired = move->component;
        if (move->restarts) {
            Sink *replaced = stage->sink;
            stage->running = move->component;
            stage->sink = move->sink;
            move->sink = replaced;
            stage->tick_due_ms = monotonic_ms() + move->component->tick_ms;
        }
        if (!move->sink)
            stage_watch(stage);
    }
    crew_resume(pipeline->commons.crew);
    return removed;
}

// A sink that was renamed needs its port back.
static void retire_listeners(Stages *removed)
{
    for (size_t i = removed->count; i-- > 0;) {
        Stage *stage = removed->items[i];
        if (stage->sink && ((const SinkType *)stage->running->type)->open) {
            stage_retire(stage);
            VEC_REMOVE(removed, i, 1);
        }
    }
}

void report_reopening(LogGate *gate, const char *id, const Error *err)
{
    if (log_gate_pass(gate, 60000))
        log_error(id, "%s. It tries again each second, while the rest runs on", err->text);
}

static void start_changed(Pipeline *pipeline, const Moves *moves)
{
    VEC_EACH (move, moves) {
        Stage *stage = move->stage;
        const Component *component = move->component;
        if (move->restarts && component->type->kind == COMPONENT_SOURCE && !pipeline->options.without_sources)
            stage->source = source_start(&pipeline->commons, stage, component->id, (const SourceType *)component->type,
                                         component->self);
    }
    VEC_EACH (move, moves) {
        if (move->sink)
            sink_free(move->sink, STALL_MS, &move->stage->deliveries);
        if (move->restarts && move->stage->sink)
            sink_start(move->stage->sink);
        stage_watch(move->stage);
    }
}

static bool writes_to(const Stage *stage, const Backlog *backlog)
{
    const SinkType *type = (const SinkType *)stage->running->type;
    return stage->sink && str_is(backlog->sink.type, type->component.name) && type->address &&
           str_is(backlog->address, type->address(stage->running->self));
}

// Data whose sink was renamed goes on; data whose sink was removed is kept, and the log says so.
static void settle_orphan(Pipeline *pipeline, const Backlog *backlog)
{
    Stage *heir = NULL;
    VEC_EACH (stage, &pipeline->stages) {
        if ((*stage)->sink && sink_serves((*stage)->sink, backlog->sink))
            return;
        if (!heir && writes_to(*stage, backlog))
            heir = *stage;
    }
    if (heir) {
        log_info(heir->wired->id, "taking over what waits for the former sink %.*s", STR_ARG(backlog->sink.id));
        sink_adopt(heir->sink, backlog->sink);
    } else {
        log_warn(NULL,
                 "%" PRIu64 " rows (%s) wait in the spool for the %.*s sink %.*s, which is not in the config. Put "
                 "a sink of that id back to deliver them, or discard them with `millrace spool drop %.*s`",
                 backlog->rows, number_as_bytes(backlog->bytes).text, STR_ARG(backlog->sink.type),
                 STR_ARG(backlog->sink.id), STR_ARG(backlog->sink.id));
    }
}

static bool is_in_use(const Pipeline *pipeline, const Graph *graph)
{
    VEC_EACH (stage, &pipeline->stages)
        if (graph_find(graph, str_of((*stage)->running->id)) == (*stage)->running)
            return true;
    return false;
}

static void clear_up(Pipeline *pipeline, Stages removed)
{
    pipeline_drain(pipeline, &removed);
    VEC_EACH (stage, &removed)
        stage_retire(*stage);
    free(removed.items);

    AUTO(arena_free) Arena arena = {0};
    Backlogs backlogs = backlog_list(pipeline->commons.spool, &arena);
    VEC_EACH (backlog, &backlogs)
        settle_orphan(pipeline, backlog);

    for (size_t i = pipeline->graphs.count - 1; i-- > 0;) {
        if (!is_in_use(pipeline, pipeline->graphs.items[i])) {
            graph_free(pipeline->graphs.items[i]);
            VEC_REMOVE(&pipeline->graphs, i, 1);
        }
    }
}

static bool check_fixed_settings(const Pipeline *pipeline, const Globals *globals, Error *err)
{
    if (pipeline->graphs.count == 0)
        return true;
    const Globals *old = &pipeline_config(pipeline)->globals;
    if (strcmp(old->data_dir, globals->data_dir) != 0 || old->memory_bytes != globals->memory_bytes)
        return fail(err, ERR_CONFIG, "data_dir and memory_bytes cannot change without a restart");
    return true;
}

// A disk buffer that a Vector config asks for is honoured even if it is larger than the spool.
static void resize_spool(Pipeline *pipeline, const Graph *graph)
{
    SpoolSettings settings = spool_settings_of(&graph->config->globals);
    uint64_t buffers = 0;
    VEC_EACH (component, &graph->components)
        if ((*component)->type->kind == COMPONENT_SINK)
            buffers += ((const SinkOptions *)(*component)->shared)->buffer.max_size;
    settings.max_bytes = MAX(settings.max_bytes, buffers);
    spool_set_limits(pipeline->commons.spool, &settings);
}

bool pipeline_reload(Pipeline *pipeline, Graph *graph, Error *err)
{
    AUTO(arena_free) Arena arena = {0};
    Moves moves = {0};
    VEC_EACH (component, &graph->components)
        VEC_PUSH_IN(&arena, &moves, plan_move(pipeline, graph, *component));
    if (!check_fixed_settings(pipeline, &graph->config->globals, err) ||
        !open_sinks(pipeline, &moves, graph->config->globals.healthchecks.require_healthy, err)) {
        graph_free(graph);
        return false;
    }
    resize_spool(pipeline, graph);
    stop_changed_sources(pipeline, &moves);
    VEC_PUSH(&pipeline->graphs, graph);
    Stages removed = switch_stages(pipeline, &moves);
    retire_listeners(&removed);
    start_changed(pipeline, &moves);
    clear_up(pipeline, removed);
    bell_ring(&pipeline->commons.bell, BELL_PROGRESS);
    return true;
}
