#include "vrl/checker.h"

#include "vrl/machine.h"

bool check_is_spoiled(const Checker *c, const Expr *read)
{
    VEC_EACH (target, &c->spoiled) {
        bool is_whole_variable = (*target)->slot >= FIRST_VARIABLE && (*target)->path.count == 0;
        if (is_same_place(*target, read) || (is_whole_variable && (*target)->slot == read->slot))
            return true;
    }
    return false;
}

static bool spoil(Checker *c, const Expr *assignment)
{
    for (size_t i = 1; i < assignment->count; i++)
        if (assignment->items[i]->op == OP_READ)
            VEC_PUSH_IN(c->arena, &c->spoiled, assignment->items[i]);
    return false;
}

// A write would replace a parent of the wrong kind, which is taken for a slip when that kind is known.
static bool check_parents(Checker *c, const Expr *target)
{
    uint32_t slot = target->slot == SLOT_METADATA ? SLOT_EVENT : target->slot; // as Vector does
    if (!c->slots[slot].is_bound)
        return true;
    for (size_t depth = target->path.count; depth-- > 0;) {
        Path parent = {target->path.items, depth};
        Type type = type_at(c->arena, c->slots[slot].type, parent);
        bool is_field = target->path.items[depth].key.ptr;
        if (type.kinds == K_NEVER || type_may_be(type, is_field ? K_OBJECT : K_ARRAY))
            continue;
        Buf name = {.arena = c->arena};
        if (slot >= FIRST_VARIABLE)
            buf_add(&name, c->program->slots.items[slot].name);
        if (slot < FIRST_VARIABLE || depth > 0)
            path_print(&name, parent);
        return check_refuse(c, 642, target->span,
                            check_text(c, "only %s", is_field ? "an object has fields" : "an array has items"),
                            check_text(c, "`%s` is %s here", buf_text(&name), kinds_name(type.kinds).text),
                            check_text(c, "first write `%s = %s`", buf_text(&name), is_field ? "{}" : "[]"));
    }
    return true;
}

static bool check_target(Checker *c, const Expr *target)
{
    if (target->op == OP_DISCARD)
        return true;
    if (target->op != OP_READ)
        return check_refuse(c, 641, target->span, "only a variable or a path can be assigned");
    if (target->slot < FIRST_VARIABLE && c->program->options.is_condition)
        return check_refuse(c, 315, target->span, "a condition cannot change the event",
                            .help = "use a variable, or make the change in a remap");
    return check_parents(c, target);
}

static void bind(Checker *c, const Expr *target, Facts value)
{
    if (target->op == OP_DISCARD)
        return;
    Facts *slot = &c->slots[target->slot];
    *slot = (Facts){.type = type_set(c->arena, slot->type, target->path, value.type), .is_bound = true};
    if (target->slot >= FIRST_VARIABLE) {
        slot->constant = value.constant; // even for a part of the variable, as in Vector
        slot->is_certain = value.is_certain && target->path.count == 0;
    }
}

static bool refuse_hazard(Checker *c, const Expr *e, Hazard hazard)
{
    Diagnostic diagnostic = hazard.diagnostic;
    diagnostic.code = 103;
    if (hazard.diagnostic.code == 100)
        diagnostic.title =
            check_text(c, "the value for `%s` can fail, and nothing handles the error", check_source(c, e->items[1]));
    return diagnose(c->program, c->messages, diagnostic);
}

// What `ok` gets on failure.
static Value default_of(Checker *c, Type type)
{
    switch (type.kinds) {
    case K_NEVER:
    case K_STRING: return value_string(STR(""));
    case K_INT: return value_int(0);
    case K_FLOAT: return value_float(0);
    case K_BOOL: return value_bool(false);
    case K_TIMESTAMP: return value_timestamp((Timestamp){0});
    case K_REGEX: return program_constant(c->program, "r''");
    case K_ARRAY: return array_new(&c->program->arena, 0);
    case K_OBJECT: return value_object(object_new(&c->program->arena, 0));
    default: return value_null();
    }
}

static bool check_catch(Checker *c, Expr *e, Facts *facts)
{
    const Expr *ok = e->items[1], *err = e->items[2];
    if (!facts->fallible && !c->program->options.is_inferring)
        return check_refuse(c, 104, err->span, "there is no error to take", "the value cannot fail",
                            check_text(c, "write `%s = %s`", check_source(c, ok), check_source(c, e->items[0])));
    if (ok->op == OP_DISCARD && err->op == OP_DISCARD)
        return check_refuse(c, 640, {ok->span.start, err->span.end}, "this assignment keeps nothing",
                            .help = "to ignore a failure, write `... ?? null`");
    if (!check_target(c, ok) || !check_target(c, err))
        return false;
    slots_doubt(c, e->items[0]);
    e->value = default_of(c, facts->type);
    bind(c, ok, (Facts){.type = type_union(c->arena, facts->type, type_of_value(c->arena, e->value))});
    bind(c, err, (Facts){.type = type_of(K_STRING | K_NULL)});
    *facts = (Facts){.type = type_with(facts->type, K_STRING), .returns = facts->returns};
    return true;
}

bool check_assignment(Checker *c, Expr *e, Facts *facts)
{
    size_t known = c->hazards.count;
    if (!check(c, e->items[0], facts))
        return spoil(c, e);
    bool can_fail = c->hazards.count > known;
    c->hazards.count = known;
    if (e->op == OP_CATCH)
        return check_catch(c, e, facts);

    const Expr *target = e->items[1];
    if (can_fail)
        return refuse_hazard(c, e, c->hazards.items[known]);
    if (target->op == OP_DISCARD)
        return check_refuse(c, 640, target->span, "this assignment keeps nothing", .help = "remove the `_ =`");
    if (!check_target(c, target))
        return false;
    bind(c, target, *facts);
    *facts = (Facts){.type = facts->type, .returns = facts->returns};
    return true;
}
