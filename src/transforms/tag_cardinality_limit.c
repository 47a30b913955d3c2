// Every mode keeps a 64-bit hash of each value: less than a Bloom filter takes at these sizes, and as good as exact.
#include "base/log.h"
#include "base/lru.h"
#include "codec/packed.h"
#include "event/metric_data.h"
#include "pipeline/transform.h"

enum { VALUE_BYTES = 96 };

typedef struct {
    enum { TAG_LIMIT_OVERRIDE, TAG_EXCLUDED } mode;
    uint64_t value_limit, cache_size_per_key;
} TagLimit;

typedef struct {
    enum { MODE_EXACT, MODE_FINGERPRINT, MODE_PROBABILISTIC, MODE_EXCLUDED } mode;
    uint64_t value_limit, cache_size_per_key;
    enum { DROP_TAG, DROP_EVENT } limit_exceeded_action;
    const ConfigNode *per_tag_limits;
    const char *namespace;

    Map tags; // of TagLimit
} Limits;

typedef struct {
    Limits usual;
    enum { SCOPE_GLOBAL, SCOPE_PER_METRIC } tracking_scope;
    uint64_t max_tracked_keys;
    const ConfigNode *per_metric_limits;

    const char *id;
    Map metrics; // of Limits
    Lru keys;    // of Tracked
    size_t max_bytes;
    LogGate limit_gate, full_gate;
} Cardinality;

typedef struct {
    LruEntry entry;
    uint64_t first; // of the values, since a tag whose name is made up may never get another
    Map others;
} Tracked;

static const Option tag_options[] = {
    OPTION(TagLimit, mode, OPT_CHOICE, NULL, "An excluded tag has no limit.", CHOICES("limit_override", "excluded"),
           .required = true),
    OPTION(TagLimit, value_limit, OPT_COUNT, NULL, "For `limit_override`."),
    OPTION(TagLimit, cache_size_per_key, OPT_COUNT, NULL, "Not needed."),
    {0},
};

static const Option limits_options[] = {
    OPTION(Limits, mode, OPT_CHOICE, NULL, "The first three all count exactly. `excluded` sets no limit.",
           CHOICES("exact", "exact_fingerprint", "probabilistic", "excluded"), .required = true),
    OPTION(Limits, value_limit, OPT_COUNT, "500", "How many values a tag may have. The first that come are let in."),
    OPTION(Limits, limit_exceeded_action, OPT_CHOICE, "drop_tag", "For a metric with any other.",
           CHOICES("drop_tag", "drop_event")),
    OPTION(Limits, per_tag_limits, OPT_NODE, NULL, "Other limits, by a tag's name.", .group = tag_options),
    OPTION(Limits, cache_size_per_key, OPT_COUNT, NULL, "Not needed."),
    OPTION_IGNORED("internal_metrics", "drops are counted for the transform as a whole"),
    {0},
};

static const Option metric_options[] = {
    OPTION(Limits, namespace, OPT_TEXT, NULL, "Only for the metric of this namespace."),
    {.name = "", .type = OPT_INLINE, .group = limits_options},
    {0},
};

static bool parse_each(Setup *setup, const char *option, const ConfigNode *map, const Option *table, size_t size,
                       Map *parsed)
{
    if (map && map->kind != NODE_MAP)
        return setup_fail(setup, option, "expected a map from names to their limits");
    for (size_t i = 0; map && i < map->count; i++) {
        const ConfigNode *node = map->items[i];
        void *settings = arena_zeroed(setup->arena, size);
        map_set(parsed, str_of(node->key), settings);
        if (!setup_parse(setup, arena_format(setup->arena, "%s.%s", option, node->key), node, table, settings))
            return false;
    }
    return true;
}

static bool prepare_tags(Limits *limits, Setup *setup)
{
    if (!parse_each(setup, "per_tag_limits", limits->per_tag_limits, tag_options, sizeof(TagLimit), &limits->tags))
        return false;
    MAP_EACH (tag, &limits->tags)
        if (((TagLimit *)tag->value)->mode == TAG_LIMIT_OVERRIDE &&
            !node_get(node_get(limits->per_tag_limits, tag->key.ptr), "value_limit"))
            return setup_fail(setup, "per_tag_limits", "%s needs a `value_limit`", quoted(tag->key).text);
    return true;
}

static bool tag_cardinality_limit_prepare(void *self, Setup *setup)
{
    Cardinality *c = self;
    c->id = setup->id;
    c->max_bytes = setup_state_bytes(setup);
    if (!node_get(setup->node, "max_tracked_keys"))
        c->max_tracked_keys = UINT64_MAX;
    bool ok = prepare_tags(&c->usual, setup) &&
              parse_each(setup, "per_metric_limits", c->per_metric_limits, metric_options, sizeof(Limits), &c->metrics);
    MAP_EACH (metric, &c->metrics)
        ok = ok && prepare_tags(metric->value, setup);
    return ok;
}

static void tag_cardinality_limit_release(void *self)
{
    Cardinality *c = self;
    for (LruEntry *entry = c->keys.oldest; entry; entry = entry->newer)
        map_free(&((Tracked *)entry)->others);
    lru_free(&c->keys);
    MAP_EACH (metric, &c->metrics)
        map_free(&((Limits *)metric->value)->tags);
    map_free(&c->metrics);
    map_free(&c->usual.tags);
}

typedef struct {
    const Limits *limits;
    Buf key; // starts with the metric's name, if its tags are counted apart
} Scope;

// Whether the value may pass. With `remembers`, it then takes up one of the tag's places.
static bool admits(Cardinality *c, Scope *scope, Str name, Value value, bool remembers)
{
    const TagLimit *own = map_get(&scope->limits->tags, name);
    if (own && own->mode == TAG_EXCLUDED)
        return true;
    size_t prefix = scope->key.len;
    buf_add(&scope->key, name);
    Str key = buf_str(&scope->key);
    scope->key.len = prefix;

    Tracked *tracked = lru_find(&c->keys, key);
    uint64_t hash = value_hash(value), limit = own ? own->value_limit : scope->limits->value_limit;
    Str fingerprint = {(const char *)&hash, sizeof hash};
    if (tracked ? hash == tracked->first || map_get(&tracked->others, fingerprint)
                : c->keys.map.count >= c->max_tracked_keys)
        return true;
    if ((tracked ? tracked->others.count + 1 : 0) >= limit) {
        log_gated(&c->limit_gate, LOG_WARN, c->id,
                  "the tag %s has reached its limit of values; raise value_limit if they are all wanted",
                  quoted(name).text);
        return false;
    }
    if (c->keys.bytes > c->max_bytes) {
        log_gated(&c->full_gate, LOG_WARN, c->id,
                  "its tags take a quarter of memory_bytes, so new ones pass uncounted; raise memory_bytes");
    } else if (remembers) {
        if (tracked)
            map_set(&tracked->others, fingerprint, tracked);
        else
            (tracked = lru_use(&c->keys, key, sizeof *tracked))->first = hash;
        lru_charge(&c->keys, &tracked->entry, (tracked->others.count + 1) * VALUE_BYTES);
    }
    return true;
}

static Scope find_scope(const Cardinality *c, Arena *arena, const Metric *metric)
{
    const Limits *own = map_get(&c->metrics, metric->name);
    if (own && own->namespace && !value_equal(metric->namespace, value_string(str_of(own->namespace))))
        own = NULL;
    Scope scope = {own ? own : &c->usual, {.arena = arena}};
    bool is_apart = own || c->tracking_scope == SCOPE_PER_METRIC;
    packed_put(&scope.key, is_apart ? value_string(metric->name) : value_null());
    packed_put(&scope.key, is_apart ? metric->namespace : value_null());
    return scope;
}

static void tag_cardinality_limit_apply(void *self, Work *work, const Event *event)
{
    Cardinality *c = self;
    Arena *arena = work_arena(work);
    Event kept = *event;
    Metric metric;
    Error err;
    if (metric_read(arena, event->body, &metric, &err) && metric.tags.kind == VALUE_OBJECT) {
        Scope scope = find_scope(c, arena, &metric);
        const Object *tags = metric.tags.object;
        size_t count = scope.limits->mode == MODE_EXCLUDED ? 0 : tags->count;
        for (size_t i = 0; scope.limits->limit_exceeded_action == DROP_EVENT && i < count; i++) {
            if (!admits(c, &scope, tags->keys[i], tags->values[i], false)) {
                work_drop(work);
                return;
            }
        }
        for (size_t i = 0; i < count; i++)
            if (!admits(c, &scope, tags->keys[i], tags->values[i], true))
                path_remove(arena, &kept.body, (Path){(Segment[]){{key_of(STR("tags"))}, {key_of(tags->keys[i])}}, 2},
                            true, NULL);
    }
    work_emit(work, PORT_MAIN, &kept);
}

static const Option options[] = {
    OPTION_INLINE(Cardinality, usual, limits_options),
    OPTION(Cardinality, tracking_scope, OPT_CHOICE, "global",
           "Whether a tag's values are counted across all metrics, or for each name.", CHOICES("global", "per_metric")),
    OPTION(Cardinality, max_tracked_keys, OPT_COUNT, NULL, "Tags beyond this many pass uncounted."),
    OPTION(Cardinality, per_metric_limits, OPT_NODE, NULL,
           "Other limits, by a metric's name. Its tags are counted apart.", .group = metric_options),
    {0},
};

const TransformType tag_cardinality_limit_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "tag_cardinality_limit",
                  .help = "Limit how many values each tag of the metrics has.",
                  .size = sizeof(Cardinality),
                  .options = options,
                  .takes = EVENT_METRIC,
                  .prepare = tag_cardinality_limit_prepare,
                  .release = tag_cardinality_limit_release},
    .apply = tag_cardinality_limit_apply,
    .is_serial = true,
};
