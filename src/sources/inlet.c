#include "sources/inlet.h"

#include "sources/decoding/decoder.h"

enum { HOLD_MS = 15, GATHER_MS = 3, ROOM_PATIENCE_MS = 2000, ROOM_POLL_MS = 20 };

typedef struct {
    uint64_t batch_number; // it is due when this many are durable
    Acknowledge *done;
    void *context;
} Promise;

struct Inlet {
    Source *source;
    Loop *loop;
    Batch *batch;
    VEC(Promise) promises;
    size_t bound; // the promises after these are for the open batch
    size_t crowd; // how many were waiting, when the disk last answered
    bool is_gathering;
    int64_t full_since_ms; // or zero
    Watch hold, synced;
};

Loop *inlet_loop(const Inlet *inlet) { return inlet->loop; }

static void submit(void *argument)
{
    Inlet *inlet = argument;
    watch_off(&inlet->hold);
    inlet->is_gathering = false;
    if (inlet->batch)
        source_submit(inlet->source, inlet->batch);
    inlet->batch = NULL;
    if (inlet->bound == inlet->promises.count)
        return;
    uint64_t number = source_request_sync(inlet->source);
    while (inlet->bound < inlet->promises.count)
        inlet->promises.items[inlet->bound++].batch_number = number;
}

static void keep_promises(Inlet *inlet, uint64_t up_to, bool is_durable)
{
    size_t kept = 0;
    for (; kept < inlet->bound && inlet->promises.items[kept].batch_number <= up_to; kept++)
        inlet->promises.items[kept].done(inlet->promises.items[kept].context, is_durable);
    if (kept > 0)
        VEC_REMOVE(&inlet->promises, 0, kept);
    inlet->bound -= kept;
}

// An fsync costs as much CPU as a thousand events, so senders share one: those that come while the disk is busy, and
// those that were just answered, who are given a moment to come back. A lone sender waits for no one.
static void hasten(Inlet *inlet)
{
    if (inlet->bound > 0 || inlet->promises.count == 0)
        return;
    if (inlet->promises.count >= inlet->crowd)
        watch_soon(&inlet->hold);
    else if (!inlet->is_gathering)
        watch_after(&inlet->hold, GATHER_MS);
    inlet->is_gathering = true;
}

static void on_synced(void *argument)
{
    Inlet *inlet = argument;
    inlet->crowd = inlet->promises.count;
    keep_promises(inlet, source_synced(inlet->source), true);
    hasten(inlet);
}

void inlet_settle(Inlet *inlet)
{
    submit(inlet);
    if (inlet->bound > 0)
        keep_promises(inlet, UINT64_MAX, source_sync(inlet->source));
}

void inlet_drain(Inlet *inlet)
{
    submit(inlet);
    source_sync(inlet->source);
}

Batch *inlet_batch(Inlet *inlet)
{
    if (inlet->batch && !batch_is_full(inlet->batch))
        return inlet->batch;
    submit(inlet);
    // Those whose data is in must not wait out a full spool: they would time out, and send it again.
    if (inlet->bound > 0 && !source_has_room(inlet->source))
        inlet_settle(inlet);
    inlet->batch = source_acquire(inlet->source);
    watch_after(&inlet->hold, HOLD_MS);
    return inlet->batch;
}

bool inlet_await_room(Inlet *inlet)
{
    while (!source_has_room(inlet->source)) {
        if (!inlet->full_since_ms) {
            inlet->full_since_ms = monotonic_ms();
            inlet_settle(inlet);
        }
        if (monotonic_ms() - inlet->full_since_ms >= ROOM_PATIENCE_MS ||
            !source_wait(inlet->source, NULL, 0, ROOM_POLL_MS))
            return false;
    }
    inlet->full_since_ms = 0;
    return true;
}

void inlet_acknowledge(Inlet *inlet, Acknowledge *done, void *context)
{
    if (!inlet->synced.event)
        watch_fd(&inlet->synced, inlet->loop, source_sync_fd(inlet->source), EV_READ, on_synced, inlet);
    VEC_PUSH(&inlet->promises, (Promise){0, done, context});
    hasten(inlet);
}

Inlet *inlet_open(Source *source)
{
    Inlet *inlet = NEW(Inlet);
    *inlet = (Inlet){source, loop_new()};
    watch_timer(&inlet->hold, inlet->loop, submit, inlet);
    return inlet;
}

void inlet_run(Inlet *inlet) { loop_run_until(inlet->loop, source_stop_fd(inlet->source)); }

void inlet_close(Inlet **address)
{
    Inlet *inlet = *address;
    inlet_settle(inlet);
    watch_free(&inlet->hold);
    watch_free(&inlet->synced);
    loop_free(inlet->loop);
    free(inlet->promises.items);
    free(inlet);
}
