// stopwatch.h: where the CPU's time goes. Reading a thread's clock is a system call, so it runs only while someone
// looks.
#pragma once

#include "base/common.h"

#include <stdatomic.h>

void stopwatch_wind(void); // keeps it running for 15 seconds
bool stopwatch_is_running(void);

// These give zero while it stands still.
int64_t stopwatch_lap_ns(void); // this thread's CPU time since it last asked
int64_t stopwatch_now_ns(void); // for timing_add_wait()

typedef struct {
    _Atomic int64_t cpu_ns, waited_ns, waits;
} Timing;

void timing_add_lap(Timing *timing);
void timing_add_wait(Timing *timing, int64_t since_ns);
