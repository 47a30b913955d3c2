// loop.h: libevent's loop, by which one thread serves many sockets. Only that thread may touch it or its events.
#pragma once

#include "base/common.h"

#include <event2/event.h>

typedef struct event_base Loop;

Loop *loop_new(void);
void loop_free(Loop *loop);

// Runs until the descriptor, such as a cancel_fd(), is readable.
void loop_run_until(Loop *loop, int fd);
static inline void loop_step(Loop *loop) { event_base_loop(loop, EVLOOP_ONCE); }

// A call that the loop makes when a time has come or a descriptor is ready.
typedef void LoopCall(void *context);
typedef struct {
    struct event *event;
    LoopCall *call;
    void *context;
} Watch;

// These fill in a Watch, which must then stay where it is. A timer waits for watch_after() or watch_soon(); a
// descriptor's watch is on from the start, and fires for as long as the descriptor is ready.
void watch_timer(Watch *watch, Loop *loop, LoopCall *call, void *context);
void watch_fd(Watch *watch, Loop *loop, int fd, short events, LoopCall *call, void *context);
void watch_free(Watch *watch); // a zeroed one is fine

static inline void watch_on(Watch *watch) { event_add(watch->event, NULL); }
static inline void watch_off(Watch *watch) { event_del(watch->event); }
static inline void watch_soon(Watch *watch) { event_active(watch->event, EV_TIMEOUT, 0); } // before the next wait
static inline void watch_after(Watch *watch, int64_t ms)
{
    event_add(watch->event, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}
