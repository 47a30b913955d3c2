#include "pipeline/outline.h"
#include "pipeline/transform.h"
#include "transforms/grouping.h"

typedef struct {
    uint64_t threshold;
    int64_t window_ms;
    Grouping grouping;
} Throttle;

// A bucket that holds `threshold` events, and leaks that many in a window.
typedef struct {
    LruEntry entry;
    double level;
    int64_t measured_ms;
} Bucket;

static bool throttle_prepare(void *self, Setup *setup)
{
    setup_tick(setup, MAX(((Throttle *)self)->window_ms, 1000));
    return grouping_prepare(&((Throttle *)self)->grouping, setup, "key_field");
}

static void throttle_release(void *self) { grouping_release(&((Throttle *)self)->grouping); }

static bool has_room(const Throttle *t, Bucket *bucket)
{
    int64_t now = monotonic_ms();
    double leaked = (double)(now - bucket->measured_ms) * (double)t->threshold / (double)t->window_ms;
    bucket->level = MAX(bucket->level - leaked, 0);
    bucket->measured_ms = now;
    bool fits = bucket->level + 1 <= (double)t->threshold;
    bucket->level += fits;
    return fits;
}

static void throttle_apply(void *self, Work *work, const Event *event)
{
    Throttle *t = self;
    Bucket *bucket = grouping_find(&t->grouping, work_arena(work), event, sizeof *bucket);
    if (!bucket || has_room(t, bucket))
        work_emit(work, PORT_MAIN, event);
    else
        work_drop(work);
}

static void forget_empty_buckets(void *self, __attribute__((unused)) Work *work)
{
    Throttle *t = self;
    Lru *buckets = &t->grouping.records;
    for (int64_t now = monotonic_ms();
         buckets->oldest && now - ((Bucket *)buckets->oldest)->measured_ms >= t->window_ms;)
        lru_remove(buckets, buckets->oldest);
}

static const Option options[] = {
    OPTION(Throttle, threshold, OPT_COUNT, NULL, "How many events go on in a window, and at most at once.",
           .required = true, .positive = true),
    OPTION_NAMED("window_secs", Throttle, window_ms, OPT_SECONDS, NULL, "The window.", .required = true,
                 .positive = true),
    OPTION_NAMED("key_field", Throttle, grouping.key_text, OPT_TEXT, NULL,
                 "A template. Each of its values has a limit of its own."),
    OPTION_NAMED("exclude", Throttle, grouping.exclude_node, OPT_NODE, NULL,
                 "Events that meet this condition all go on, uncounted."),
    OPTION_IGNORED("internal_metrics", "drops are counted for the transform as a whole"),
    {0},
};

const TransformType throttle_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "throttle",
                  .help = "Drop the logs beyond a rate.",
                  .size = sizeof(Throttle),
                  .options = options,
                  .takes = EVENT_LOG,
                  .prepare = throttle_prepare,
                  .release = throttle_release},
    .apply = throttle_apply,
    .outline = outline_keep,
    .is_serial = true,
    .tick = forget_empty_buckets,
};
