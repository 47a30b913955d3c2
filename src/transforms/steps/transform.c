#include "pipeline/transform.h"

#include "base/log.h"
#include "pipeline/graph.h"
#include "transforms/steps/build.h"

#include <inttypes.h>

typedef struct {
    Step step; // with its condition
    Port port;
} Route;

typedef struct {
    PipelineOptions options;
    const ConfigNode *pipelines, *routes;

    const char *id;
    Builder builder;
    StepPipeline main;
    VEC(Route) outputs;
    Key final_key;
    bool only_fans_out;   // it has no steps, and no route has a condition
    const Program *whole; // if one program does all that it does; or NULL
    _Atomic uint64_t unmatched;
    LogGate unmatched_gate;
} PipelineTransform;

static void prepare_routes(PipelineTransform *t, Setup *setup)
{
    setup_remove_main_output(setup);
    VEC_EACH (item, t->routes) {
        const ConfigNode *node = *item;
        Build b = {&t->builder, setup->arena, t->routes, "routes"};
        bool is_for_all = node->kind == NODE_SCALAR && str_is(node_str(node), "true");
        Step step = {
            "route", "", setup->id,
            code_format(&b, "%s:%u: route %s", node->place.file, node->place.line, quoted(str_of(node->key)).text),
            is_for_all ? NULL : build_condition(&b, node)};
        VEC_PUSH_IN(setup->arena, &t->outputs, (Route){step, build_output(&t->builder, node->key)});
    }
}

static void find_shortcuts(PipelineTransform *t)
{
    t->only_fans_out = t->main.steps.count == 0 && t->outputs.count > 0;
    VEC_EACH (route, &t->outputs)
        t->only_fans_out &= !route->step.condition;
    t->whole = t->routes ? NULL : pipeline_as_program(&t->main);
}

static bool pipeline_prepare(void *self, Setup *setup)
{
    PipelineTransform *t = self;
    size_t errors = setup->report->errors;
    if (t->pipelines && t->pipelines->kind != NODE_MAP)
        return setup_fail(setup, "pipelines", "must map each name to a pipeline, with its `processors`");
    if (t->routes && t->routes->kind != NODE_MAP)
        return setup_fail(setup, "routes", "must map each output's name to its condition");
    if (!t->options.processors && !t->routes)
        return setup_fail(setup, "processors", "this is required, unless there are `routes`");
    t->id = setup->id;
    t->final_key = key_prepare(STR("_final"));
    t->builder = (Builder){setup, t->pipelines};
    build_pipeline(&t->builder, setup->id, setup->node, &t->options, &t->main);
    for (size_t i = 0; t->pipelines && i < t->pipelines->count; i++) // those that nothing calls are checked too
        build_named(&(Build){&t->builder, setup->arena}, t->pipelines->items[i]->key);
    if (t->routes)
        prepare_routes(t, setup);
    if (setup->report->errors > errors)
        return false;
    find_shortcuts(t);
    return true;
}

static void pipeline_release(void *self) { builder_release(&((PipelineTransform *)self)->builder); }

// Adds a copy for each route that matches.
static Flow follow_routes(const PipelineTransform *t, Passage *run)
{
    VEC_EACH (route, &t->outputs) {
        const Step *step = &route->step;
        Value holds = value_bool(true);
        if (step->condition && run_program(run, step, step->condition, &holds) == FLOW_FAILED)
            return FLOW_FAILED;
        if (UNLIKELY(run->observer))
            run->observer->note(run->observer, &(StepNote){step->name, 0, as_bool(holds) ? STEP_RAN : STEP_SKIPPED,
                                                           as_bool(holds) ? "matches" : "its condition does not hold"});
        if (as_bool(holds))
            VEC_PUSH_IN(run->arena, &run->copies, (Copy){route->port, COPY_SETTLED, run->event});
    }
    return FLOW_NEXT;
}

static NOINLINE void drop_unmatched(PipelineTransform *t, Work *work)
{
    uint64_t count = ++t->unmatched;
    log_gated(&t->unmatched_gate, LOG_WARN, t->id,
              "an event matched no route, and is dropped; %" PRIu64
              " so far. Add a route without a condition to keep such events",
              count);
    work_drop(work);
}

static NOINLINE void walk(PipelineTransform *t, Work *work, const Event *event)
{
    Copy first_copies[4];
    Passage run = {work_arena(work), *event, .copies = {first_copies, 0, COUNT(first_copies)}, .has_failed = t->whole,
                   .observer = work_observer(work)};
    // `final` holds for the pipelines further on too, so it leaves a mark in the metadata.
    Segment final = {t->final_key};
    Flow flow = segment_find(event->metadata, final) ? FLOW_NEXT : run_pipeline(&run, &t->main);
    if (UNLIKELY(flow == FLOW_FINAL)) {
        run.event.metadata = value_shared(run.event.metadata);
        path_set(run.arena, &run.event.metadata, (Path){&final, 1}, value_bool(true));
        flow = FLOW_NEXT;
    }
    size_t clones = run.copies.count;
    bool is_routed = t->routes && flow == FLOW_NEXT;
    if (is_routed)
        flow = follow_routes(t, &run);
    if (UNLIKELY(flow == FLOW_FAILED)) {
        const char *reason = arena_format(run.arena, "%s, in the pipeline %s: %s", run.culprit->name,
                                          quoted(str_of(run.culprit->pipeline)).text, run.reason);
        work_reject(work, event, (Fault){reason});
        return;
    }
    VEC_EACH (copy, &run.copies)
        if (run_sends(&run, copy))
            work_emit(work, copy->port, &copy->event);
    if (flow == FLOW_DROP)
        work_drop(work);
    else if (!is_routed)
        work_emit(work, run.port, &run.event);
    else if (run.copies.count == clones)
        drop_unmatched(t, work);
}

static void pipeline_apply(void *self, Work *work, const Event *event)
{
    PipelineTransform *t = self;
    bool is_plain = !work_observer(work) && !segment_find(event->metadata, (Segment){t->final_key});
    if (is_plain && t->only_fans_out) {
        VEC_EACH (route, &t->outputs)
            work_emit(work, route->port, event);
        return;
    }
    Event changed = *event;
    VrlRun run;
    VrlOutcome outcome = is_plain && t->whole ? run_attempt(t->whole, work_arena(work), &changed, &run) : VRL_FAILED;
    if (outcome == VRL_DONE)
        work_emit(work, PORT_MAIN, &changed);
    else if (outcome == VRL_ABORTED)
        work_drop(work);
    else
        walk(t, work, event);
}

static const Option options[] = {
    OPTION_INLINE(PipelineTransform, options, pipeline_options),
    OPTION(PipelineTransform, pipelines, OPT_NODE, NULL,
           "Pipelines by name, for the `pipeline` processor to call. Each takes the options above."),
    OPTION(PipelineTransform, routes, OPT_NODE, NULL,
           "A condition for each output. After the steps, an event goes to every `ID.NAME` whose condition it meets, "
           "instead of to `ID`. One that meets none is dropped, counted and logged."),
    {0},
};

const TransformType pipeline_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "pipeline",
                  .help = "Change and route logs with a list of [processors](processors.md).",
                  .size = sizeof(PipelineTransform),
                  .options = options,
                  .takes = EVENT_LOG,
                  .prepare = pipeline_prepare,
                  .release = pipeline_release},
    .apply = pipeline_apply,
};
