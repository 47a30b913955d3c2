// ticker.h: the schedule of a source that polls. It fires at once, then keeps its phase, and skips what it has missed.
#pragma once

#include "pipeline/source.h"

typedef struct {
    int64_t interval_ms, due_ms;
} Ticker;

static inline Ticker ticker_start(int64_t interval_ms) { return (Ticker){interval_ms, monotonic_ms()}; }

// False if millrace is stopping.
static inline bool ticker_wait(Ticker *ticker, Source *source)
{
    int64_t now = monotonic_ms();
    do {
        if (!source_wait(source, NULL, 0, MAX(ticker->due_ms - now, 0)))
            return false;
    } while ((now = monotonic_ms()) < ticker->due_ms);
    if (ticker->interval_ms > 0)
        ticker->due_ms = now - (now - ticker->due_ms) % ticker->interval_ms + ticker->interval_ms;
    return true;
}
