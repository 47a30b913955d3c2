#include "net/cancel.h"

#include "base/thread.h"
#include "base/timestamp.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct Cancel {
    int fd;
    atomic_bool fired;
};

// Without a descriptor to spare, waits still end: they look at the flag this often.
enum { UNWATCHED_WAIT_MS = 100 };

Cancel *cancel_new(void)
{
    Cancel *cancel = NEW(Cancel);
    cancel->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return cancel;
}

void cancel_free(Cancel *cancel)
{
    if (cancel)
        close(cancel->fd);
    free(cancel);
}

void cancel_fire(Cancel *cancel)
{
    cancel->fired = true;
    eventfd_write(cancel->fd, 1);
}

bool cancel_fired(const Cancel *cancel) { return cancel && cancel->fired; }
int cancel_fd(const Cancel *cancel) { return cancel ? cancel->fd : -1; }

Patience patience_of(int64_t timeout_ms, const Cancel *cancel)
{
    return (Patience){timeout_ms > 0 ? monotonic_ms() + timeout_ms : NO_DEADLINE, cancel};
}

bool patience_check(Patience patience, Error *err)
{
    if (cancel_fired(patience.cancel))
        return fail(err, ERR_RETRY, "interrupted");
    return monotonic_ms() < patience.deadline_ms || fail(err, ERR_RETRY, "timed out");
}

int patience_left_ms(Patience patience)
{
    int64_t most = patience.cancel && patience.cancel->fd < 0 ? UNWATCHED_WAIT_MS : INT_MAX;
    int64_t left = patience.deadline_ms - monotonic_ms();
    return (int)MAX(0, MIN(left, most));
}

bool patience_wait(Patience patience, int fd, short events, Error *err)
{
    struct pollfd fds[] = {{fd, events}, {cancel_fd(patience.cancel), POLLIN}};
    while (!fds[0].revents) {
        if (!patience_check(patience, err))
            return false;
        if (poll(fds, COUNT(fds), patience_left_ms(patience)) < 0 && errno != EINTR)
            return fail(err, ERR_RETRY, "poll: %m");
    }
    return true;
}

bool patience_pause(Patience patience, int pause_ms, Error *err)
{
    int left_ms = patience_left_ms(patience);
    poll(&(struct pollfd){cancel_fd(patience.cancel), POLLIN}, 1, MIN(pause_ms, left_ms));
    return patience_check(patience, err);
}
