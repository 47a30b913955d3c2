// The processors that work on a notification's events together.
#include "base/map.h"
#include "base/wire.h"
#include "sources/gnmi/processors/processor.h"

typedef struct {
    TextList tags;
    bool always, by_name;
} Joiner;

// Writes what the events of one group have in common. False leaves the event out of all groups.
typedef bool GroupKey(const Joiner *joiner, const GnmiEvent *event, Buf *key);

typedef struct {
    size_t at;
    FieldList tags;
    const Object *last_tags;
} Group;

// The first event of each group takes in the others, whose tags and values win.
static void join(const Joiner *joiner, Arena *arena, GnmiEvents *events, GroupKey *key_of_event)
{
    AUTO(map_free) Map groups = {0};
    Buf key = {.arena = arena};
    size_t kept = 0;
    VEC_EACH (event, events) {
        key.len = 0;
        MapEntry *entry = key_of_event(joiner, event, &key) ? map_claim(&groups, buf_str(&key)) : NULL;
        Group *group = entry ? entry->value : NULL;
        if (group) {
            GnmiEvent *first = &events->items[group->at];
            VEC_EACH (leaf, &event->values)
                VEC_PUSH_IN(arena, &first->values, *leaf);
            VEC_EACH (path, &event->deletes)
                VEC_PUSH_IN(arena, &first->deletes, *path);
            if (joiner->always)
                first->timestamp = MAX(first->timestamp, event->timestamp);
        } else {
            if (entry)
                *(group = entry->value = ARENA_NEW(arena, Group)) = (Group){kept};
            events->items[kept++] = *event;
        }
        if (group && group->last_tags != event->tags)
            tags_gather(arena, &group->tags, group->last_tags = event->tags);
    }
    events->count = kept;
    MAP_EACH (entry, &groups) {
        const Group *group = entry->value;
        events->items[group->at].tags = object_of_fields(arena, group->tags.items, group->tags.count);
        leaves_keep_last(arena, &events->items[group->at].values);
    }
}

static bool key_of_time(const Joiner *joiner, const GnmiEvent *event, Buf *key)
{
    wire_put_u64(key, joiner->always ? 0 : (uint64_t)event->timestamp);
    return true;
}

static bool key_of_tags(const Joiner *joiner, const GnmiEvent *event, Buf *key)
{
    VEC_EACH (name, &joiner->tags) {
        const Value *value = tag_find(event->tags, str_of(*name));
        if (!value)
            return false;
        wire_put_str(key, as_str(*value));
    }
    return joiner->tags.count > 0;
}

static void merge(void *self, Pass *pass, GnmiEvents *events) { join(self, pass->arena, events, key_of_time); }
static void group_by(void *self, Pass *pass, GnmiEvents *events) { join(self, pass->arena, events, key_of_tags); }

const Option merge_processor_options[] = {
    OPTION(Joiner, always, OPT_BOOL, "false", "Even those whose timestamps differ."),
    {0},
};
PROCESSOR(merge, Joiner, .needs_whole = true, .all = merge);

const Option group_by_processor_options[] = {
    OPTION(Joiner, tags, OPT_TEXTS, NULL, "The tags' names."),
    OPTION(Joiner, by_name, OPT_BOOL, "false", "Changes nothing, since the events of a notification have one name."),
    {0},
};
PROCESSOR(group_by, Joiner, .needs_whole = true, .all = group_by);

typedef struct {
    Selector selector;
    const ConfigNode *name;
    Processor *processor;
} Step;

typedef struct {
    const ConfigNode *list;
    Step *steps;
} Combination;

static const Option step_options[] = {
    OPTION(Step, name, OPT_NODE, NULL, "Of another processor.", .required = true),
    SELECT_CONDITION,
    {0},
};

static bool combine_prepare(void *self, Builder *builder)
{
    Combination *c = self;
    bool ok = (c->steps = builder_list(builder, c->list, step_options, sizeof(Step)));
    for (size_t i = 0; ok && i < c->list->count; i++)
        ok = selector_prepare(&c->steps[i], builder) &&
             (c->steps[i].processor = processor_new(builder, c->steps[i].name));
    return ok;
}

static void combine(void *self, Pass *pass, GnmiEvents *events)
{
    const Combination *c = self;
    for (const Step *step = c->steps; step < c->steps + c->list->count; step++) {
        GnmiEvents others = {0};
        size_t chosen = 0;
        VEC_EACH (event, events)
            if (!step->selector.condition || jq_test(step->selector.condition, pass, event) == TRUTH_YES)
                events->items[chosen++] = *event;
            else
                VEC_PUSH_IN(pass->arena, &others, *event);
        events->count = chosen;
        processor_apply(step->processor, pass->arena, pass->event_name, events);
        VEC_EACH (event, &others)
            VEC_PUSH_IN(pass->arena, events, *event);
    }
}

const Option combine_processor_options[] = {
    OPTION_NAMED("processors", Combination, list, OPT_NODE, NULL, "A list of steps.", .group = step_options,
                 .required = true),
    {0},
};
PROCESSOR(combine, Combination, .prepare = combine_prepare, .all = combine);
