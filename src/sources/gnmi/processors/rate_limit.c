#include "base/lru.h"
#include "base/wire.h"
#include "sources/gnmi/processors/processor.h"

typedef struct {
    LruEntry entry;
    bool is_known;
    int64_t passed_at;
} Series;

typedef struct {
    double per_second;
    uint64_t cache_size;
    Lru series;
} RateLimit;

static bool rate_limit_prepare(void *self, __attribute__((unused)) Builder *builder)
{
    RateLimit *limit = self;
    limit->cache_size = limit->cache_size ? limit->cache_size : 1000;
    return true;
}

static void rate_limit_release(void *self) { lru_free(&((RateLimit *)self)->series); }

static bool rate_limit(void *self, Pass *pass, GnmiEvent *event)
{
    RateLimit *limit = self;
    Buf key = {.arena = pass->arena};
    for (size_t i = 0; i < event->tags->count; i++) {
        wire_put_str(&key, event->tags->keys[i]);
        wire_put_str(&key, as_str(event->tags->values[i]));
    }
    Series *series = lru_use(&limit->series, buf_str(&key), sizeof *series);
    int64_t since = series->is_known ? event->timestamp - series->passed_at : 0;
    bool passes = since == 0 || (double)since * limit->per_second >= NANOS_PER_SECOND;
    if (passes)
        series->passed_at = event->timestamp;
    series->is_known = true;
    if (limit->series.map.count > limit->cache_size)
        lru_remove(&limit->series, limit->series.oldest);
    return passes;
}

const Option rate_limit_processor_options[] = {
    OPTION(RateLimit, per_second, OPT_FLOAT, NULL, "By the events' timestamps. Those with the same one all pass.",
           .required = true, .positive = true),
    OPTION(RateLimit, cache_size, OPT_COUNT, "1000", "How many sets of tags it remembers."),
    {0},
};
PROCESSOR(rate_limit, RateLimit, .has_memory = true, .prepare = rate_limit_prepare, .release = rate_limit_release,
          .each = rate_limit);
