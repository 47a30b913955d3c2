#include "pipeline/meter.h"

#include "base/map.h"
#include "base/thread.h"
#include "pipeline/stopwatch.h"

#include <stdatomic.h>
#include <sys/queue.h>

struct Probe {
    void (*read)(void *context, Readings *out);
    void *context;
    TAILQ_ENTRY(Probe) link;
};

struct Meter {
    Reading reading;
    Probe *probe;
    _Atomic int64_t value;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, Probe) probes = TAILQ_HEAD_INITIALIZER(probes);

Probe *probe_add(void (*read)(void *context, Readings *out), void *context)
{
    Probe *probe = NEW(Probe);
    *probe = (Probe){read, context};
    LOCK(&lock);
    TAILQ_INSERT_TAIL(&probes, probe, link);
    return probe;
}

void probe_remove(Probe *probe)
{
    LOCK(&lock);
    if (probe)
        TAILQ_REMOVE(&probes, probe, link);
    free(probe);
}

// On the heap if there is no arena: a process may have thousands of meters, and an arena's first chunk is large.
static const char *copy_text(Arena *arena, const char *text)
{
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    return memcpy(arena ? arena_alloc(arena, size) : mem_alloc(size), text, size);
}

static Reading copy_reading(Arena *arena, Reading from)
{
    size_t count = from.tags.count;
    TextPair *tags = arena ? ARENA_ARRAY(arena, TextPair, count) : mem_alloc((count + 1) * sizeof(TextPair));
    for (size_t i = 0; i < count; i++)
        tags[i] = (TextPair){copy_text(arena, from.tags.items[i].name), copy_text(arena, from.tags.items[i].value)};
    from.tags.items = tags;
    from.component = copy_text(arena, from.component);
    from.name = copy_text(arena, from.name);
    return from;
}

void readings_add(Readings *out, Reading reading) { VEC_PUSH_IN(out->arena, out, copy_reading(out->arena, reading)); }

static Readings read_probes(Readings readings)
{
    LOCK(&lock);
    for (Probe *probe = TAILQ_FIRST(&probes); probe; probe = TAILQ_NEXT(probe, link))
        probe->read(probe->context, &readings);

    AUTO(map_free) Map described = {0};
    VEC_EACH (reading, &readings)
        if (reading->component_type)
            map_set(&described, str_of(reading->component), reading);
    VEC_EACH (reading, &readings) {
        const Reading *sibling = reading->component ? map_get(&described, str_of(reading->component)) : NULL;
        if (sibling) {
            reading->component_kind = sibling->component_kind;
            reading->component_type = sibling->component_type;
        }
    }
    return readings;
}

Readings meters_read(Arena *arena) { return read_probes((Readings){.arena = arena}); }

Readings meters_read_timed(Arena *arena)
{
    stopwatch_wind();
    return read_probes((Readings){.arena = arena, .is_timed = true});
}

static void meter_read(void *context, Readings *out)
{
    Meter *meter = context;
    Reading reading = meter->reading;
    reading.value = (double)meter->value;
    readings_add(out, reading);
}

Meter *meter_new(Reading first)
{
    Meter *meter = NEW(Meter);
    meter->reading = copy_reading(NULL, first);
    meter->value = (int64_t)first.value;
    meter->probe = probe_add(meter_read, meter);
    return meter;
}

void meter_free(Meter *meter)
{
    if (!meter)
        return;
    probe_remove(meter->probe);
    VEC_EACH (tag, &meter->reading.tags) {
        free((char *)tag->name);
        free((char *)tag->value);
    }
    free(meter->reading.tags.items);
    free((char *)meter->reading.component);
    free((char *)meter->reading.name);
    free(meter);
}

void meter_add(Meter *meter, int64_t amount) { atomic_fetch_add_explicit(&meter->value, amount, memory_order_relaxed); }
void meter_set(Meter *meter, int64_t value) { atomic_store_explicit(&meter->value, value, memory_order_relaxed); }
