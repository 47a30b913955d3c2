#include "pipeline/outline.h"

#include "pipeline/transform.h"

// Paths multiply with each fork that joins again. Past this many, nothing is claimed of any.
enum { MAX_OUTLINES = 256 };

FieldSource outline_field(const Outline *outline, Str name)
{
    VEC_EACH (field, &outline->fields)
        if (str_eq(field->name, name))
            return *field;
    return (FieldSource){name};
}

void outline_keep(const void *self, Outline *outline, Port port, Arena *arena)
{
    (void)self, (void)port;
    FieldSources sifted = {0};
    VEC_EACH (field, &outline->fields)
        VEC_PUSH_IN(arena, &sifted, (FieldSource){field->name, field->writes, true});
    outline->fields = sifted;
    outline->is_sifted = true;
}

// An array becomes an event for each item, and what is no object becomes the message of one.
static Type type_of_events(Arena *arena, Type result)
{
    Type each = type_only(result, K_ANY & ~K_ARRAY);
    if (type_may_be(result, K_ARRAY))
        each = type_union(arena, each, contents_any(arena, type_contents(result, K_ARRAY)));
    each = type_only(each, K_ANY & ~K_UNDEFINED);
    return each.kinds == K_OBJECT ? each : type_any_event(arena);
}

void outline_run(Outline *outline, const Program *program, Arena *arena)
{
    Program *checked = vrl_infer(program, outline->body);
    if (checked && vrl_may_abort(checked))
        outline_keep(NULL, outline, PORT_MAIN, arena);
    outline->body = checked ? type_of_events(arena, type_clone(arena, vrl_event_type(checked))) : type_any_event(arena);
    FieldSources fields = {0};
    VEC_EACH (member, type_contents(outline->body, K_OBJECT)) {
        FieldSource field = {member->name};
        bool is_changed = vrl_last_writes(checked, member->name, arena, &field.writes);
        VEC_PUSH_IN(arena, &fields, is_changed ? field : outline_field(outline, member->name));
    }
    outline->fields = fields;
    vrl_free(checked);
}

typedef struct {
    Arena *arena;
    Outlines **inputs; // by Component.index, once they are known
} Survey;

static Outline unknown(const Component *shaper, EventType events, Arena *arena)
{
    return (Outline){events, type_any_event(arena), shaper};
}

static void add_outline(Survey *s, Outlines *all, Outline outline)
{
    VEC_EACH (other, all)
        if (other->shaper == outline.shaper && other->events == outline.events &&
            other->body.object == outline.body.object)
            return;
    VEC_PUSH_IN(s->arena, all, outline);
}

static const Outlines *survey_inputs(Survey *s, const Component *reader);

static void add_output(Survey *s, Outlines *all, const Input *input, EventType taken)
{
    const Component *from = input->from;
    const TransformType *type = (const TransformType *)from->type;
    if (from->type->kind == COMPONENT_SOURCE) {
        add_outline(s, all, unknown(from, from->type->gives & taken, s->arena));
        return;
    }
    const Outlines *inputs = survey_inputs(s, from);
    VEC_EACH (each, inputs) {
        Outline outline = *each;
        outline.is_sifted = false;
        if (type->outline)
            type->outline(from->self, &outline, input->port, s->arena);
        else
            outline = unknown(from, from->type->gives ? from->type->gives : outline.events, s->arena);
        if (outline.body.object != each->body.object)
            outline.shaper = from;
        outline.may_not_arrive |= outline.is_sifted && inputs->count > 1;
        if ((outline.events &= taken))
            add_outline(s, all, outline);
    }
}

static const Outlines *survey_inputs(Survey *s, const Component *reader)
{
    if (s->inputs[reader->index])
        return s->inputs[reader->index];
    Outlines *all = s->inputs[reader->index] = ARENA_NEW(s->arena, Outlines);
    VEC_EACH (input, &reader->inputs)
        add_output(s, all, input, reader->takes);
    if (all->count > MAX_OUTLINES) {
        all->items[0] = unknown(reader->inputs.items[0].from, reader->takes, s->arena);
        all->count = 1;
    }
    return all;
}

Outlines outlines_into(const Component *reader, Arena *arena)
{
    return *survey_inputs(&(Survey){arena, ARENA_ARRAY(arena, Outlines *, reader->index + 1)}, reader);
}
