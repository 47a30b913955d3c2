#include "vrl/machine.h"

#include "vrl/caught.h"
#include "vrl/deadline.h"

Value machine_blame(Machine *m, const Expr *e, Value shown)
{
    m->stop = STOP_ERROR;
    m->run->culprit = e;
    m->shown = shown;
    m->run->is_own_reason = false;
    return value_failed();
}

NOINLINE Value machine_refuse(Machine *m, const Expr *e, Value value, const char *wanted)
{
    return has_failed(value) ? value : machine_fail(m, e, "%s is not %s", value_excerpt(value).text, wanted);
}

// ---- Reading

Value eval_constant(Machine *m, const Expr *e)
{
    (void)m;
    return e->value;
}

static inline Value take_share(Value *found) { return found ? path_read(found, (Path){0}) : value_null(); }

static inline Value *find_field(Machine *m, const Expr *e)
{
    Value root = m->slots[e->slot];
    return root.kind == VALUE_OBJECT ? object_get(root.object, e->path.items[0].key) : NULL;
}

Value eval_variable(Machine *m, const Expr *e) { return path_read(&m->slots[e->slot], (Path){0}); }
Value eval_field(Machine *m, const Expr *e) { return take_share(find_field(m, e)); }
Value eval_read(Machine *m, const Expr *e) { return path_read(&m->slots[e->slot], e->path); }

Value eval_peek_variable(Machine *m, const Expr *e) { return value_shared(m->slots[e->slot]); }

Value eval_peek_field(Machine *m, const Expr *e)
{
    const Value *found = find_field(m, e);
    return found ? value_shared(*found) : value_null();
}

Value eval_peek(Machine *m, const Expr *e)
{
    const Value *found = path_find(&m->slots[e->slot], e->path);
    return found ? value_shared(*found) : value_null();
}

// Where the path of an OP_READ or OP_SELECT starts.
static inline Value *root_of(Machine *m, const Expr *e, Value *scratch)
{
    if (UNLIKELY(e->op == OP_SELECT)) {
        *scratch = eval(m, e->items[0]);
        return scratch;
    }
    if (UNLIKELY(m->is_metric && e->views_metric))
        return metric_view(m->call.arena, &m->slots[SLOT_EVENT], e->path, m->tag_values, scratch);
    return &m->slots[e->slot];
}

Value eval_lookup(Machine *m, const Expr *e)
{
    Value scratch, *root = root_of(m, e, &scratch);
    return has_failed(*root) ? *root : path_read(root, e->path);
}

Value eval_exists(Machine *m, const Expr *e)
{
    const Expr *target = e->call->operands[0].expr;
    Value scratch, *root = root_of(m, target, &scratch);
    return has_failed(*root) ? *root : value_bool(path_find(root, target->path));
}

bool machine_owns(const Machine *m, const Expr *read)
{
    const Value *at = &m->slots[read->slot];
    for (size_t i = 0; at && at->owned && i < read->path.count; i++)
        at = segment_find(*at, read->path.items[i]);
    return at && at->owned && !(m->is_metric && read->slot == SLOT_EVENT);
}

// ---- Containers

static inline bool eval_items(Machine *m, const Expr *e, Value *items)
{
    for (size_t i = 0; i < e->count; i++) {
        Value item = eval(m, e->items[i]);
        if (has_failed(item))
            return false;
        items[i] = item;
    }
    return true;
}

Value eval_array(Machine *m, const Expr *e)
{
    Value array = array_new(m->call.arena, e->count);
    array.len = array.array->used = (uint32_t)e->count;
    return eval_items(m, e, array_items(array)) ? array : value_failed();
}

Value eval_object(Machine *m, const Expr *e)
{
    Object *object = object_of_shape(m->call.arena, e->shape, 0);
    return eval_items(m, e, object->values) ? value_object(object) : value_failed();
}

// ---- Control

Value eval_sequence(Machine *m, const Expr *e)
{
    Value last = value_null();
    for (size_t i = 0; i < e->count && !has_failed(last); i++)
        last = e->items[i]->eval(m, e->items[i]);
    return last;
}

Value eval_if(Machine *m, const Expr *e)
{
    Value condition = eval(m, e->items[0]);
    if (UNLIKELY(condition.kind != VALUE_BOOL))
        return machine_refuse(m, e->items[0], condition, "a boolean");
    if (as_bool(condition))
        return eval(m, e->items[1]);
    return e->count > 2 ? eval(m, e->items[2]) : value_null();
}

Value eval_abort(Machine *m, const Expr *e)
{
    if (e->count == 0) {
        strcpy(m->call.err->text, "aborted");
    } else {
        Value message = eval(m, e->items[0]);
        if (message.kind != VALUE_STRING)
            return machine_refuse(m, e, message, "a string");
        Str text = str_take(as_str(message), sizeof m->call.err->text - 1);
        mem_copy(m->call.err->text, text.ptr, text.len);
        m->call.err->text[text.len] = '\0';
    }
    machine_blame(m, e, value_failed());
    m->run->is_own_reason = true;
    m->stop = STOP_ABORT;
    return value_failed();
}

Value eval_return(Machine *m, const Expr *e)
{
    Value result = eval(m, e->items[0]);
    if (has_failed(result))
        return result;
    strcpy(m->call.err->text, "`return` cannot leave from here");
    machine_blame(m, e, value_failed());
    m->run->result = result;
    m->stop = STOP_RETURN;
    return value_failed();
}

// ---- Writing

static NOINLINE bool store_anywhere(Machine *m, const Expr *target, Value value)
{
    Value *root = &m->slots[target->slot];
    if (m->is_metric && target->slot == SLOT_EVENT) {
        metric_set(m->call.arena, root, target->path, value, m->tag_values);
        return true;
    }
    Value *place = path_claim(m->call.arena, root, target->path);
    if (!place)
        return !has_failed(machine_fail(m, target, "the index is over %d past the end of the array", PATH_MAX_PADDING));
    *place = value;
    return machine_has_memory(m) || !has_failed(machine_blame(m, target, value_failed()));
}

// The common case: a field of an object that an earlier write has copied.
static inline Object *object_to_change(Machine *m, const Expr *target)
{
    Value root = m->slots[target->slot];
    return target->is_field && value_is_owned_object(root) && !m->is_metric ? root.object : NULL;
}

void machine_measure(Machine *m, const Value *root, Path path, Value value)
{
    if (!value_is_container(value) || m->allowance < 0)
        return;
    // A list that has only grown is measured from its former end, or adding to it in a loop would take quadratic time.
    const Value *old = value.kind == VALUE_ARRAY && value.len > 16 ? path_find(root, path) : NULL;
    if (old && old->kind == VALUE_ARRAY && !old->owned && old->array == value.array && old->len <= value.len)
        value = array_of(m->call.arena, array_items(value) + old->len, value.len - old->len);
    m->allowance = container_spend(value, m->allowance, path.count);
}

// Keeps the value's `owned`.
static inline bool store(Machine *m, const Expr *target, Value value)
{
    if (value_is_container(value) && target->needs_measure)
        machine_measure(m, &m->slots[target->slot], target->path, value);
    Object *object = object_to_change(m, target);
    if (!object)
        return store_anywhere(m, target, value);
    *object_claim(m->call.arena, object, target->path.items[0].key) = value;
    return true;
}

Value eval_assign(Machine *m, const Expr *e)
{
    Value value = eval(m, e->items[0]);
    if (has_failed(value) || !store(m, e->items[1], e->is_used ? value_shared(value) : value))
        return value_failed();
    return value_shared(value);
}

Value eval_assign_variable(Machine *m, const Expr *e)
{
    Value value = eval(m, e->items[0]);
    if (LIKELY(!has_failed(value)))
        m->slots[e->items[1]->slot] = e->is_used ? value_shared(value) : value;
    return value_shared(value);
}

Value eval_catch(Machine *m, const Expr *e)
{
    const Expr *ok = e->items[1], *err = e->items[2];
    bool was_quiet = m->call.is_quiet;
    m->call.is_quiet = err->op == OP_DISCARD && !e->is_used;
    Value value = eval(m, e->items[0]), message = value_null();
    bool succeeded = !has_failed(value);
    if (!succeeded && !m->call.is_quiet)
        message = value_string(caught_text(m->call.arena, m->run->culprit, m->shown, m->call.err->text));
    m->run->culprit = NULL;
    m->call.is_quiet = was_quiet;
    if (ok->op != OP_DISCARD && !store(m, ok, succeeded ? value : e->value))
        return value_failed();
    if (err->op != OP_DISCARD && !store(m, err, message))
        return value_failed();
    return succeeded ? value : message;
}

static Value delete_elsewhere(Machine *m, const Expr *target)
{
    if (target->op == OP_SELECT)
        return eval_lookup(m, target);
    if (!metric_may_remove(target->path))
        return value_null();
    Value removed = eval_lookup(m, target);
    path_remove(m->call.arena, &m->slots[SLOT_EVENT], target->path, true, NULL);
    return removed;
}

static NOINLINE Value delete_anywhere(Machine *m, const Expr *e)
{
    const Operand *operands = e->call->operands;
    const Expr *target = operands[0].expr;
    Value compact = operands[1].expr ? eval(m, operands[1].expr) : operands[1].value;
    if (UNLIKELY(compact.kind != VALUE_BOOL))
        return machine_refuse(m, e, compact, "a boolean");
    if (UNLIKELY(target->op == OP_SELECT || (m->is_metric && target->slot == SLOT_EVENT)))
        return delete_elsewhere(m, target);
    Value removed = value_null();
    path_remove(m->call.arena, &m->slots[target->slot], target->path, as_bool(compact), &removed);
    return removed;
}

Value eval_delete(Machine *m, const Expr *e)
{
    const Expr *target = e->call->operands[0].expr;
    Object *object = object_to_change(m, target);
    if (!object || e->call->operands[1].expr)
        return delete_anywhere(m, e);
    const Value *found = object_get(object, target->path.items[0].key);
    if (!found)
        return value_null();
    Value removed = value_shared(*found);
    object_remove_at(m->call.arena, object, (size_t)(found - object->values));
    return removed;
}

Value eval_deletions(Machine *m, const Expr *e)
{
    Value *root = &m->slots[e->slot];
    if (root->kind != VALUE_OBJECT || m->is_metric)
        return eval_sequence(m, e);
    const Object *from = root->object;
    const Shape *shape = from->shape;
    const Sifting *sifting = sieve_recall(e->sieve, shape);
    if (UNLIKELY(!sifting)) {
        eval_sequence(m, e);
        sieve_learn(e->sieve, shape, root->object->shape);
        return value_null();
    }
    if (!root->owned) {
        root->object = object_new(m->call.arena, from->count);
        root->owned = true;
    }
    sift(sifting, from, root->object);
    return value_null();
}

// ---- A run

static Object *surviving_variables(const Program *program, Machine *m)
{
    Object *variables = object_new(m->call.arena, 0);
    for (size_t i = FIRST_VARIABLE; i < program->slots.count; i++)
        if (program->slots.items[i].survives && value_fits(m->slots[i], VRL_MAX_EVENT_BYTES))
            object_set(m->call.arena, variables, key_of(program->slots.items[i].name), m->slots[i]);
    return variables;
}

static inline bool results_fit(const Program *program, Machine *m)
{
    if (m->allowance < 0 &&
        (!call_may_walk(&m->call, m->slots[SLOT_EVENT]) || !call_may_walk(&m->call, m->slots[SLOT_METADATA])))
        return false;
    return program->options.ignores_result || call_may_walk(&m->call, m->run->result);
}

static VrlOutcome stopped(Machine *m)
{
    m->run->shown.text[0] = '\0';
    if (m->stop == STOP_ABORT)
        return VRL_ABORTED;
    if (!has_failed(m->shown) && !m->run->is_own_reason)
        m->run->shown = value_excerpt(m->shown);
    return VRL_FAILED;
}

static Value eval_traced(const Program *program, Machine *m, const Expr *e, const VrlTracer *tracer)
{
    Value result = value_null(), *body = &m->slots[SLOT_EVENT], before = *body = value_shared(*body);
    if (e->op == OP_SEQUENCE) {
        for (size_t i = 0; i < e->count && !has_failed(result); i++)
            result = eval_traced(program, m, e->items[i], tracer);
        return result;
    }
    result = eval(m, e);
    if ((!has_failed(result) || m->stop == STOP_RETURN) && value_fits(*body, VRL_MAX_EVENT_BYTES))
        tracer->visit(tracer->context, program_describe(program, e->span, m->call.arena), before, *body);
    return result;
}

static ALWAYS_INLINE VrlOutcome run_program(const Program *program, Arena *arena, Event *event, VrlRun *run,
                                            const VrlTracer *tracer)
{
    static const Object empty = {.shape = &empty_shape};
    DEADLINE_SCOPE(deadline);
    Machine m; // `tails` is left as it is
    m.call = (Call){.arena = arena, .zone = program->options.zone, .err = &run->reason, .secrets = event->secrets};
    m.run = run;
    m.stop = STOP_ERROR;
    m.is_metric = event->type == EVENT_METRIC;
    m.allowance = MIB;
    m.tag_values = program->options.tag_values;
    m.memory_limit = arena_used(arena) + VRL_MAX_EVENT_BYTES;
    m.tail_count = 0;
    m.slots = ARENA_ARRAY(arena, Value, program->slots.count);
    m.chunk = arena->chunk;
    m.slots[SLOT_EVENT] = value_shared(event->body);
    m.slots[SLOT_METADATA] =
        event->metadata.kind == VALUE_NULL ? value_object((Object *)&empty) : value_shared(event->metadata);
    run->culprit = NULL;

    Value result = tracer ? eval_traced(program, &m, program->root, tracer) : eval(&m, program->root);
    if (!has_failed(result))
        run->result = result;
    else if (m.stop != STOP_RETURN)
        return stopped(&m);
    if (!results_fit(program, &m)) {
        machine_blame(&m, program->root, value_failed());
        return stopped(&m);
    }
    event->body = m.slots[SLOT_EVENT];
    if (m.slots[SLOT_METADATA].object != &empty)
        event->metadata = m.slots[SLOT_METADATA];
    event->secrets = m.call.secrets;
    if (program->options.variables)
        run->variables = surviving_variables(program, &m);
    return VRL_DONE;
}

VrlOutcome vrl_run(const Program *program, Arena *arena, Event *event, VrlRun *run)
{
    return run_program(program, arena, event, run, NULL);
}

VrlOutcome vrl_trace(const Program *program, Arena *arena, Event *event, VrlRun *run, const VrlTracer *tracer)
{
    return run_program(program, arena, event, run, tracer);
}
