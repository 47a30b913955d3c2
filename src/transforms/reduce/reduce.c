// An open group is its logs, packed one after another, which is compact and cheap to add to. They are merged when the
// group ends, and partly whenever they have grown by an eighth, so a group that only counts stays small.
#include "base/lru.h"
#include "codec/packed.h"
#include "config/options.h"
#include "pipeline/program.h"
#include "pipeline/selection.h"
#include "pipeline/transform.h"
#include "transforms/reduce/merge.h"

#include <malloc.h>
#include <pthread.h>

#define LEAST_MERGED_BYTES (16 * KIB)
#define HUGE_GROUP_BYTES (2 * MIB)

typedef struct {
    TextList group_by;
    TextMap merge_strategies;
    const ConfigNode *starts_when, *ends_when;
    int64_t expire_after_ms, end_every_period_ms, flush_period_ms;
    uint64_t max_events;

    PathList paths;
    Condition starts, ends;
    Merging merging;
    Lru groups;
    size_t max_bytes;
    LogGate full_gate;
} Reduce;

typedef struct {
    LruEntry entry;
    Buf logs, failure;
    size_t merged_bytes;
    uint64_t count;
    int64_t started_ms, grown_ms;
} Group;

static bool add_rule(Reduce *r, Setup *setup, TextPair given)
{
    const Option choice = {.type = OPT_CHOICE, .size = sizeof(Strategy), STRATEGY_CHOICES};
    Rule rule;
    Error err;
    if (!path_parse(setup->arena, str_of(given.name), &rule.at, &err) ||
        !option_set(&choice, given.value, &rule.strategy, &err))
        return setup_fail(setup, "merge_strategies", "%s: %s", given.name, err.text);
    VEC_EACH (segment, &rule.at.path)
        if (!segment->key.ptr)
            return setup_fail(setup, "merge_strategies", "%s: an array is merged whole, so its items have no strategy",
                              given.name);
    VEC_PUSH_IN(setup->arena, &r->merging.rules, rule);
    return true;
}

static bool reduce_prepare(void *self, Setup *setup)
{
    Reduce *r = self;
    r->merging.id = setup->id;
    r->max_bytes = setup_state_bytes(setup);
    setup_tick(setup, r->flush_period_ms);
    if (r->starts_when && r->ends_when)
        return setup_fail(setup, "ends_when", "give either this or `starts_when`");
    VEC_EACH (given, &r->merge_strategies)
        if (!add_rule(r, setup, *given))
            return false;
    return paths_prepare(&r->paths, r->group_by, setup, "group_by") &&
           (!r->starts_when || condition_prepare(&r->starts, setup, "starts_when", r->starts_when)) &&
           (!r->ends_when || condition_prepare(&r->ends, setup, "ends_when", r->ends_when));
}

static void remove_group(Reduce *r, Group *group)
{
    buf_free(&group->logs);
    buf_free(&group->failure);
    lru_remove(&r->groups, &group->entry);
}

static void reduce_release(void *self)
{
    Reduce *r = self;
    while (r->groups.oldest)
        remove_group(r, (Group *)r->groups.oldest);
    lru_free(&r->groups);
    condition_release(&r->starts);
    condition_release(&r->ends);
}

typedef VEC(Event) Logs;

static void pack(Group *group, Event log)
{
    packed_put(&group->logs, log.body);
    packed_put(&group->logs, log.metadata);
}

// Each merge of a growing group needs larger blocks than the last has freed. Left to itself, malloc() would move such
// blocks to its heaps, and keep them all.
static void map_large_blocks(void)
{
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
}

// Moves the group's logs into the arena.
static Logs unpack(Arena *arena, Group *group)
{
    Wire in = {arena_copy(arena, buf_str(&group->logs))};
    buf_free(&group->logs);
    Logs logs = {0};
    while (in.rest.len > 0) {
        Value body = packed_get(arena, &in);
        VEC_PUSH_IN(arena, &logs, (Event){body, packed_get(arena, &in)});
    }
    return logs;
}

static void end_group(Reduce *r, Work *work, Group *group)
{
    Logs logs = unpack(work_arena(work), group);
    Event merged = merge_logs(&r->merging, work_arena(work), logs.items, logs.count);
    merged.failure = failure_copy(work_arena(work), &group->failure);
    work_emit(work, PORT_MAIN, &merged);
    remove_group(r, group);
}

static void grow_group(Reduce *r, Arena *arena, Group *group, const Event *log)
{
    ArenaMark mark = arena_mark(arena);
    group->grown_ms = monotonic_ms();
    if (group->count++ == 0)
        group->started_ms = group->grown_ms;
    failure_keep(&group->failure, log);
    pack(group, merge_admit(&r->merging, arena, *log));
    if (group->logs.len > group->merged_bytes + MAX(group->merged_bytes / 8, LEAST_MERGED_BYTES)) {
        Logs logs = unpack(arena, group);
        Event pair[2];
        merge_partly(&r->merging, arena, logs.items, logs.count, pair);
        buf_reserve(&group->logs, group->merged_bytes + group->merged_bytes / 4);
        pack(group, pair[0]);
        pack(group, pair[1]);
        group->merged_bytes = group->logs.len;
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        if (group->merged_bytes >= HUGE_GROUP_BYTES)
            pthread_once(&once, map_large_blocks);
    }
    lru_charge(&r->groups, &group->entry, group->logs.capacity + group->failure.capacity);
    arena_rewind(arena, mark);
}

static void reduce_apply(void *self, Work *work, const Event *event)
{
    Reduce *r = self;
    Arena *arena = work_arena(work);
    Buf key = {.arena = arena};
    paths_identify(&r->paths, event, &key);
    bool starts = condition_holds(&r->starts, arena, event);
    Group *group = starts ? lru_find(&r->groups, buf_str(&key)) : NULL;
    if (group)
        end_group(r, work, group);
    group = lru_use(&r->groups, buf_str(&key), sizeof *group);
    grow_group(r, arena, group, event);
    if (group->count == r->max_events || condition_holds(&r->ends, arena, event))
        end_group(r, work, group);
    while (r->groups.bytes > r->max_bytes) {
        log_gated(&r->full_gate, LOG_WARN, r->merging.id,
                  "its %zu groups take a quarter of memory_bytes, so the quietest end early; raise memory_bytes",
                  r->groups.map.count);
        end_group(r, work, (Group *)r->groups.oldest);
    }
}

static void reduce_tick(void *self, Work *work)
{
    Reduce *r = self;
    int64_t now = monotonic_ms();
    for (LruEntry *entry = r->groups.oldest, *next; entry; entry = next, work_checkpoint(work)) {
        Group *group = (Group *)entry;
        next = entry->newer;
        if (now - group->grown_ms >= r->expire_after_ms ||
            (r->end_every_period_ms && now - group->started_ms >= r->end_every_period_ms))
            end_group(r, work, group);
        else if (!r->end_every_period_ms)
            break;
    }
}

static void reduce_flush(void *self, Work *work)
{
    for (Reduce *r = self; r->groups.oldest; work_checkpoint(work))
        end_group(r, work, (Group *)r->groups.oldest);
}

static const Option options[] = {
    OPTION(Reduce, group_by, OPT_TEXTS, NULL, "Logs that agree in these fields are merged. By default all are."),
    OPTION(Reduce, starts_when, OPT_NODE, NULL, "A log that meets this condition is the first of a new group."),
    OPTION(Reduce, ends_when, OPT_NODE, NULL, "A log that meets this condition is the last of its group."),
    OPTION(Reduce, max_events, OPT_COUNT, NULL, "A group ends at this many logs,", .positive = true),
    OPTION(Reduce, end_every_period_ms, OPT_COUNT, NULL, "or this long after its first,", .positive = true),
    OPTION(Reduce, expire_after_ms, OPT_COUNT, "30000", "or this long after its last."),
    OPTION(Reduce, flush_period_ms, OPT_COUNT, "1000", "How often those times are checked.", .positive = true),
    OPTION(
        Reduce, merge_strategies, OPT_TEXT_MAP, NULL,
        "For each field, one of `array`, `concat`, `concat_newline`, `concat_raw`, `discard`, `retain`, `flat_unique`, "
        "`longest_array`, `shortest_array`, `max`, `min` and `sum`. Without one, numbers are added up, a timestamp "
        "keeps its first value and gains `FIELD_end`, and anything else keeps its first value."),
    {0},
};

const TransformType reduce_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "reduce",
                  .help = "Merge logs that belong together into one.",
                  .size = sizeof(Reduce),
                  .options = options,
                  .takes = EVENT_LOG,
                  .prepare = reduce_prepare,
                  .release = reduce_release},
    .apply = reduce_apply,
    .is_serial = true,
    .tick = reduce_tick,
    .flush = reduce_flush,
};
