#include "transforms/steps/step.h"

#include "vrl/function.h"

// ---- `_ingest`

static Path ingest_path(void)
{
    static const Segment ingest = {{"_ingest", sizeof "_ingest" - 1}};
    return (Path){&ingest, 1};
}

// The root is never changed in place, as any step may be undone.
static void put_ingest(Arena *arena, Event *event, const Value *ingest)
{
    event->body = value_shared(event->body);
    if (ingest)
        path_set(arena, &event->body, ingest_path(), value_shared(*ingest));
    else
        path_remove(arena, &event->body, ingest_path(), false, NULL);
}

const Value *ingest_enter(Passage *run)
{
    const Value *outer = path_find(&run->event.body, ingest_path());
    if (run->scopes++ == 0)
        run->own_ingest = outer;
    return outer;
}

void ingest_leave(Passage *run, const Value *outer)
{
    run->scopes--;
    put_ingest(run->arena, &run->event, outer);
}

void ingest_set(Passage *run, const Field *facts, size_t count)
{
    run->event.body = value_shared(run->event.body);
    for (const Field *fact = facts; fact < facts + count; fact++)
        path_set(run->arena, &run->event.body, (Path){(Segment[]){ingest_path().items[0], {key_of(fact->key)}}, 2},
                 fact->value);
}

const Value *ingest_get(const Passage *run, const char *name)
{
    return path_find(&run->event.body, (Path){(Segment[]){ingest_path().items[0], {key_of(str_of(name))}}, 2});
}

Event run_snapshot(const Passage *run)
{
    Event event = run->event;
    if (run->scopes > 0)
        put_ingest(run->arena, &event, run->own_ingest);
    return event;
}

// ---- Copies

static bool concerns(const Copy *copy, Port port)
{
    return copy->state != COPY_SETTLED && (copy->port == port || copy->port == PORT_MAIN);
}

bool run_sends(const Passage *run, const Copy *copy)
{
    for (const Copy *later = copy + 1; copy->state == COPY_STAGED && later < run->copies.items + run->copies.count;
         later++)
        if (concerns(later, copy->port))
            return later->state == COPY_COMMIT;
    return copy->state != COPY_COMMIT;
}

bool run_has_staged(const Passage *run, Port port)
{
    for (size_t i = run->copies.count; i-- > 0;)
        if (concerns(&run->copies.items[i], port))
            return run->copies.items[i].state == COPY_STAGED;
    return false;
}

// ---- One step

VrlOutcome run_attempt(const Program *program, Arena *arena, Event *event, VrlRun *vrl)
{
    ArenaMark mark = arena_mark(arena);
    size_t used = arena_used(arena);
    VrlOutcome outcome = vrl_run(program, arena, event, vrl);
    if (UNLIKELY(outcome == VRL_FAILED) && arena_used(arena) - used > MIB)
        loop_rewind(arena, mark);
    return outcome;
}

Flow run_fail(Passage *run, const Step *step, const char *reason)
{
    run->culprit = step;
    run->reason = reason;
    return FLOW_FAILED;
}

static bool is_present(Passage *run, const Step *step)
{
    VrlRun vrl;
    return vrl_run(step->presence, run->arena, &run->event, &vrl) == VRL_DONE && as_bool(vrl.result);
}

static NOINLINE Flow explain(Passage *run, const Step *step, const Program *program, const VrlRun *vrl)
{
    Arena *arena = run->arena;
    const char *text = vrl->reason.text;
    if (program == step->condition)
        return run_fail(run, step, arena_format(arena, "the condition failed: %s", text));
    if (step->is_written)
        return run_fail(run, step, vrl_explain(program, vrl, arena));
    if (!step->presence || vrl->is_own_reason)
        return run_fail(run, step, arena_text(arena, str_of(text)));
    if (!is_present(run, step))
        return run_fail(run, step, arena_format(arena, "the field %s is missing", step->field));
    return run_fail(run, step, arena_format(arena, "the field %s: %s", step->field, text));
}

Flow run_program(Passage *run, const Step *step, const Program *program, Value *result)
{
    VrlRun vrl;
    VrlOutcome outcome = run_attempt(program, run->arena, &run->event, &vrl);
    if (UNLIKELY(outcome != VRL_DONE))
        return outcome == VRL_ABORTED ? FLOW_DROP : explain(run, step, program, &vrl);
    if (UNLIKELY(run->event.body.kind != VALUE_OBJECT))
        return run_fail(run, step, "the event must stay an object");
    if (result)
        *result = vrl.result;
    return FLOW_NEXT;
}

static void note(Passage *run, const Step *step, StepOutcome outcome, const char *remark, Value before)
{
    if (UNLIKELY(run->observer))
        run->observer->note(run->observer,
                            &(StepNote){step->name, run->depth, outcome, remark, before, run->event.body});
}

static Flow run_steps(Passage *run, Steps steps);

static Flow run_deeper(Passage *run, Steps steps)
{
    run->depth++;
    Flow flow = run_steps(run, steps);
    run->depth--;
    return flow;
}

Flow run_nested(Passage *run, Steps steps)
{
    Flow flow = run_deeper(run, steps);
    return flow == FLOW_RETURN ? FLOW_NEXT : flow;
}

NOINLINE Flow run_handler(Passage *run, Steps handler, bool ignore_failure)
{
    if (handler.count == 0)
        return ignore_failure ? FLOW_NEXT : FLOW_FAILED;
    const Value *outer = ingest_enter(run);
    Field facts[] = {
        {STR("on_failure_message"), value_string(str_of(run->reason))},
        {STR("on_failure_processor_type"), value_string(str_of(run->culprit->type))},
        {STR("on_failure_processor_tag"), value_string(str_of(run->culprit->tag))},
        {STR("on_failure_pipeline"), value_string(str_of(run->culprit->pipeline))},
    };
    ingest_set(run, facts, COUNT(facts));
    Flow flow = run_deeper(run, handler);
    // In a loop, what the handler did to the item stays.
    const Value *key = ingest_get(run, "_key"), *item = ingest_get(run, "_value");
    ingest_leave(run, outer);
    if (run->scopes > 0 && key)
        ingest_set(run, (Field[]){{STR("_key"), *key}, {STR("_value"), item ? *item : value_null()}}, 2);
    return flow == FLOW_FAILED && ignore_failure ? FLOW_NEXT : flow;
}

// Gives FLOW_NEXT with *why_not set if the step is to be skipped.
static Flow try_step(Passage *run, const Step *step, const char **why_not)
{
    Value holds = value_bool(true);
    if (step->condition && run_program(run, step, step->condition, &holds) == FLOW_FAILED)
        return FLOW_FAILED;
    if (!as_bool(holds))
        *why_not = "its condition does not hold";
    else if (step->ignore_missing && step->presence && !is_present(run, step))
        *why_not = "its field is missing";
    else
        return step->act ? step->act(run, step) : run_program(run, step, step->program, NULL);
    return FLOW_NEXT;
}

static Flow run_step(Passage *run, const Step *step)
{
    static const char *const remarks[] = {[FLOW_RETURN] = "returns",
                                          [FLOW_DROP] = "drops the event",
                                          [FLOW_FINAL] = "ends all processing",
                                          [FLOW_REROUTED] = "reroutes the event"};
    Event before = run->event;
    size_t copies = run->copies.count;
    const char *why_not = NULL;
    Flow flow = try_step(run, step, &why_not);
    if (UNLIKELY(flow == FLOW_FAILED)) {
        run->event = before;
        run->copies.count = copies;
        note(run, step, STEP_FAILED, run->reason, before.body);
        return run_handler(run, step->on_failure, step->ignore_failure);
    }
    note(run, step, why_not ? STEP_SKIPPED : STEP_RAN, why_not ? why_not : remarks[flow], before.body);
    if (why_not || step->on_success.count == 0 || flow == FLOW_DROP)
        return flow;
    Flow later = run_deeper(run, step->on_success);
    return later == FLOW_NEXT ? flow : later;
}

// ---- Many

static Flow run_steps(Passage *run, Steps steps)
{
    for (size_t i = 0; i < steps.count;) {
        const Step *step = &steps.items[i];
        if (step->fused && step->fused != run->has_failed && !run->observer) {
            VrlRun vrl;
            VrlOutcome outcome = run_attempt(step->fused, run->arena, &run->event, &vrl);
            if (outcome == VRL_ABORTED)
                return FLOW_DROP;
            if (LIKELY(outcome == VRL_DONE)) {
                i += step->fused_count;
                continue;
            }
        }
        Flow flow = run_step(run, step);
        if (flow != FLOW_NEXT)
            return flow;
        i++;
    }
    return FLOW_NEXT;
}

Flow run_pipeline(Passage *run, const StepPipeline *pipeline)
{
    const Step *self = &pipeline->self;
    Value holds = value_bool(true);
    Flow flow = self->condition ? run_program(run, self, self->condition, &holds) : FLOW_NEXT;
    if (!as_bool(holds))
        note(run, self, STEP_SKIPPED, "its condition does not hold", run->event.body);
    else if (flow == FLOW_NEXT)
        flow = run_steps(run, pipeline->steps);
    if (UNLIKELY(flow == FLOW_FAILED))
        flow = run_handler(run, self->on_failure, self->ignore_failure);
    return flow == FLOW_RETURN ? FLOW_NEXT : flow;
}
