#include "vrl/machine.h"

#include <math.h>

static NOINLINE Value refuse_operands(Machine *m, const Expr *e, const char *verb, Value a, Value b)
{
    return machine_fail(m, e, "cannot %s %s and %s", verb, value_excerpt(a).text, value_excerpt(b).text);
}

static inline bool eval_both(Machine *m, const Expr *e, Value *a, Value *b)
{
    return !has_failed(*a = eval(m, e->items[0])) && !has_failed(*b = eval(m, e->items[1]));
}

// ---- Logic

static bool is_falsy(Value value) { return value.kind == VALUE_NULL || (value.kind == VALUE_BOOL && !as_bool(value)); }

Value eval_not(Machine *m, const Expr *e)
{
    Value value = eval(m, e->items[0]);
    if (LIKELY(value.kind == VALUE_BOOL))
        return value_bool(!as_bool(value));
    return machine_refuse(m, e, value, "a boolean");
}

Value eval_coalesce(Machine *m, const Expr *e)
{
    bool was_quiet = m->call.is_quiet;
    m->call.is_quiet = true;
    Value value = eval(m, e->items[0]);
    m->call.is_quiet = was_quiet;
    if (!has_failed(value))
        return value;
    m->run->culprit = NULL;
    return eval(m, e->items[1]);
}

Value eval_or(Machine *m, const Expr *e)
{
    Value value = eval(m, e->items[0]);
    if (!is_falsy(value))
        return value;
    value = eval(m, e->items[1]);
    if (has_failed(value))
        m->stop = STOP_ERROR; // even for `abort` and `return`, as in Vector
    return value;
}

Value eval_and(Machine *m, const Expr *e)
{
    Value a = eval(m, e->items[0]);
    if (has_failed(a) || is_falsy(a))
        return has_failed(a) ? a : value_bool(false);
    Value b = eval(m, e->items[1]);
    if (has_failed(b))
        return b;
    if (a.kind != VALUE_BOOL || (b.kind != VALUE_BOOL && b.kind != VALUE_NULL))
        return refuse_operands(m, e, "apply && to", a, b);
    return value_bool(!is_falsy(b));
}

// ---- Comparison

Value eval_equality(Machine *m, const Expr *e)
{
    Value a, b;
    if (!eval_both(m, e, &a, &b))
        return value_failed();
    bool is_equal;
    if (a.kind == VALUE_STRING)
        is_equal = b.kind == VALUE_STRING && str_eq(as_str(a), as_str(b));
    else if (a.kind == VALUE_INT && b.kind == VALUE_INT)
        is_equal = a.integer == b.integer;
    else if (value_is_number(a) && value_is_number(b))
        is_equal = as_double(a) == as_double(b);
    else if (a.kind != b.kind || call_may_walk(&m->call, e->items[1]->op == OP_CONSTANT ? b : a))
        is_equal = value_equal(a, b);
    else
        return machine_blame(m, e, value_failed());
    return value_bool(is_equal == (e->op == OP_EQUAL));
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

Value eval_ordering(Machine *m, const Expr *e)
{
    Value a, b;
    if (!eval_both(m, e, &a, &b))
        return value_failed();
    int order;
    if (a.kind == b.kind && (a.kind == VALUE_INT || a.kind == VALUE_TIMESTAMP))
        order = a.integer != b.integer ? ORDER(a.integer, b.integer) : ORDER(a.len, b.len);
    else if (value_is_number(a) && value_is_number(b))
        order = ORDER(as_double(a), as_double(b));
    else if (a.kind == VALUE_STRING && b.kind == VALUE_STRING)
        order = str_compare(as_str(a), as_str(b));
    else
        return refuse_operands(m, e, "compare", a, b);
    if (order == 0)
        return value_bool(e->op == OP_AT_MOST || e->op == OP_AT_LEAST);
    return value_bool((order < 0) == (e->op == OP_LESS || e->op == OP_AT_MOST));
}

// ---- Merging

static Object *merge_in_order(Arena *arena, const Object *to, const Object *from)
{
    Field *fields = arena_alloc(arena, (to->count + from->count) * sizeof(Field));
    size_t count = 0;
    for (size_t i = 0, j = 0; i < to->count || j < from->count; count++) {
        int order = i == to->count ? 1 : j == from->count ? -1 : str_compare(to->keys[i], from->keys[j]);
        fields[count] = order < 0 ? (Field){to->keys[i], to->values[i]} : (Field){from->keys[j], from->values[j]};
        i += order <= 0;
        j += order >= 0;
    }
    return object_of_fields(arena, fields, count);
}

Value objects_merge(Arena *arena, Value to, const Object *from)
{
    if (from->count > 2 && from->count > MIN(to.object->count / 8, 64)) {
        to.object = merge_in_order(arena, to.object, from);
    } else {
        if (!to.owned)
            to.object = object_copy(arena, to.object, from->count);
        for (size_t i = 0; i < from->count; i++)
            object_set(arena, to.object, key_of(from->keys[i]), from->values[i]);
    }
    to.owned = true;
    return to;
}

Value eval_merge(Machine *m, const Expr *e)
{
    Value a, b;
    if (!eval_both(m, e, &a, &b))
        return value_failed();
    if (a.kind != VALUE_OBJECT || b.kind != VALUE_OBJECT)
        return refuse_operands(m, e, "merge", a, b);
    a.owned = e->is_in_place && machine_owns(m, e->items[0]);
    Value merged = objects_merge(m->call.arena, a, b.object);
    if (!machine_has_memory(m))
        return machine_blame(m, e, value_failed());
    return e->is_in_place ? merged : value_shared(merged);
}

// ---- Arithmetic

Value calculate(Op op, Value a, Value b)
{
    if (a.kind == VALUE_INT && b.kind == VALUE_INT && op != OP_DIVIDE) {
        uint64_t x = (uint64_t)a.integer, y = (uint64_t)b.integer; // to wrap
        return value_int((int64_t)(op == OP_ADD ? x + y : op == OP_SUBTRACT ? x - y : x * y));
    }
    double x = as_double(a), y = as_double(b);
    if (op == OP_DIVIDE && y == 0)
        return value_failed();
    double result = op == OP_ADD ? x + y : op == OP_SUBTRACT ? x - y : op == OP_MULTIPLY ? x * y : x / y;
    return isnan(result) ? value_failed() : value_float(result);
}

static Tail *find_tail(Machine *m, Str text)
{
    for (size_t i = 0; i < MIN(m->tail_count, COUNT(m->tails)); i++)
        if (m->tails[i].end == str_end(text))
            return &m->tails[i];
    return NULL;
}

static Value concatenate(Machine *m, Str a, Str b)
{
    enum { LONG_BYTES = 256 };
    size_t len = a.len + b.len;
    bool is_long = a.len >= LONG_BYTES;
    Tail *tail = is_long ? find_tail(m, a) : NULL;
    if (tail && b.len <= (size_t)(tail->limit - tail->end)) {
        mem_copy(tail->end, b.ptr, b.len);
        tail->end += b.len;
        return value_string((Str){a.ptr, len});
    }
    size_t room = is_long ? len + len / 2 : len;
    if (room >= LONG_BYTES && !call_afford(&m->call, room))
        return value_failed();
    char *text = arena_alloc(m->call.arena, room);
    mem_copy(text, a.ptr, a.len);
    mem_copy(text + a.len, b.ptr, b.len);
    if (is_long)
        *(tail ? tail : &m->tails[m->tail_count++ % COUNT(m->tails)]) = (Tail){text + len, text + room};
    return value_string((Str){text, len});
}

static Value repeat(Machine *m, Str text, int64_t times)
{
    size_t len;
    if (__builtin_mul_overflow(text.len, MAX(times, 0), &len))
        len = SIZE_MAX;
    if (!call_afford(&m->call, len))
        return value_failed();
    char *repeated = arena_alloc(m->call.arena, len);
    for (size_t at = 0; at < len; at += text.len)
        memcpy(repeated + at, text.ptr, text.len);
    return value_string((Str){repeated, len});
}

static Value string_arithmetic(Machine *m, const Expr *e, Value a, Value b)
{
    static const char *const verbs[] = {"add", "subtract", "multiply", "divide"};
    Kinds kinds = (Kinds)(1 << a.kind | 1 << b.kind);
    Value text = a.kind == VALUE_STRING ? a : b, result;
    if (e->op == OP_ADD && kinds == K_STRING)
        result = concatenate(m, as_str(a), as_str(b));
    else if (e->op == OP_ADD && kinds == (K_STRING | K_NULL))
        result = text;
    else if (e->op == OP_MULTIPLY && kinds == (K_STRING | K_INT))
        result = repeat(m, as_str(text), a.kind == VALUE_INT ? a.integer : b.integer);
    else
        return refuse_operands(m, e, verbs[e->op - OP_ADD], a, b);
    return has_failed(result) ? machine_blame(m, e, result) : result;
}

Value eval_arithmetic(Machine *m, const Expr *e)
{
    Value a, b;
    if (!eval_both(m, e, &a, &b))
        return value_failed();
    if (!value_is_number(a) || !value_is_number(b))
        return string_arithmetic(m, e, a, b);
    Value result = calculate(e->op, a, b);
    if (LIKELY(!has_failed(result)))
        return result;
    if (e->op == OP_DIVIDE && as_double(b) == 0)
        return machine_fail(m, e, "cannot divide %s by zero", value_excerpt(a).text);
    return machine_fail(m, e, "the result for %g and %g is not a number", as_double(a), as_double(b));
}
