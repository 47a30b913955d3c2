// A log is remembered by a 128-bit hash, with a random seed, so the cache's size does not depend on the logs' own.
#include "base/lru.h"
#include "codec/packed.h"
#include "pipeline/outline.h"
#include "pipeline/selection.h"
#include "pipeline/transform.h"

#include <xxhash.h>

typedef struct {
    TextList match, ignore;
    uint64_t num_events;
    int64_t max_age_ms;
    bool refresh_on_drop;

    PathList paths;
    bool ignores;
    uint64_t seed;
    Lru seen;
    Buf identity;
} Dedupe;

typedef struct {
    LruEntry entry;
    int64_t at_ms;
} Sighting;

static bool dedupe_prepare(void *self, Setup *setup)
{
    Dedupe *d = self;
    const ConfigNode *fields = node_get(setup->node, "fields"), *time = node_get(setup->node, "time_settings");
    d->ignores = node_get(fields, "ignore") != NULL;
    if (d->ignores && node_get(fields, "match"))
        return setup_fail(setup, "fields", "give either `match` or `ignore`");
    if (time && time->kind == NODE_MAP && !d->max_age_ms)
        return setup_fail(setup, "time_settings", "`max_age_ms` is required");
    arc4random_buf(&d->seed, sizeof d->seed);
    if (d->ignores || node_get(fields, "match"))
        return paths_prepare(&d->paths, d->ignores ? d->ignore : d->match, setup,
                             d->ignores ? "fields.ignore" : "fields.match");
    const LogSchema *schema = &setup->globals->log_schema;
    const char *usual[] = {schema->message_key, schema->host_key, schema->timestamp_key};
    TextList named = {usual};
    for (size_t i = 0; i < COUNT(usual); i++)
        if (*usual[i])
            usual[named.count++] = usual[i];
    return paths_prepare(&d->paths, named, setup, "fields");
}

static void dedupe_release(void *self)
{
    lru_free(&((Dedupe *)self)->seen);
    buf_free(&((Dedupe *)self)->identity);
}

static XXH128_hash_t identify(Dedupe *d, Arena *arena, Event event)
{
    Buf *out = &d->identity;
    buf_clear(out, 64 * KIB);
    if (d->ignores) {
        VEC_EACH (at, &d->paths)
            path_remove(arena, at->in_metadata ? &event.metadata : &event.body, at->path, true, NULL);
        packed_put(out, event.body);
        bool is_empty = event.metadata.kind == VALUE_OBJECT && event.metadata.object->count == 0;
        packed_put(out, is_empty ? value_null() : event.metadata);
    } else {
        paths_identify(&d->paths, &event, out);
    }
    return XXH3_128bits_withSeed(out->ptr, out->len, d->seed);
}

static void dedupe_apply(void *self, Work *work, const Event *event)
{
    Dedupe *d = self;
    XXH128_hash_t hash = identify(d, work_arena(work), *event);
    size_t known = d->seen.map.count;
    Sighting *sighting = lru_use(&d->seen, (Str){(const char *)&hash, sizeof hash}, sizeof *sighting);
    int64_t now = d->max_age_ms ? monotonic_ms() : 0;
    bool is_repeat = d->seen.map.count == known && (!d->max_age_ms || now - sighting->at_ms < d->max_age_ms);
    if (!is_repeat || d->refresh_on_drop)
        sighting->at_ms = now;
    if (d->seen.map.count > d->num_events)
        lru_remove(&d->seen, d->seen.oldest);
    if (is_repeat)
        work_drop(work);
    else
        work_emit(work, PORT_MAIN, event);
}

static const Option fields_options[] = {
    OPTION(Dedupe, match, OPT_TEXTS, NULL, "Compare only these."),
    OPTION(Dedupe, ignore, OPT_TEXTS, NULL, "Compare all but these."),
    {0},
};

static const Option cache_options[] = {
    OPTION(Dedupe, num_events, OPT_COUNT, "5000", "How many different logs to remember, at about 150 bytes each.",
           .positive = true),
    {0},
};

static const Option time_options[] = {
    OPTION(Dedupe, max_age_ms, OPT_COUNT, NULL, "A repeat that comes this long after goes on.", .positive = true),
    OPTION(Dedupe, refresh_on_drop, OPT_BOOL, "false", "Count that time from the last repeat."),
    {0},
};

static const Option options[] = {
    OPTION_SUBTABLE("fields", "What makes two logs the same. By default, their message, host and timestamp.",
                    fields_options),
    OPTION_SUBTABLE("cache", "The logs that were seen last.", cache_options),
    OPTION_SUBTABLE("time_settings", "When a log is forgotten by age.", time_options),
    {0},
};

const TransformType dedupe_transform = {
    .component = {.kind = COMPONENT_TRANSFORM,
                  .name = "dedupe",
                  .help = "Drop logs that repeat a recent one.",
                  .size = sizeof(Dedupe),
                  .options = options,
                  .takes = EVENT_LOG,
                  .prepare = dedupe_prepare,
                  .release = dedupe_release},
    .apply = dedupe_apply,
    .outline = outline_keep,
    .is_serial = true,
};
