#include "base/thread.h"

#include "base/log.h"

#include <signal.h>

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    // Recursion over values and programs has fixed limits of depth, which assume this stack whatever ulimit says.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int problem = pthread_create(&thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (problem) {
        log_error(NULL, "cannot start the thread %s: %s", name, strerror(problem));
        abort();
    }
    char cut[16] = {0};
    memcpy(cut, name, strnlen(name, sizeof cut - 1));
    pthread_setname_np(thread, cut);
    return thread;
}

typedef struct Owned {
    void *thing;
    void (*release)(void *);
    struct Owned *next;
} Owned;

static pthread_key_t owned_key;

static void release_owned(void *first)
{
    for (Owned *owned = first, *next; owned; owned = next) {
        next = owned->next;
        owned->release(owned->thing);
        free(owned);
    }
}

static void create_owned_key(void) { pthread_key_create(&owned_key, release_owned); }

void *thread_own(void *thing, void (*release)(void *))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_owned_key);
    Owned *owned = NEW(Owned);
    *owned = (Owned){thing, release, pthread_getspecific(owned_key)};
    pthread_setspecific(owned_key, owned);
    return thing;
}

bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ms)
{
    if (deadline_ms == NO_DEADLINE)
        return pthread_cond_wait(cond, mutex) == 0;
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline) == 0;
}
