#include "cli/signals.h"

#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

// Longer than any wait within a stop, so that it ends only one that hangs, as on a write to a pipe that nobody reads.
enum { OVERTIME_MS = 15000 };
// timeout(1) and other wrappers signal the process and then its group. That is one request.
enum { ECHO_MS = 250 };

static struct {
    sigset_t set;
    pthread_t thread;
    Pipeline *pipeline;
    int64_t stop_limit_ms;
    bool must_finish;
    _Atomic bool is_done;
} listener;

void signals_hold(void)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGQUIT, SIGHUP};
    sigemptyset(&listener.set);
    for (size_t i = 0; i < COUNT(handled); i++)
        sigaddset(&listener.set, handled[i]);
    pthread_sigmask(SIG_BLOCK, &listener.set, NULL);
}

static _Noreturn void quit(const char *why)
{
    log_warn(NULL, "quitting %s; what is in the spool is delivered after the next start", why);
    _exit(listener.must_finish ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void *listen_for_signals(__attribute__((unused)) void *argument)
{
    int64_t stopped_at = 0;
    for (int64_t quit_at = NO_DEADLINE;;) {
        struct timespec timeout = {MIN(MAX(quit_at - monotonic_ms(), 0) / 1000 + 1, 86400), 0};
        int number = sigtimedwait(&listener.set, NULL, &timeout);
        if (listener.is_done)
            return NULL;
        if (monotonic_ms() >= quit_at)
            quit("since the stop is taking too long");
        if (number == SIGHUP) {
            pipeline_interrupt(listener.pipeline, PIPELINE_RELOAD);
        } else if (number == SIGQUIT || (number > 0 && stopped_at && monotonic_ms() - stopped_at > ECHO_MS)) {
            quit("at once");
        } else if (number > 0 && !stopped_at) {
            if (listener.stop_limit_ms)
                quit_at = monotonic_ms() + listener.stop_limit_ms + OVERTIME_MS;
            log_info(NULL, "stopping");
            pipeline_interrupt(listener.pipeline, PIPELINE_STOP);
            stopped_at = monotonic_ms();
        }
    }
}

void signals_listen(Pipeline *pipeline, int64_t stop_limit_ms, bool must_finish)
{
    listener.is_done = false; // a command may run several jobs
    listener.must_finish = must_finish;
    listener.pipeline = pipeline;
    listener.stop_limit_ms = stop_limit_ms;
    listener.thread = thread_start("signals", listen_for_signals, NULL);
}

void signals_stop_listening(void)
{
    listener.is_done = true;
    pthread_kill(listener.thread, SIGHUP);
    pthread_join(listener.thread, NULL);
}
