// Calls, and the limits on what one event may cost.
#include "vrl/machine.h"

#include "base/number.h"
#include "codec/json.h"
#include "vrl/deadline.h"

size_t call_bytes_left(const Call *call)
{
    size_t limit = ((const Machine *)call)->memory_limit;
    return limit - MIN(limit, arena_used(call->arena));
}

bool call_afford(Call *call, size_t bytes)
{
    return bytes < call_bytes_left(call) || fail(call->err, ERR_DATA, "the event needs more than %s of memory",
                                                 number_as_bytes(VRL_MAX_EVENT_BYTES).text);
}

ptrdiff_t container_spend(Value container, ptrdiff_t bytes, size_t depth)
{
    bool is_array = container.kind == VALUE_ARRAY;
    const Value *items = is_array ? array_items(container) : container.object->values;
    size_t count = is_array ? container.len : container.object->count;
    if (depth == VALUE_MAX_DEPTH)
        return -1;
    bytes -= (ptrdiff_t)(count * sizeof(Value));
    for (size_t i = 0; i < count && bytes >= 0; i++) {
        if (!is_array)
            bytes -= (ptrdiff_t)container.object->keys[i].len;
        if (items[i].kind == VALUE_STRING)
            bytes -= items[i].len;
        else if (value_is_container(items[i]))
            bytes = container_spend(items[i], bytes, depth + 1);
    }
    return bytes;
}

bool value_fits(Value value, size_t bytes)
{
    return !value_is_container(value) || container_spend(value, (ptrdiff_t)bytes, 0) >= 0;
}

bool call_may_walk(Call *call, Value value)
{
    return value_fits(value, VRL_MAX_EVENT_BYTES) ||
           fail(call->err, ERR_DATA, "the program made a value that is nested over %d deep or larger than %s",
                VALUE_MAX_DEPTH, number_as_bytes(VRL_MAX_EVENT_BYTES).text);
}

Quoted value_excerpt(Value value)
{
    if (value.kind == VALUE_STRING)
        return quoted(as_str(value));
    if (value_fits(value, 64 * KIB))
        return json_excerpt(value);
    return value.kind == VALUE_ARRAY ? (Quoted){"[...]"} : (Quoted){"{...}"};
}

Value choice_find(const Parameter *parameter, Str text, Error *err)
{
    for (size_t i = 0; parameter->choices[i]; i++)
        if (str_is(text, parameter->choices[i]))
            return value_int((int64_t)i);
    AUTO(buf_free) Buf list = {0};
    for (size_t i = 0; parameter->choices[i]; i++)
        buf_format(&list, "%s\"%s\"", i ? ", " : "", parameter->choices[i]);
    error_set(err, ERR_DATA, "`%s` cannot be %s; the choices are %s", parameter->name, quoted(text).text,
              buf_text(&list));
    return value_failed();
}

// Failing inside a call turns a `return` into an error.
static Value leave_call(Machine *m)
{
    if (m->stop == STOP_RETURN)
        m->stop = STOP_ERROR;
    return value_failed();
}

static inline bool is_among(Value value, Kinds kinds) { return (uint32_t)kinds >> (value.head & 31) & 1; }

// For an argument whose kind is not among the operand's `kinds`.
static NOINLINE Value vet_argument(Machine *m, const Expr *e, size_t index, Value value)
{
    const Parameter *parameter = &e->call->function->parameters[index];
    if (has_failed(value))
        return leave_call(m);
    if (!(parameter->kinds & 1 << value.kind) && !parameter->unchecked && !parameter->is_path)
        return machine_fail(m, e, "`%s` must be %s, but is %s", parameter->name, kinds_name(parameter->kinds).text,
                            index == 0 || value.kind != VALUE_STRING ? value_excerpt(value).text : "a string");
    if (value.kind == VALUE_STRING)
        value = choice_find(parameter, as_str(value), m->call.err);
    return !has_failed(value) && call_may_walk(&m->call, value) ? value : machine_blame(m, e, value_failed());
}

static NOINLINE Value blame_call(Machine *m, const Expr *e, const Value *args)
{
    if (m->run->culprit)
        return leave_call(m);
    const Application *call = e->call;
    bool has_value = call->count > 0 && call->operands[0].expr && !call->function->parameters[0].choices;
    machine_blame(m, e, has_value ? args[0] : value_failed());
    m->run->is_own_reason = call->function->role == ROLE_ASSERTS;
    return value_failed();
}

static ALWAYS_INLINE Value finish_call(Machine *m, const Expr *e, Value *args)
{
    const Application *call = e->call;
    if (UNLIKELY(e->is_in_place)) // asked last, as another argument may have taken a share
        args[0].owned = machine_owns(m, call->operands[0].expr);
    m->call.prepared = call->prepared;
    m->call.closure = call->closure;
    Value result = call->run(&m->call, args);
    if (UNLIKELY(has_failed(result) || !machine_has_memory(m)))
        return blame_call(m, e, args);
    return e->is_in_place ? result : value_shared(result);
}

static ALWAYS_INLINE Value call_with(Machine *m, const Expr *e, size_t count)
{
    const Application *call = e->call;
    Value args[MAX_PARAMETERS];
#pragma GCC unroll 3
    for (size_t i = 0; i < count; i++) {
        const Operand *operand = &call->operands[i];
        if (!operand->expr) {
            args[i] = operand->value;
            continue;
        }
        Value value = operand->expr->eval(m, operand->expr);
        if (UNLIKELY(!is_among(value, operand->kinds)) && has_failed(value = vet_argument(m, e, i, value)))
            return value;
        args[i] = value;
    }
    return finish_call(m, e, args);
}

Value eval_call(Machine *m, const Expr *e) { return call_with(m, e, e->call->count); }
Value eval_call_1(Machine *m, const Expr *e) { return call_with(m, e, 1); }
Value eval_call_2(Machine *m, const Expr *e) { return call_with(m, e, 2); }
Value eval_call_3(Machine *m, const Expr *e) { return call_with(m, e, 3); }

static NOINLINE Value convert(Machine *m, const Expr *e, Value value)
{
    return has_failed(value) ? leave_call(m) : finish_call(m, e, &value);
}

Value eval_conversion(Machine *m, const Expr *e)
{
    Value value = eval(m, e->items[0]);
    return is_among(value, e->call->function->result) ? value : convert(m, e, value);
}

static NOINLINE Value refuse_kind(Machine *m, const Expr *e, Value value)
{
    if (has_failed(value))
        return leave_call(m);
    bool is_null = value.kind == VALUE_NULL;
    return machine_fail(m, e, "expected %s, got %s%s%s", kinds_name(e->call->function->result).text,
                        value_kind_name(value.kind), is_null ? "" : " ", is_null ? "" : value_excerpt(value).text);
}

Value eval_assert_kind(Machine *m, const Expr *e)
{
    Value value = eval(m, e->items[0]);
    return LIKELY(is_among(value, e->call->function->result)) ? value : refuse_kind(m, e, value);
}

Value call_closure(Call *call, Value first, Value second)
{
    Machine *m = (Machine *)call;
    const Expr *closure = call->closure;
    const void *prepared = call->prepared;
    if (UNLIKELY(deadline_has_passed()))
        return call_fail(call, "the event has taken %d seconds of CPU time", DEADLINE_SECONDS);
    if (!machine_has_memory(m))
        return value_failed();
    m->slots[closure->items[1]->slot] = value_shared(first);
    if (closure->count > 2)
        m->slots[closure->items[2]->slot] = value_shared(second);

    Value result = eval(m, closure->items[0]);
    call->closure = closure;
    call->prepared = prepared;
    // `return` ends one turn only in a walk over an object's keys and values.
    if (UNLIKELY(has_failed(result)) && m->stop == STOP_RETURN && closure->count > 2 && first.kind == VALUE_STRING) {
        m->run->culprit = NULL;
        return m->run->result;
    }
    return result;
}
