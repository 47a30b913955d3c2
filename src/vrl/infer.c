#include "vrl/infer.h"

#include "base/time_format.h"
#include "vrl/diagnostic.h"

static Program *check_again(const Program *program, const Type *event_type)
{
    VrlOptions options = program->options;
    options.event_type = event_type;
    options.is_inferring = true;
    VrlMessages messages = {0};
    Program *checked = vrl_compile(program->sources.items, program->sources.count, &options, &messages);
    buf_free(&messages.text);
    return checked;
}

// A bare K_OBJECT would swallow, at the end of an `if`, the fields that only one branch sets.
Type type_any_event(Arena *arena) { return type_object(arena, NULL, 0, type_of(K_ANY)); }

Program *vrl_infer(const Program *program, Type event_type)
{
    Program *checked = check_again(program, &event_type);
    return checked ? checked : check_again(program, NULL);
}

static bool contains(const Expr *e, Op op)
{
    for (size_t i = 0; i < e->count; i++)
        if (contains(e->items[i], op))
            return true;
    return e->op == op;
}

bool vrl_may_abort(const Program *program) { return contains(program->root, OP_ABORT); }

typedef struct {
    const Program *program;
    Str field;
    Arena *arena;
    VrlWrites writes;
} Search;

static const Value *example_of(Arena *arena, const Expr *e)
{
    // No other reading of its numbers is a date, so a format that a column misreads is one that it refuses.
    static const Timestamp moment = {1798759798}; // 2026-12-31T23:29:58Z
    Value example;
    if (e->is_constant && !contains(e, OP_REGEX) && e->value.kind != VALUE_REGEX && !value_is_container(e->value)) {
        example = value_clone(arena, e->value);
    } else if (e->op == OP_CALL && str_is(e->call->name, "format_timestamp")) {
        const Operand *given = &e->call->operands[1];
        Value text = !given->expr ? given->value : given->expr->is_constant ? given->expr->value : value_null();
        const TimeFormat *format =
            text.kind == VALUE_STRING ? time_format_prepare(arena, as_str(text), &(Error){0}) : NULL;
        if (!format)
            return NULL;
        Buf printed = {.arena = arena};
        time_format_print(&printed, format, moment, NULL);
        example = value_string(buf_str(&printed));
    } else {
        return NULL;
    }
    return memcpy(ARENA_NEW(arena, Value), &example, sizeof example);
}

// `value` is NULL if the field gets only a part of it, or it only a part of the field.
static void add_write(Search *s, const Expr *at, const Expr *value)
{
    VrlWrite write = {program_place(s->program, at->span, s->arena), value ? example_of(s->arena, value) : NULL};
    if (s->program->options.holds_secret)
        write = (VrlWrite){{write.where.file, STR(""), write.where.line, write.where.column}};
    VEC_PUSH_IN(s->arena, &s->writes, write);
}

static const Expr *member_of(const Expr *e, Str field)
{
    for (size_t i = 0; e->op == OP_OBJECT && i < e->count; i++)
        if (str_eq(e->keys[i], field))
            return e->items[i];
    return NULL;
}

static const Expr *last_mention(const Expr *e, Str field)
{
    const Expr *found = member_of(e, field);
    for (size_t i = e->count; !found && i-- > 0;)
        found = last_mention(e->items[i], field);
    return found;
}

static bool touches(const Expr *target, Str field)
{
    const Segment *first = target->path.items;
    return target->op == OP_READ && target->slot == SLOT_EVENT &&
           (target->path.count == 0 || (first->key.ptr && str_eq(key_text(first->key), field)));
}

static void add_assignment(Search *s, const Expr *assignment, const Expr *target)
{
    const Expr *value = assignment->op == OP_ASSIGN ? assignment->items[0] : NULL;
    if (target->path.count > 0) {
        add_write(s, assignment, target->path.count == 1 ? value : NULL);
        return;
    }
    const Expr *member = value ? member_of(value, s->field) : NULL;
    const Expr *mention = member ? member : last_mention(s->program->root, s->field);
    add_write(s, mention ? mention : assignment, member);
}

static bool ends_in_abort(const Expr *block)
{
    return block->op == OP_BLOCK && block->count > 0 && block->items[block->count - 1]->op == OP_ABORT;
}

// Goes backwards, and returns whether the field may be changed from the start of `e` on.
static bool search(Search *s, const Expr *e, bool is_changed_later)
{
    if (ends_in_abort(e))
        return is_changed_later;
    if (e->op == OP_IF) {
        bool in_else = e->count > 2 && search(s, e->items[2], is_changed_later);
        return search(s, e->items[0], search(s, e->items[1], is_changed_later) || in_else);
    }
    for (size_t i = 1; (e->op == OP_ASSIGN || e->op == OP_CATCH) && i < e->count; i++) {
        if (touches(e->items[i], s->field) && !is_changed_later) {
            add_assignment(s, e, e->items[i]);
            is_changed_later = true;
        }
    }
    if (e->op == OP_CALL && e->call->function->role == ROLE_DELETES_PATH && touches(e->items[0], s->field) &&
        e->items[0]->path.count <= 1)
        is_changed_later = true;
    for (size_t i = e->count; i-- > 0;)
        is_changed_later = search(s, e->items[i], is_changed_later);
    return is_changed_later;
}

bool vrl_last_writes(const Program *program, Str field, Arena *arena, VrlWrites *writes)
{
    Search s = {program, field, arena};
    bool is_changed = search(&s, program->root, false);
    *writes = s.writes;
    return is_changed;
}
