// The `foreach` processor.
//
// Any step may be undone, so each turn copies the top of the event, and leaves a kilobyte or more in the arena for an
// item of two bytes. Now and then the loop therefore lifts what it has changed out of the arena, rewinds that, and puts
// it back.
#include "transforms/steps/build.h"

#include "base/number.h"
#include "vrl/deadline.h"
#include "vrl/machine.h"
#include "vrl/stdlib/collection.h"

// How far the arena may grow between two sweeps: by some multiple of what the last one moved, so that each byte is
// moved only a few times.
enum { MIN_SLACK_BYTES = 32 * KIB, MAX_SLACK_BYTES = VRL_MAX_EVENT_BYTES / 2, SLACK_FACTOR = 6 };

// What the loops of this thread's event share, from the start of the outermost one to its end.
static _Thread_local struct {
    size_t depth, memory_limit, slack_bytes;

    struct ListIndex {
        const Array *array;
        size_t count;
        ValueIndex index;
    } lists[8];
    size_t next_list;
} loops;

static void forget_lists(void) { memset(loops.lists, 0, sizeof loops.lists); }

void loop_rewind(Arena *arena, ArenaMark mark)
{
    arena_rewind(arena, mark);
    forget_lists();
}

// A list that grows stays in its Array until that is full, so its index is only ever added to.
static const ValueIndex *index_of(Arena *arena, Value list)
{
    struct ListIndex *known = loops.lists;
    while (known < loops.lists + COUNT(loops.lists) && known->array != list.array)
        known++;
    if (known == loops.lists + COUNT(loops.lists)) {
        known = &loops.lists[loops.next_list++ % COUNT(loops.lists)];
        *known = (struct ListIndex){list.array, 0, value_index_new(arena, array_items(list), list.array->capacity)};
    }
    for (; known->count < list.len; known->count++) {
        uint32_t *slot = value_index_slot(&known->index, array_items(list)[known->count]);
        *slot = *slot ? *slot : (uint32_t)known->count + 1;
    }
    return &known->index;
}

void list_push_new(Arena *arena, Value *list, Value item)
{
    bool is_new = true;
    if (loops.depth > 0 && list->len > 32) {
        if (list->len == list->array->capacity) { // it moves now, and not right after it has been indexed
            array_push(arena, list, item);
            list->array->used = --list->len;
        }
        uint32_t place = *value_index_slot(index_of(arena, *list), item);
        is_new = place == 0 || place > list->len;
    } else {
        for (size_t i = 0; is_new && i < list->len; i++)
            is_new = !value_equal(array_items(*list)[i], item);
    }
    if (is_new)
        array_push(arena, list, item);
}

// ---- Sweeping

typedef struct {
    Passage *run;
    Value from;
    Value *items, *keys; // what each has become; an array has no keys
    size_t turns;

    // What is older than the mark stays where it is: the first `settled` items, and all of `before`.
    ArenaMark mark;
    size_t marked_bytes, settled;
    Passage before;
} Loop;

typedef struct {
    Arena *to;
    size_t limit; // for arena_used()
    bool is_over;
} Mover;

// Copies all of the value that it does not share with `old`, which may be NULL.
static Value move(Mover *m, Value value, const Value *old)
{
    value = value_shared(value);
    if (old && value_shared(*old).head == value.head && old->integer == value.integer)
        return value;
    if (old && old->kind == VALUE_OBJECT && value.kind == VALUE_OBJECT) {
        Object *copy = object_copy(m->to, value.object, 0);
        for (size_t i = 0; i < copy->count; i++) {
            if (!copy->shape)
                copy->keys[i] = arena_copy(m->to, copy->keys[i]);
            copy->values[i] = move(m, copy->values[i], object_get(old->object, key_of(copy->keys[i])));
        }
        return value_object(copy);
    }
    size_t used = arena_used(m->to);
    m->is_over = m->is_over || used > m->limit || !value_fits(value, m->limit - used);
    return m->is_over ? value_null() : value_clone(m->to, value);
}

static void move_items(Mover *m, Loop *loop)
{
    for (size_t i = loop->settled; i < loop->turns; i++) {
        loop->items[i] = move(m, loop->items[i], &container_items(loop->from)[i]);
        if (loop->keys)
            loop->keys[i] = move(m, loop->keys[i], (Value[]){container_key(loop->from, i)});
    }
}

static void move_event(Mover *m, Loop *loop)
{
    Event *event = &loop->run->event;
    event->body = move(m, event->body, &loop->before.event.body);
    event->metadata = move(m, event->metadata, &loop->before.event.metadata);
}

static void settle(Loop *loop)
{
    loop->mark = arena_mark(loop->run->arena);
    loop->marked_bytes = arena_used(loop->run->arena);
    loop->settled = loop->turns;
}

// False if what is in use is over the limit.
static bool sweep(Loop *loop)
{
    Passage *run = loop->run;
    const Passage *before = &loop->before;
    if (run->copies.count != before->copies.count || run->copies.items != before->copies.items ||
        run->event.secrets != before->event.secrets) { // these are rare, and hold on to the turns that made them
        loop->before = *run;
        settle(loop);
        return true;
    }
    AUTO(arena_free) Arena aside = {0};
    Mover out = {&aside, loops.memory_limit - arena_used(run->arena)}, back = {run->arena, PTRDIFF_MAX};
    move_items(&out, loop);
    move_event(&out, loop);
    if (out.is_over)
        return false;
    loop_rewind(run->arena, loop->mark);
    move_items(&back, loop);
    settle(loop);
    move_event(&back, loop);
    size_t event_bytes = arena_used(run->arena) - loop->marked_bytes;
    loops.slack_bytes = MIN(MIN_SLACK_BYTES + SLACK_FACTOR * event_bytes, MAX_SLACK_BYTES);
    return true;
}

static bool has_room(Loop *loop)
{
    size_t used = arena_used(loop->run->arena);
    return used <= loops.memory_limit && (used - loop->marked_bytes < loops.slack_bytes || sweep(loop));
}

// ---- Running

typedef struct {
    const char *field;
    const ConfigNode *processor;
    Program *read, *write;
    Steps steps;
} Foreach;

static Flow take_turn(Loop *loop, const Step *step)
{
    Passage *run = loop->run;
    size_t i = loop->turns++;
    ingest_set(run, (Field[]){{STR("_key"), container_key(loop->from, i)}, {STR("_value"), loop->items[i]}}, 2);
    Flow flow = run_nested(run, ((const Foreach *)step->self)->steps);
    if (flow == FLOW_FAILED && step->ignore_failure)
        flow = run_handler(run, step->on_failure, true);
    const Value *key = ingest_get(run, "_key"), *item = ingest_get(run, "_value");
    if (loop->keys && key && key->kind == VALUE_STRING)
        loop->keys[i] = *key;
    loop->items[i] = item ? value_shared(*item) : value_null();
    return flow == FLOW_RETURN ? FLOW_NEXT : flow;
}

// An object's keys can change too; an empty one removes its field.
static Value rekeyed(const Loop *loop)
{
    Arena *arena = loop->run->arena;
    const Object *from = loop->from.object;
    FieldList fields = {ARENA_ARRAY(arena, Field, from->count), 0, from->count};
    for (size_t i = 0; i < from->count; i++)
        if (loop->keys[i].len > 0 || from->keys[i].len == 0)
            fields_add(arena, &fields, utf8_lossy(arena, as_str(loop->keys[i])), loop->items[i]);
    return value_object(object_of_fields(arena, fields.items, fields.count));
}

// Each turn has measured only what it added. The copies count too, as each is written out in full.
static bool results_fit(const Passage *run, Value container, size_t first_copy)
{
    ptrdiff_t left = VRL_MAX_EVENT_BYTES;
    for (size_t i = first_copy; i < run->copies.count; i++) {
        const Copy *copy = &run->copies.items[i];
        if (run_sends(run, copy) && (left = container_spend(copy->event.body, left, 0)) < 0)
            return false;
    }
    return value_fits(run->event.body, (size_t)left) && value_fits(container, (size_t)left);
}

static Flow take_turns(Passage *run, const Step *step, Value *container)
{
    DEADLINE_SCOPE(deadline);
    const Passage start = *run;
    ArenaMark mark = arena_mark(run->arena);
    Loop loop = {run, *container, .before = start};
    size_t count = container_count(loop.from);
    *container = container_copy(run->arena, loop.from);
    loop.items = container_items(*container);
    if (loop.from.kind == VALUE_OBJECT) {
        loop.keys = ARENA_ARRAY(run->arena, Value, count);
        for (size_t i = 0; i < count; i++)
            loop.keys[i] = container_key(loop.from, i);
    }
    settle(&loop);

    Flow flow = FLOW_NEXT;
    bool fits = true;
    while (loop.turns < count && flow == FLOW_NEXT && fits && !deadline_has_passed()) {
        flow = take_turn(&loop, step);
        fits = flow != FLOW_NEXT || has_room(&loop);
    }
    if (fits && !deadline_has_passed()) {
        if (flow != FLOW_FAILED && loop.keys)
            *container = rekeyed(&loop);
        if (flow == FLOW_FAILED || loops.depth > 1 || results_fit(run, *container, start.copies.count))
            return flow;
    }

    // The other events of the slice share the arena.
    *run = start;
    loop_rewind(run->arena, mark);
    return run_fail(run, step,
                    deadline_has_passed()
                        ? arena_format(run->arena, "the loop takes over %d seconds of CPU time", DEADLINE_SECONDS)
                        : arena_format(run->arena,
                                       "the loop needs more than %s of memory, or nests a value over %d deep",
                                       number_as_bytes(VRL_MAX_EVENT_BYTES).text, VALUE_MAX_DEPTH));
}

static Flow act_foreach(Passage *run, const Step *step)
{
    const Foreach *o = step->self;
    Value container;
    if (run_program(run, step, o->read, &container) == FLOW_FAILED)
        return FLOW_FAILED;
    if (loops.depth++ == 0) {
        loops.memory_limit = arena_used(run->arena) + VRL_MAX_EVENT_BYTES;
        loops.slack_bytes = MIN_SLACK_BYTES;
        forget_lists();
    }
    const Value *outer = ingest_enter(run);
    Flow flow = take_turns(run, step, &container);
    ingest_leave(run, outer);
    loops.depth--;
    if (flow == FLOW_FAILED)
        return flow;

    // The program that stores the result finds it in the metadata, as the field may lie in an outer loop's `_ingest`.
    Value metadata = run->event.metadata;
    run->event.metadata = array_of(run->arena, &container, 1);
    Flow stored = run_program(run, step, o->write, NULL);
    run->event.metadata = metadata;
    return stored == FLOW_NEXT ? flow : stored;
}

static Value run_container(Call *call, const Value *args) { return (void)call, args[0]; }

static const Function container_function = {"container", .run = run_container, K_CONTAINER,
                                            PARAMS({"value", K_CONTAINER}), .is_shallow = true};

static void lower_foreach(Build *b, void *self)
{
    Foreach *o = self;
    o->read = build_compile(b, code_call(b, &container_function, NULL, "%s", code_source(b, o->field)), true);
    code_set(b, o->field, "%%[0]");
    o->write = build_compile(b, buf_text(&b->code), false);
    ConfigNode *list = o->processor->kind == NODE_LIST ? (ConfigNode *)o->processor
                                                       : node_new(b->arena, NODE_LIST, o->processor->place);
    if (list != o->processor)
        node_add(b->arena, list, (ConfigNode *)o->processor);
    b->builder->loops++;
    o->steps = build_steps(b->builder, list);
    b->builder->loops--;
    build_act(b, act_foreach, o);
}

// clang-format off
const Processor loop_processors[] = {
    PROCESSOR(foreach, Foreach, "Runs a step for each item of a list or an object, which it finds in `_ingest._value`, with its index or key in `_ingest._key`. With `ignore_failure`, an item that fails does not stop the others, and `on_failure` runs for it.",
        OPTION_FIELD(Foreach),
        OPTION(Foreach, processor, OPT_NODE, NULL, "The step, or a list of them.", .required = true, .alias = "processors")),
    {0},
};
// clang-format on
