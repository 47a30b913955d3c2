// cancel.h: lets one thread end another's wait on the network, so that a dead server cannot hold up a stop.
#pragma once

#include "base/error.h"

#include <poll.h>

typedef struct Cancel Cancel;

Cancel *cancel_new(void);
void cancel_free(Cancel *cancel);

// Ends every wait that was given this, now and from now on. Safe from any thread and from a signal handler.
void cancel_fire(Cancel *cancel);

// The rest take NULL, which is never fired.
bool cancel_fired(const Cancel *cancel);
int cancel_fd(const Cancel *cancel); // readable once fired; -1 for NULL

// How long to go on waiting: until monotonic_ms() reaches the deadline, or the cancel is fired.
typedef struct {
    int64_t deadline_ms;
    const Cancel *cancel;
} Patience;

Patience patience_of(int64_t timeout_ms, const Cancel *cancel); // a timeout of zero means none
bool patience_check(Patience patience, Error *err);             // ERR_RETRY once it has run out
int patience_left_ms(Patience patience);                        // for poll()

// Waits for poll() events on a descriptor, or for its hang-up.
bool patience_wait(Patience patience, int fd, short events, Error *err);

// Sleeps between two tries of something that has no descriptor to wait on.
bool patience_pause(Patience patience, int pause_ms, Error *err);
