// bell.h: how the other threads, and signals, tell the main thread that there is something for it to look at.
#pragma once

#include "base/error.h"
#include "base/thread.h"

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t rung;
    unsigned reasons; // bits, which mean what the listener says
    bool has_failure;
    Error failure; // the first
} Bell;

#define BELL_INIT                                           \
    {                                                       \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
    }

enum { BELL_PROGRESS = 1, BELL_FAILURE = 2, BELL_FIRST_FREE = 4 };

void bell_ring(Bell *bell, unsigned reasons);
void bell_fail(Bell *bell, const Error *err);

// Returns the reasons since the last call, or zero at the deadline.
unsigned bell_wait(Bell *bell, int64_t deadline_ms);
