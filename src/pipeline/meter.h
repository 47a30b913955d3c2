// meter.h: the counters and gauges of the whole process, for `internal_metrics` and whoever else shows them.
//
// Nothing is gathered until someone asks. A component either keeps a Meter, which is one atomic number, or adds a
// Probe, which is called to report what the component keeps anyway. Every function may be called from any thread.
#pragma once

#include "base/option.h"
#include "base/vec.h"

typedef enum { METER_COUNTER, METER_GAUGE } MeterKind;

typedef struct {
    const char *component; // its id, or NULL for the process as a whole
    const char *name;      // as Prometheus would have it: "gnmi_updates_total"
    MeterKind kind;
    TextMap tags;
    double value;
    const char *component_kind, *component_type; // meters_read() fills these in, where it can
} Reading;

typedef struct {
    Reading *items;
    size_t count, capacity;
    Arena *arena;
    bool is_timed;
} Readings;

Readings meters_read(Arena *arena); // all of it is in the arena

// The same, and winds the stopwatch. Its counts, named `timed_...`, mean something only from one such call to the next.
Readings meters_read_timed(Arena *arena);

// `read` runs under the registry's lock, so never after probe_remove() has returned. It may take a lock of its own,
// if none of these functions is called with that lock held.
typedef struct Probe Probe;
Probe *probe_add(void (*read)(void *context, Readings *out), void *context);
void probe_remove(Probe *probe); // takes NULL

void readings_add(Readings *out, Reading reading); // copies it

//     Meter *updates = meter_new((Reading){id, "gnmi_updates_total", METER_COUNTER, TAGS({"target", name})});
#define TAGS(...) ((TextMap){(TextPair[]){__VA_ARGS__}, COUNT(((TextPair[]){__VA_ARGS__}))})

typedef struct Meter Meter;
Meter *meter_new(Reading first); // copies it
void meter_free(Meter *meter);   // takes NULL
void meter_add(Meter *meter, int64_t amount);
void meter_set(Meter *meter, int64_t value);
