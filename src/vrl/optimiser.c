// Turns the checked tree into the one that runs.
#include "vrl/machine.h"

static Expr *optimise(Program *program, Expr *e, bool is_used);

static Expr *make_constant(Expr *e, Value value)
{
    e->op = OP_CONSTANT;
    e->value = value;
    e->eval = eval_constant;
    return e;
}

// Whatever reads the result keeps no part of it that could be changed in place.
static void allow_peek(Expr *e)
{
    if (e && e->op == OP_READ && !e->views_metric)
        e->eval = e->is_field ? eval_peek_field : e->path.count > 0 ? eval_peek : eval_peek_variable;
}

static void optimise_read(Expr *e)
{
    e->views_metric = e->slot == SLOT_EVENT && metric_may_differ_at(e->path);
    e->eval = e->views_metric ? eval_lookup : e->is_field ? eval_field : e->path.count > 0 ? eval_read : eval_variable;
}

// The slot from which the statement deletes a field and does nothing else, or -1.
static int64_t deletes_from(const Expr *e)
{
    if (e->eval != eval_delete || e->is_used || e->call->operands[1].expr)
        return -1;
    const Expr *target = e->call->operands[0].expr;
    return target->is_field ? (int64_t)target->slot : -1;
}

// Makes one step of each run of such statements.
static void join_deletions(Program *program, Expr *e)
{
    size_t kept = 0;
    for (size_t i = 0, count; i < e->count; i += count) {
        Expr *step = e->items[i];
        int64_t slot = deletes_from(step);
        for (count = 1; slot >= 0 && i + count < e->count && deletes_from(e->items[i + count]) == slot;)
            count++;
        if (count > 1) {
            step = arena_alloc(&program->arena, sizeof(Expr) + count * sizeof(Expr *));
            *step = (Expr){eval_deletions, OP_SEQUENCE, (uint32_t)slot, .sieve = sieve_new(), .count = count};
            memcpy(step->items, e->items + i, count * sizeof(Expr *));
        }
        e->items[kept++] = step;
    }
    e->count = kept;
}

static Expr *optimise_sequence(Program *program, Expr *e)
{
    size_t kept = 0;
    for (size_t i = 0; i < e->count; i++) {
        bool is_last = i + 1 == e->count;
        Expr *step = optimise(program, e->items[i], is_last && e->is_used);
        if (is_last || step->op != OP_CONSTANT)
            e->items[kept++] = step;
    }
    e->count = kept;
    join_deletions(program, e);
    return e->count == 1 ? e->items[0] : e;
}

// In `x = set!(x, ...)`, `x = merge(x, ...) ?? x` and `x |= ...`, nothing sees the old `x` again.
static void allow_update_in_place(Expr *value, const Expr *target)
{
    if (value->op == OP_COALESCE)
        value = value->items[0];
    Expr *first = NULL;
    if (value->op == OP_MERGE)
        first = value->items[0];
    else if (value->op == OP_CALL && value->call->function->role == ROLE_UPDATES)
        first = value->call->operands[0].expr;
    if (first && !value->writes && is_same_place(first, target)) {
        value->is_in_place = true;
        allow_peek(first);
    }
}

static bool is_decoded(const Expr *e)
{
    while (e->eval == eval_assert_kind)
        e = e->items[0];
    return e->op == OP_CALL && e->call->function->role == ROLE_DECODES;
}

static Expr *optimise_assignment(Program *program, Expr *e)
{
    Expr *value = e->items[0] = optimise(program, e->items[0], true);
    const Expr *target = e->items[1];
    for (size_t i = 1; i < e->count; i++)
        e->items[i]->needs_measure =
            e->items[i]->slot < FIRST_VARIABLE && (e->items[i]->path.count > 0 || !is_decoded(value));
    if (e->op == OP_CATCH)
        return e;
    bool is_dead = target->slot >= FIRST_VARIABLE && !program->slots.items[target->slot].is_read;
    if (is_dead && target->path.count == 0 && !program->options.variables)
        return value;
    if (target->slot >= FIRST_VARIABLE && target->path.count == 0)
        e->eval = eval_assign_variable;
    allow_update_in_place(value, target);
    return e;
}

static bool is_path_below_root(const Operand *path)
{
    return path->expr ? path->expr->op == OP_ARRAY && path->expr->count > 0 : path->value.len > 0;
}

// A function whose parameter is_path gets the path's root.
static Expr *root_of_path(Program *program, const Expr *path)
{
    if (path->op == OP_SELECT)
        return path->items[0];
    Expr *root = ARENA_NEW(&program->arena, Expr);
    *root = (Expr){.op = OP_READ, .slot = path->slot, .span = path->span};
    optimise_read(root);
    return root;
}

static void optimise_call(Program *program, Expr *e)
{
    Application *call = e->call;
    Role role = call->function->role;
    bool keeps_nothing = !call->gives_container && !call->closure && !e->writes;
    for (size_t i = 0; i < call->count; i++) {
        Operand *operand = &call->operands[i];
        if (!operand->expr)
            continue;
        operand->expr = optimise(program, operand->expr, true);
        if (call->function->parameters[i].is_path && role == ROLE_PLAIN)
            operand->expr = root_of_path(program, operand->expr);
        if (keeps_nothing)
            allow_peek(operand->expr);
    }
    if (call->closure) {
        Expr *closure = e->items[e->count - 1];
        closure->items[0] = optimise(program, closure->items[0], role != ROLE_ITERATES);
    }

    if (call->count >= 1 && call->count <= 3)
        e->eval = (Eval *const[]){eval_call_1, eval_call_2, eval_call_3}[call->count - 1];
    if (role == ROLE_READS_PATH && !e->writes && is_path_below_root(&call->operands[1]))
        allow_peek(call->operands[0].expr);
    if (role == ROLE_ASSERTS_KIND || role == ROLE_CONVERTS) {
        Operand *only = &call->operands[0];
        e->items[0] = only->expr ? only->expr : make_constant(e->items[0], only->value);
        e->eval = role == ROLE_CONVERTS ? eval_conversion : eval_assert_kind;
    }
    if (role == ROLE_TESTS_PATH || role == ROLE_DELETES_PATH)
        e->eval = role == ROLE_TESTS_PATH ? eval_exists : eval_delete;
}

static Eval *const evals[] = {
    [OP_SELECT] = eval_lookup,
    [OP_ARRAY] = eval_array,
    [OP_OBJECT] = eval_object,
    [OP_BLOCK] = eval_sequence,
    [OP_SEQUENCE] = eval_sequence,
    [OP_IF] = eval_if,
    [OP_ASSIGN] = eval_assign,
    [OP_CATCH] = eval_catch,
    [OP_CALL] = eval_call,
    [OP_ABORT] = eval_abort,
    [OP_RETURN] = eval_return,
    [OP_NOT] = eval_not,
    [OP_COALESCE] = eval_coalesce,
    [OP_OR] = eval_or,
    [OP_AND] = eval_and,
    [OP_EQUAL] = eval_equality,
    [OP_UNEQUAL] = eval_equality,
    [OP_LESS] = eval_ordering,
    [OP_AT_MOST] = eval_ordering,
    [OP_GREATER] = eval_ordering,
    [OP_AT_LEAST] = eval_ordering,
    [OP_MERGE] = eval_merge,
    [OP_ADD] = eval_arithmetic,
    [OP_SUBTRACT] = eval_arithmetic,
    [OP_MULTIPLY] = eval_arithmetic,
    [OP_DIVIDE] = eval_arithmetic,
};

static Expr *optimise(Program *program, Expr *e, bool is_used)
{
    if (e->is_constant)
        return make_constant(e, e->value);
    e->is_used = is_used;
    e->eval = evals[e->op];
    switch (e->op) {
    case OP_GROUP: return optimise(program, e->items[0], is_used);
    case OP_BLOCK:
    case OP_SEQUENCE: return optimise_sequence(program, e);
    case OP_ASSIGN:
    case OP_CATCH: return optimise_assignment(program, e);
    case OP_READ: optimise_read(e); return e;
    case OP_CALL: optimise_call(program, e); return e;
    case OP_OBJECT: e->shape = shape_prepare(e->keys, e->count); break;
    default: break;
    }
    for (size_t i = 0; i < e->count; i++)
        e->items[i] = optimise(program, e->items[i], is_used || e->op != OP_IF || i == 0);
    if ((e->op == OP_EQUAL || e->op == OP_UNEQUAL) && !e->writes) {
        allow_peek(e->items[0]);
        allow_peek(e->items[1]);
    }
    return e;
}

void program_optimise(Program *program)
{
    program->root = optimise(program, program->root, !program->options.ignores_result);
}
