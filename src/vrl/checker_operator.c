#include "vrl/checker.h"

#include "vrl/machine.h"

#include <math.h>

static bool is_comparison(Op op) { return op >= OP_EQUAL && op <= OP_AT_LEAST; }

static bool is_known_as(Facts facts, bool truth)
{
    return facts.constant && facts.constant->kind == VALUE_BOOL && as_bool(*facts.constant) == truth;
}

// Both operands run, and a kind outside `needed` makes it fail.
static Facts combined(Facts left, Facts right, Kinds needed, Kinds result)
{
    return (Facts){.type = type_of(result),
                   .fallible =
                       left.fallible || right.fallible || !type_is(left.type, needed) || !type_is(right.type, needed),
                   .returns = left.returns | right.returns};
}

static Facts type_arithmetic(Op op, Facts left, Facts right)
{
    Type a = left.type, b = right.type;
    if (op == OP_ADD && (type_is(a, K_STRING) || type_is(b, K_STRING)))
        return combined(left, right, K_STRING | K_NULL, K_STRING);
    if (type_is(a, K_FLOAT) || type_is(b, K_FLOAT))
        return combined(left, right, K_NUMBER, K_FLOAT);
    if (type_is(a, K_INT) && type_is(b, K_INT))
        return combined(left, right, K_ANY, K_INT);
    if (op == OP_MULTIPLY &&
        ((type_is(a, K_STRING) && type_is(b, K_INT)) || (type_is(a, K_INT) && type_is(b, K_STRING))))
        return combined(left, right, K_ANY, K_STRING);
    Facts facts = combined(left, right, K_ANY, op == OP_SUBTRACT ? K_NUMBER : K_NUMBER | K_STRING);
    facts.fallible = true;
    return facts;
}

// Only the divisor counts, even if the dividend can fail.
static Facts type_division(Facts left, Facts right)
{
    bool is_number = type_is(left.type, K_INT) || type_is(left.type, K_FLOAT);
    bool is_safe = right.constant && value_is_number(*right.constant) && isnormal(as_double(*right.constant));
    return (Facts){.type = type_of(K_FLOAT), .fallible = !is_number || !is_safe};
}

static Facts check_arithmetic(Checker *c, Op op, Facts left, Facts right)
{
    Facts facts = op == OP_DIVIDE ? type_division(left, right) : type_arithmetic(op, left, right);
    if (!left.constant || !right.constant || !value_is_number(*left.constant) || !value_is_number(*right.constant))
        return facts;
    Value result = calculate(op, *left.constant, *right.constant);
    if (has_failed(result)) {
        facts.fallible |= op != OP_DIVIDE;
    } else {
        facts.constant = check_keep(c, result);
        facts.is_certain = left.is_certain && right.is_certain;
    }
    return facts;
}

static Facts type_ordering(Facts left, Facts right)
{
    Kinds both = left.type.kinds | right.type.kinds;
    return combined(left, right, both == K_STRING || both == K_TIMESTAMP ? both : K_NUMBER, K_BOOL);
}

typedef enum { RUNS_NEVER, RUNS_MAYBE, RUNS_ALWAYS } Runs;

static Runs right_side_runs(Op op, Facts left)
{
    bool is_false = type_is(left.type, K_NULL) || is_known_as(left, false);
    if (op == OP_AND)
        return is_false ? RUNS_NEVER : is_known_as(left, true) ? RUNS_ALWAYS : RUNS_MAYBE;
    if (op == OP_OR && is_false)
        return RUNS_ALWAYS;
    if (op == OP_OR && (is_known_as(left, true) || !type_may_be(left.type, K_NULL | K_BOOL)))
        return RUNS_NEVER;
    return op == OP_OR || op == OP_COALESCE ? RUNS_MAYBE : RUNS_ALWAYS;
}

static Facts type_choice(Checker *c, Op op, Runs runs, Facts left, Facts right)
{
    Facts facts = combined(left, right, op == OP_AND ? K_BOOL | K_NULL : K_ANY, K_BOOL);
    if (runs != RUNS_MAYBE) {
        Facts only = runs == RUNS_ALWAYS ? right : op == OP_OR ? left : (Facts){0};
        return (Facts){op == OP_AND ? facts.type : only.type, .fallible = only.fallible, .returns = only.returns};
    }
    if (op == OP_OR)
        facts.type = type_union(c->arena, type_only(left.type, K_ANY & ~K_NULL), right.type);
    if (op == OP_COALESCE) {
        facts.type = type_union(c->arena, left.type, right.type);
        facts.fallible = right.fallible;
    }
    return facts;
}

static bool check_operands(Checker *c, const Expr *e, Facts left, Facts right)
{
    const Expr *first = e->items[0];
    if (is_comparison(e->op) && is_comparison(first->op))
        return check_refuse(c, 650, e->span, "comparisons cannot be chained",
                            .help = "write `a < b && b < c`, or use parentheses");
    if (e->op == OP_COALESCE && !left.fallible && !c->program->options.is_inferring)
        return check_refuse(c, 651, first->span, "`??` has no error to handle", "this cannot fail",
                            first->op == OP_CALL && first->call->has_bang
                                ? "remove either the `!` or the `??`"
                                : "remove the `??` and what follows; to replace a null, write `||`");
    for (size_t i = 0; e->op == OP_MERGE && i < 2; i++) {
        Type type = i == 0 ? left.type : right.type;
        if (!type_is(type, K_OBJECT))
            return check_refuse(c, 652, e->items[i]->span, "only objects can be merged", check_describe(c, type),
                                check_advise(c, e->items[i], K_OBJECT));
    }
    return true;
}

static bool check_right_side(Checker *c, const Expr *e, Runs runs, Facts *right)
{
    bool is_followed = runs == RUNS_ALWAYS && e->op != OP_DIVIDE;
    AUTO(mem_free) Facts *before = e->items[1]->writes && !is_followed ? slots_save(c) : NULL;
    if (!check(c, e->items[1], right))
        return false;
    if (before && runs == RUNS_MAYBE)
        slots_join(c, before);
    else if (before)
        slots_restore(c, before);
    if (e->op <= OP_AND || e->op == OP_DIVIDE)
        slots_doubt(c, e->items[1]);
    return true;
}

// Says which operand makes the operator fallible, which is more use than that it is.
static void note_hazard(Checker *c, const Expr *e, Facts left, Facts right)
{
    Kinds wanted = e->op == OP_AND ? K_BOOL : K_NUMBER;
    if (e->op == OP_ADD && (type_is(left.type, K_STRING) || type_is(right.type, K_STRING)))
        wanted = K_STRING;
    size_t blamed = type_is(left.type, wanted) ? 1 : 0;
    Type type = blamed ? right.type : left.type;
    Diagnostic hazard = {100, e->items[blamed]->span, "this operation can fail, and nothing handles the error",
                         check_describe(c, type), check_advise(c, e->items[blamed], wanted)};
    if (type_is(type, wanted)) {
        hazard.label = e->op == OP_DIVIDE ? "this could be zero" : NULL;
        hazard.help = check_advise_handling(c, e);
    }
    VEC_PUSH_IN(c->arena, &c->hazards, (Hazard){hazard, e});
}

bool check_operator(Checker *c, Expr *e, Facts *facts)
{
    size_t known = c->hazards.count;
    Facts left, right;
    if (!check(c, e->items[0], &left))
        return false;
    if (e->op == OP_COALESCE) {
        c->hazards.count = known;
        slots_doubt(c, e->items[0]);
    }
    Runs runs = right_side_runs(e->op, left);
    if (!check_right_side(c, e, runs, &right))
        return false;
    if (!check_operands(c, e, left, right)) {
        c->hazards.count = known;
        return false;
    }

    if (e->op <= OP_AND)
        *facts = type_choice(c, e->op, runs, left, right);
    else if (e->op >= OP_ADD)
        *facts = check_arithmetic(c, e->op, left, right);
    else if (e->op >= OP_LESS && e->op <= OP_AT_LEAST)
        *facts = type_ordering(left, right);
    else
        *facts = combined(left, right, K_ANY, K_BOOL);
    if (e->op == OP_MERGE)
        facts->type = type_merge(c->arena, left.type, right.type);

    if (!facts->fallible)
        c->hazards.count = known;
    else if (c->hazards.count == known)
        note_hazard(c, e, left, right);
    return true;
}
