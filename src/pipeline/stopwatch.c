#include "pipeline/stopwatch.h"

#include "base/timestamp.h"

#include <time.h>

enum { RUN_MS = 15000 };

static _Atomic int64_t stops_ms; // zero once it has stopped
static _Atomic unsigned run_number;

void stopwatch_wind(void)
{
    run_number += !stopwatch_is_running();
    stops_ms = monotonic_ms() + RUN_MS;
}

bool stopwatch_is_running(void)
{
    int64_t stop = atomic_load_explicit(&stops_ms, memory_order_relaxed);
    return stop && (monotonic_ms() < stop || !atomic_compare_exchange_strong(&stops_ms, &stop, 0));
}

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NANOS_PER_SECOND + now.tv_nsec;
}

int64_t stopwatch_lap_ns(void)
{
    static _Thread_local int64_t last_ns;
    static _Thread_local unsigned last_run;
    if (!stopwatch_is_running())
        return 0;
    int64_t now = read_ns(CLOCK_THREAD_CPUTIME_ID), lap = last_run == run_number ? now - last_ns : 0;
    last_ns = now;
    last_run = run_number;
    return lap;
}

int64_t stopwatch_now_ns(void) { return stopwatch_is_running() ? read_ns(CLOCK_MONOTONIC) : 0; }

void timing_add_lap(Timing *timing)
{
    if (stopwatch_is_running())
        timing->cpu_ns += stopwatch_lap_ns();
}

void timing_add_wait(Timing *timing, int64_t since_ns)
{
    if (since_ns) {
        timing->waited_ns += read_ns(CLOCK_MONOTONIC) - since_ns;
        timing->waits++;
    }
}
