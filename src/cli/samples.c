#include "cli/samples.h"

#include "base/thread.h"

enum { MAX_KEPT = 10000 };
static const size_t max_kept_bytes = 32 * MIB;

Samples samples_new(const Graph *graph, Arena *arena)
{
    return (Samples){PTHREAD_MUTEX_INITIALIZER, arena, ARENA_ARRAY(arena, SinkSamples, graph->components.count)};
}

void samples_take(void *context, const Component *sink, const Event *event)
{
    Samples *samples = context;
    Arena *arena = samples->arena;
    LOCK(&samples->lock);
    SinkSamples *mine = &samples->sinks[sink->index];
    mine->count++;
    if (mine->kept.count == MAX_KEPT || mine->bytes >= max_kept_bytes)
        return;
    size_t before = arena_used(arena);
    VEC_PUSH_IN(arena, &mine->kept,
                (Event){value_clone(arena, event->body), value_clone(arena, event->metadata),
                        event->failure ? arena_text(arena, str_of(event->failure)) : NULL, .type = event->type});
    mine->bytes += arena_used(arena) - before;
}
