#include "vrl/deadline.h"

#include "base/log.h"
#include "base/thread.h"
#include "base/timestamp.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

_Thread_local Deadline thread_deadline;

static void on_tick(int number)
{
    (void)number;
    if (!deadline_has_passed())
        thread_deadline.ticks++;
    if (thread_deadline.escape && deadline_has_passed())
        siglongjmp(*thread_deadline.escape, 1);
}

static void delete_timer(void *timer) { timer_delete(*(timer_t *)timer); }

void deadline_start_timer(void)
{
    static _Thread_local timer_t timer;
    thread_deadline.has_timer = true;

    // With SA_NODEFER, a jump out of the handler has no signal mask to restore.
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_NODEFER}, NULL);
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &tick, NULL);

    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, ._sigev_un._tid = gettid()};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0) {
        log_warn(NULL, "the time that VRL takes for one event has no limit: creating a timer: %s", strerror(errno));
        return;
    }
    thread_own(&timer, delete_timer);
    struct timespec period = {.tv_nsec = NANOS_PER_SECOND / DEADLINE_TICKS_PER_SECOND};
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
}
