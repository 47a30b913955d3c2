// machine.h: evaluating the tree. Each node gives a value; one that has_failed() stands for an error, an `abort` or a
// `return` on its way out.
//
// While a program runs, its values may be of any depth and may share parts so as to be of any size. Nothing
// recurses over one without first asking value_fits(), and the event must fit when the program ends.
#pragma once

#include "vrl/program.h"

typedef enum { STOP_ERROR, STOP_ABORT, STOP_RETURN } Stop;

// Spare room behind a long string, so that adding to it again and again does not copy it each time.
typedef struct {
    char *end, *limit;
} Tail;

struct Machine {
    Call call; // first, so that a Call leads here
    Value *slots;
    VrlRun *run; // run->culprit is set for as long as something is on its way out
    Stop stop;
    Value shown;
    bool is_metric;
    TagValues tag_values;

    size_t memory_limit;     // for arena_used()
    const ArenaChunk *chunk; // the arena's, when that was last checked
    ptrdiff_t allowance; // for containers stored in the event; once it is negative, the whole event must be measured
    size_t tail_count;
    Tail tails[4];
};

static inline Value eval(Machine *m, const Expr *e) { return e->op == OP_CONSTANT ? e->value : e->eval(m, e); }

// Marks where the error in call.err arose, and which value to show (or value_failed(), for none).
Value machine_blame(Machine *m, const Expr *e, Value shown);
#define machine_fail(m, e, ...) machine_blame(m, e, call_fail(&(m)->call, __VA_ARGS__))

Value machine_refuse(Machine *m, const Expr *e, Value value, const char *wanted); // unless it has failed already

// False, with call.err set, once the event has taken too much.
static inline bool machine_has_memory(Machine *m)
{
    if (LIKELY(m->call.arena->chunk == m->chunk))
        return true;
    if (!call_afford(&m->call, 0))
        return false;
    m->chunk = m->call.arena->chunk;
    return true;
}

// Whether nothing else can see the container that an OP_READ finds.
bool machine_owns(const Machine *m, const Expr *read);

// What is left of `bytes` after the share of a container that lies at `depth`; negative if they do not suffice, or if
// it goes too deep.
ptrdiff_t container_spend(Value container, ptrdiff_t bytes, size_t depth);

// Takes a value that is about to be stored in the event, at this path from this root, off the allowance.
void machine_measure(Machine *m, const Value *root, Path path, Value value);

// No deeper than VALUE_MAX_DEPTH, and no more than `bytes` if nothing in it were shared.
bool value_fits(Value value, size_t bytes);

static inline bool is_same_place(const Expr *a, const Expr *b)
{
    return a->op == OP_READ && b->op == OP_READ && a->slot == b->slot && path_equal(a->path, b->path);
}

Value calculate(Op op, Value a, Value b); // of two numbers; fails on a zero divisor or NaN
Value choice_find(const Parameter *parameter, Str text, Error *err);
Value objects_merge(Arena *arena, Value to, const Object *from); // `to | from`, in place if `to` is owned

Eval eval_constant, eval_variable, eval_field, eval_read, eval_lookup, eval_array, eval_object;
Eval eval_peek_variable, eval_peek_field, eval_peek; // they leave a container owned, so the result must not be kept
Eval eval_sequence, eval_if, eval_assign, eval_assign_variable, eval_catch, eval_exists, eval_delete, eval_deletions;
Eval eval_abort, eval_return, eval_not, eval_coalesce, eval_or, eval_and;
Eval eval_equality, eval_ordering, eval_merge, eval_arithmetic;
Eval eval_call, eval_call_1, eval_call_2, eval_call_3, eval_assert_kind, eval_conversion;
