#include "vrl/checker.h"

#include "base/suggest.h"
#include "vrl/machine.h"
#include "vrl/regex.h"

// ---- Slots

static size_t slot_bytes(const Checker *c) { return c->program->slots.count * sizeof(Facts); }

Facts *slots_save(const Checker *c) { return memcpy(mem_resize(NULL, slot_bytes(c)), c->slots, slot_bytes(c)); }
void slots_restore(Checker *c, const Facts *saved) { memcpy(c->slots, saved, slot_bytes(c)); }

void slots_join(Checker *c, const Facts *other)
{
    for (size_t i = 0; i < c->program->slots.count; i++) {
        Facts *slot = &c->slots[i];
        if (!slot->is_bound || !other[i].is_bound) {
            if (other[i].is_bound)
                *slot = other[i];
            slot->is_certain = false;
            continue;
        }
        slot->type = type_union(c->arena, slot->type, other[i].type);
        slot->is_certain &= other[i].is_certain && slot->constant == other[i].constant;
        if (slot->constant && (!other[i].constant || !value_equal(*slot->constant, *other[i].constant)))
            slot->constant = NULL;
    }
}

void slots_doubt(Checker *c, const Expr *code)
{
    if (!code->writes)
        return;
    VEC_EACH (write, &c->program->writes)
        if (write->offset > code->span.start && write->offset <= code->span.end)
            c->slots[write->slot].is_certain = false;
}

const Value *check_keep(Checker *c, Value value)
{
    Value *kept = ARENA_NEW(&c->program->arena, Value);
    *kept = value;
    return kept;
}

// ---- Advice

const char *check_describe(Checker *c, Type type)
{
    Kinds kinds = type_read(type).kinds;
    if ((kinds | K_UNDEFINED) == K_ANY)
        return "this could be anything";
    if (kinds & (kinds - 1))
        return check_text(c, "this could be %s", kinds_name(kinds).text);
    KindsName name = kinds_name(kinds);
    return check_text(c, "this is %s%s", kinds == K_NULL ? "" : strchr("aio", name.text[0]) ? "an " : "a ", name.text);
}

const char *check_advise(Checker *c, const Expr *e, Kinds wanted)
{
    static const struct {
        Kinds kind;
        const char *insist, *convert;
    } ways[] = {{K_STRING, "string", "to_string"}, {K_FLOAT, "float", "to_float"}, {K_INT, "int", "to_int"},
                {K_BOOL, "bool", "to_bool"},       {K_OBJECT, "object"},           {K_ARRAY, "array"},
                {K_TIMESTAMP, "timestamp"}};
    const char *source = check_source(c, e);
    for (size_t i = 0; i < COUNT(ways); i++) {
        if (!(wanted & ways[i].kind))
            continue;
        const char *insist = check_text(c, "insist on the kind with `%s!(%s)`", ways[i].insist, source);
        return ways[i].convert ? check_text(c, "%s, or convert with `%s!(%s)`", insist, ways[i].convert, source)
                               : insist;
    }
    return NULL;
}

const char *check_advise_handling(Checker *c, const Expr *e)
{
    const char *source = check_source(c, e);
    if (e->op != OP_CALL)
        return check_text(c, "give a fallback with `(%s) ?? VALUE`, or take the error with `value, err = ...`", source);
    return check_text(c,
                      "stop on failure with `%.*s!(...)`, give a fallback with `%s ?? VALUE`, or take the error with "
                      "`value, err = ...`",
                      STR_ARG(e->call->name), source);
}

// ---- Expressions

static Facts certain(Checker *c, const Value *value)
{
    return (Facts){.type = type_of_value(c->arena, *value), .constant = value, .is_certain = true};
}

static void release_regex(void *regex) { regex_free(regex); }

static NOINLINE bool check_literal(Checker *c, Expr *e, Facts *facts)
{
    if (e->op == OP_REGEX) {
        Error err;
        Regex *regex = regex_new(as_str(e->value), &err);
        if (!regex)
            return check_refuse(c, 101, e->span, "this regex is not valid", err.text);
        VEC_PUSH_IN(&c->program->arena, &c->program->cleanups, (Cleanup){release_regex, regex});
        e->value = value_regex(regex);
    } else if (e->op == OP_TIMESTAMP) {
        Timestamp time;
        if (!timestamp_parse(str_trim(as_str(e->value)), &time))
            return check_refuse(c, 601, e->span, "this timestamp is not valid",
                                .help = "write it as t'2026-01-02T03:04:05Z'");
        e->value = value_timestamp(time);
    }
    *facts = certain(c, &e->value);
    return true;
}

static bool refuse_variable(Checker *c, const Expr *e)
{
    Str name = c->program->slots.items[e->slot].name;
    Suggestion suggestion = {.typed = name};
    for (size_t i = FIRST_VARIABLE; i < c->program->slots.count; i++)
        if (c->slots[i].is_bound)
            suggestion_offer(&suggestion, c->program->slots.items[i].name);
    const char *help = check_text(c, "for the event's field, write `.%.*s`", STR_ARG(name));
    if (suggestion_is_close(&suggestion))
        help = check_text(c, "did you mean `%.*s`?", STR_ARG(suggestion.nearest));
    if (str_starts_with(name, STR(".")))
        help = "only a variable can stand between {{ and }}: assign the path to one first";
    VEC_EACH (write, &c->program->writes)
        if (write->slot == e->slot && write->offset <= e->span.start)
            help = "a variable first set in a block ends with that block: set it before the block";
    return check_refuse(c, 701, {e->span.start, e->span.start + (uint32_t)name.len},
                        check_text(c, "unknown variable `%.*s`", STR_ARG(name)), .help = help);
}

static bool check_read(Checker *c, Expr *e, Facts *facts)
{
    const Facts *slot = &c->slots[e->slot];
    if (check_is_spoiled(c, e))
        return false;
    if (!slot->is_bound)
        return refuse_variable(c, e);
    *facts = (Facts){.type = type_at(c->arena, slot->type, e->path)};
    facts->constant = slot->constant ? path_find(slot->constant, e->path) : NULL;
    facts->is_certain = facts->constant && slot->is_certain;
    c->program->slots.items[e->slot].is_read |= !facts->is_certain;
    return true;
}

static const Value *constant_container(Checker *c, const Expr *e, const Value *items)
{
    Arena *arena = &c->program->arena;
    Value container;
    if (e->op == OP_ARRAY) {
        container = array_of(arena, items, e->count);
    } else if (e->count <= SHAPE_MAX_KEYS) {
        container = value_object(object_of_shape(arena, shape_prepare(e->keys, e->count), 0));
        mem_copy(container.object->values, items, e->count * sizeof(Value));
    } else {
        Field *fields = ARENA_ARRAY(c->arena, Field, e->count);
        for (size_t i = 0; i < e->count; i++)
            fields[i] = (Field){e->keys[i], items[i]};
        container = value_object(object_of_fields(arena, fields, e->count));
    }
    return value_fits(container, 4 * (size_t)VRL_MAX_SOURCE_BYTES) ? check_keep(c, container) : NULL;
}

static bool check_container(Checker *c, Expr *e, Facts *facts)
{
    Member *members = ARENA_ARRAY(c->arena, Member, e->count);
    Value *constants = ARENA_ARRAY(c->arena, Value, e->count);
    bool is_constant = true, is_reached = true;
    *facts = (Facts){.is_certain = true};
    for (size_t i = 0; i < e->count; i++) {
        Facts item;
        if (!check(c, e->items[i], &item))
            return false;
        members[i] = (Member){e->op == OP_OBJECT ? e->keys[i] : STR(""), type_read(item.type), i};
        facts->fallible |= is_reached && item.fallible;
        facts->returns |= item.returns;
        facts->is_certain &= item.is_certain;
        is_reached &= item.type.kinds != K_NEVER;
        is_constant &= item.constant != NULL;
        if (item.constant)
            constants[i] = *item.constant;
    }
    if (is_reached)
        facts->type =
            type_container(c->arena, e->op == OP_ARRAY ? K_ARRAY : K_OBJECT, members, e->count, type_of(K_NEVER));
    facts->constant = is_constant ? constant_container(c, e, constants) : NULL;
    facts->is_certain &= facts->constant != NULL;
    return true;
}

static void warn_if_pointless(Checker *c, const Expr *statement, Facts facts)
{
    bool is_call = statement->op == OP_CALL;
    if (is_call ? statement->writes || statement->call->function->has_effect || statement->call->closure ||
                      statement->call->has_bang || facts.fallible
                : statement->op != OP_READ && !statement->is_constant)
        return;
    check_report(c, 900, statement->span, "this value is not used",
                 .help =
                     is_call ? "a function gives a new value and leaves its argument alone: assign the result" : NULL);
}

static bool check_sequence(Checker *c, Expr *e, Facts *facts)
{
    bool is_reached = true;
    *facts = (Facts){0};
    for (size_t i = 0; i < e->count; i++) {
        Facts step;
        if (!check(c, e->items[i], &step))
            return false;
        if (i + 1 < e->count)
            warn_if_pointless(c, e->items[i], step);
        facts->type = step.type;
        facts->fallible |= is_reached && step.fallible;
        facts->returns |= step.returns;
        is_reached &= step.type.kinds != K_NEVER;
    }
    return true;
}

static bool check_block(Checker *c, Expr *e, Facts *facts)
{
    AUTO(mem_free) Facts *outer = slots_save(c);
    if (!check_sequence(c, e, facts))
        return false;
    for (size_t i = 0; i < c->program->slots.count; i++)
        if (!outer[i].is_bound)
            c->slots[i] = (Facts){0};
    return true;
}

static bool check_condition(Checker *c, Expr *e, Facts *facts)
{
    size_t known = c->hazards.count;
    bool is_sound = check(c, e, facts), can_fail = c->hazards.count > known;
    c->hazards.count = known;
    if (!is_sound)
        return false;
    if (can_fail)
        return diagnose(c->program, c->messages, c->hazards.items[known].diagnostic);
    return type_is(facts->type, K_BOOL) ||
           check_refuse(
               c, 102, e->span, "a condition must be a boolean", check_describe(c, facts->type),
               check_text(c, "compare it, as in `%s == true` or `%s != null`", check_source(c, e), check_source(c, e)));
}

static bool check_if(Checker *c, Expr *e, Facts *facts)
{
    Facts condition, otherwise = {.type = type_of(K_NULL)};
    if (!check_condition(c, e->items[0], &condition))
        return false;
    AUTO(mem_free) Facts *before = slots_save(c);
    if (!check(c, e->items[1], facts))
        return false;
    AUTO(mem_free) Facts *taken = slots_save(c);
    slots_restore(c, before);
    if (e->count > 2 && !check(c, e->items[2], &otherwise))
        return false;
    slots_join(c, taken);
    *facts = (Facts){.type = type_union(c->arena, facts->type, otherwise.type),
                     .fallible = facts->fallible || otherwise.fallible,
                     .returns = condition.returns | facts->returns | otherwise.returns};
    return true;
}

// Of `abort` and `return`.
static bool check_exit(Checker *c, Expr *e, Facts *facts)
{
    *facts = (Facts){0};
    if (e->op == OP_RETURN && c->program->options.is_inferring)
        c->returned = type_union(c->arena, c->returned, c->slots[SLOT_EVENT].type);
    if (e->count == 0)
        return true;
    Expr *operand = e->items[0];
    AUTO(mem_free) Facts *before = slots_save(c);
    size_t known = c->hazards.count;
    Facts given;
    bool is_sound = check(c, operand, &given);
    c->hazards.count = known;
    slots_restore(c, before);
    slots_doubt(c, operand);
    if (!is_sound)
        return false;
    if (given.fallible)
        return check_refuse(
            c, 631, operand->span,
            check_text(c, "what `%s` is given must not be able to fail", e->op == OP_ABORT ? "abort" : "return"),
            "this can fail", check_advise_handling(c, operand));
    if (e->op == OP_ABORT && !type_is(given.type, K_STRING))
        return check_refuse(c, 113, operand->span, "the message of `abort` must be a string",
                            check_describe(c, given.type), check_advise(c, operand, K_STRING));
    facts->returns = e->op == OP_ABORT ? given.returns : given.type.kinds;
    return true;
}

static bool check_select(Checker *c, Expr *e, Facts *facts)
{
    if (!check(c, e->items[0], facts))
        return false;
    *facts = (Facts){type_at(c->arena, facts->type, e->path), .fallible = facts->fallible, .returns = facts->returns};
    return true;
}

static bool check_not(Checker *c, Expr *e, Facts *facts)
{
    if (!check(c, e->items[0], facts))
        return false;
    if (!type_is(facts->type, K_BOOL))
        return check_refuse(c, 660, e->items[0]->span, "`!` needs a boolean", check_describe(c, facts->type),
                            check_advise(c, e->items[0], K_BOOL));
    *facts = (Facts){type_of(K_BOOL), .fallible = facts->fallible, .returns = facts->returns};
    return true;
}

static bool check_by_op(Checker *c, Expr *e, Facts *facts)
{
    switch (e->op) {
    case OP_CONSTANT:
    case OP_REGEX:
    case OP_TIMESTAMP: return check_literal(c, e, facts);
    case OP_READ: return check_read(c, e, facts);
    case OP_SELECT: return check_select(c, e, facts);
    case OP_ARRAY:
    case OP_OBJECT: return check_container(c, e, facts);
    case OP_GROUP: return check(c, e->items[0], facts);
    case OP_BLOCK: return check_block(c, e, facts);
    case OP_SEQUENCE: return check_sequence(c, e, facts);
    case OP_IF: return check_if(c, e, facts);
    case OP_ASSIGN:
    case OP_CATCH: return check_assignment(c, e, facts);
    case OP_CALL: return check_call(c, e, facts);
    case OP_ABORT:
    case OP_RETURN: return check_exit(c, e, facts);
    case OP_NOT: return check_not(c, e, facts);
    default: return check_operator(c, e, facts);
    }
}

bool check(Checker *c, Expr *e, Facts *facts)
{
    size_t known = c->hazards.count;
    if (!check_by_op(c, e, facts))
        return false;
    if (facts->is_certain) {
        e->is_constant = true;
        e->value = *facts->constant;
    }
    if (facts->fallible && c->hazards.count == known)
        VEC_PUSH_IN(
            c->arena, &c->hazards,
            (Hazard){{100, e->span, "this can fail, and nothing handles the error", NULL, check_advise_handling(c, e)},
                     e});
    return true;
}

static void check_statements(Checker *c, Expr *root)
{
    for (size_t i = 0; i < root->count; i++) {
        Expr *statement = root->items[i];
        Facts facts;
        bool is_sound = check(c, statement, &facts);
        VEC_EACH (hazard, &c->hazards)
            diagnostic_add(c->program, c->messages, hazard->diagnostic);
        c->hazards.count = 0;
        if (is_sound && i + 1 < root->count)
            warn_if_pointless(c, statement, facts);
        else if (is_sound && c->program->options.is_condition && !type_is(facts.type, K_BOOL))
            check_report(c, 102, statement->span, "a condition must end in a boolean", check_describe(c, facts.type),
                         check_text(c, "compare it, as in `%s == true`", check_source(c, statement)));
    }
}

bool program_check(Program *program, VrlMessages *messages)
{
    AUTO(arena_free) Arena arena = {0};
    Checker c = {program, messages, &arena, ARENA_ARRAY(&arena, Facts, program->slots.count)};
    c.slots[SLOT_EVENT] = c.slots[SLOT_METADATA] = (Facts){.type = type_of(K_OBJECT), .is_bound = true};
    if (program->options.event_type)
        c.slots[SLOT_EVENT].type = *program->options.event_type;

    size_t errors = messages->errors;
    check_statements(&c, program->root);
    program->event_type = type_clone(&program->arena, type_union(&arena, c.slots[SLOT_EVENT].type, c.returned));
    for (size_t i = FIRST_VARIABLE; i < program->slots.count; i++)
        program->slots.items[i].survives = c.slots[i].is_bound;
    return messages->errors == errors;
}
