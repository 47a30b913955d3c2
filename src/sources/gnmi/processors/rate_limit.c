#include "base/map.h"
#include "base/wire.h"
#include "sources/gnmi/processors/processor.h"

#include <sys/queue.h>

typedef struct Series {
    TAILQ_ENTRY(Series) by_use;
    Str key;
    int64_t passed_at;
} Series;

typedef struct {
    double per_second;
    uint64_t cache_size;
    Map series;
    TAILQ_HEAD(, Series) by_use; // the least recent first
} RateLimit;

static bool rate_limit_prepare(void *self, __attribute__((unused)) Builder *builder)
{
    RateLimit *limit = self;
    TAILQ_INIT(&limit->by_use);
    limit->cache_size = limit->cache_size ? limit->cache_size : 1000;
    return true;
}

static void rate_limit_release(void *self)
{
    RateLimit *limit = self;
    MAP_EACH (entry, &limit->series)
        free(entry->value);
    map_free(&limit->series);
}

static bool rate_limit(void *self, Pass *pass, GnmiEvent *event)
{
    RateLimit *limit = self;
    Buf key = {.arena = pass->arena};
    for (size_t i = 0; i < event->tags->count; i++) {
        wire_put_str(&key, event->tags->keys[i]);
        wire_put_str(&key, as_str(event->tags->values[i]));
    }
    MapEntry *entry = map_claim(&limit->series, buf_str(&key));
    Series *series = entry->value;
    if (series)
        TAILQ_REMOVE(&limit->by_use, series, by_use);
    else
        *(series = entry->value = NEW(Series)) = (Series){.key = entry->key, .passed_at = event->timestamp};
    TAILQ_INSERT_TAIL(&limit->by_use, series, by_use);

    int64_t since = event->timestamp - series->passed_at;
    bool passes = since == 0 || (double)since * limit->per_second >= NANOS_PER_SECOND;
    if (passes)
        series->passed_at = event->timestamp;
    if (limit->series.count > limit->cache_size) {
        Series *oldest = TAILQ_FIRST(&limit->by_use);
        TAILQ_REMOVE(&limit->by_use, oldest, by_use);
        free(map_remove(&limit->series, oldest->key));
    }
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
