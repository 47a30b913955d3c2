// thread.h: threads, and locks that are released at the end of a block.
#pragma once

#include "base/common.h"

#include <pthread.h>

// The name shows in top and perf. The thread has every signal blocked: they are the main thread's business.
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);

// Has release(thing) called when this thread ends, for what it keeps in a _Thread_local pointer. Returns `thing`.
void *thread_own(void *thing, void (*release)(void *));

static inline void mutex_release(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }

// Holds the mutex to the end of the enclosing block.
#define LOCK(mutex) \
    __attribute__((unused)) AUTO(mutex_release) pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), (mutex))

// Waits for a signal or for monotonic_ms() to reach the deadline, and returns false in the second case.
#define NO_DEADLINE INT64_MAX
bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ms);
