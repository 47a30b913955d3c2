// deadline.h: a limit on the CPU time that one event, or one regex search outside a program, may take.
//
// Counting steps is not enough. PCRE2 counts them afresh for each place where a match might start, and not at all while
// it runs along the text; and one step of a program can walk a whole event. So each thread has a timer on its own CPU
// time, which a loaded machine does not hurry and an idle thread never hears.
#pragma once

#include "base/common.h"

#include <setjmp.h>
#include <signal.h>

enum { DEADLINE_SECONDS = 3, DEADLINE_TICKS_PER_SECOND = 4 };

typedef struct {
    volatile sig_atomic_t ticks; // since the outermost scope was entered
    sigjmp_buf *volatile escape; // if set, taken once time is up: only for code that holds no lock and no memory
    unsigned depth;
    bool has_timer;
} Deadline;

extern _Thread_local Deadline thread_deadline;

void deadline_start_timer(void);

static inline Deadline *deadline_enter(void)
{
    if (UNLIKELY(!thread_deadline.has_timer))
        deadline_start_timer();
    if (thread_deadline.depth++ == 0)
        thread_deadline.ticks = 0;
    return &thread_deadline;
}

static inline void deadline_leave(Deadline **deadline) { (*deadline)->depth--; }

// Time counts to the end of the enclosing block. Inside another such block, it counts on.
#define DEADLINE_SCOPE(name) __attribute__((unused)) AUTO(deadline_leave) Deadline *name = deadline_enter()

static inline bool deadline_has_passed(void)
{
    return thread_deadline.ticks > DEADLINE_SECONDS * DEADLINE_TICKS_PER_SECOND;
}
