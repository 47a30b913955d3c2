#include "net/loop.h"

#include "base/log.h"

#include <unistd.h>

Loop *loop_new(void)
{
    struct event_config *config = event_config_new();
    // A callback may block, for room in the spool, so the time at which the loop woke is no base for a timer.
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_NO_CACHE_TIME | EVENT_BASE_FLAG_IGNORE_ENV);
    Loop *loop = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop) {
        log_error(NULL, "making an event loop: %m");
        _exit(1);
    }
    return loop;
}

void loop_free(Loop *loop) { event_base_free(loop); }

static void end_run(void *loop) { event_base_loopbreak(loop); }

void loop_run_until(Loop *loop, int fd)
{
    AUTO(watch_free) Watch end;
    watch_fd(&end, loop, fd, EV_READ, end_run, loop);
    event_base_dispatch(loop);
}

static void fire(int fd, short events, void *argument)
{
    (void)fd, (void)events;
    Watch *watch = argument;
    watch->call(watch->context);
}

void watch_timer(Watch *watch, Loop *loop, LoopCall *call, void *context)
{
    *watch = (Watch){event_new(loop, -1, 0, fire, watch), call, context};
}

void watch_fd(Watch *watch, Loop *loop, int fd, short events, LoopCall *call, void *context)
{
    *watch = (Watch){event_new(loop, fd, (short)(events | EV_PERSIST), fire, watch), call, context};
    watch_on(watch);
}

void watch_free(Watch *watch)
{
    if (watch->event)
        event_free(watch->event);
    watch->event = NULL;
}
