// A library to preload. At exit it prints, for each mutex, the CPU time spent holding it and where it was held longest.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { SLOTS = 4096 };

// Each is written only by the holder of its mutex.
static struct Held {
    _Atomic(pthread_mutex_t *) mutex;
    int64_t total_ns, longest_ns;
    void *caller, *longest_caller;
} slots[SLOTS];

static _Thread_local int64_t since_ns[SLOTS];

static int64_t thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static size_t slot_of(pthread_mutex_t *mutex)
{
    for (size_t slot = (uintptr_t)mutex / 8 % SLOTS;; slot = (slot + 1) % SLOTS) {
        pthread_mutex_t *found = NULL;
        if (atomic_compare_exchange_strong(&slots[slot].mutex, &found, mutex) || found == mutex)
            return slot;
    }
}

static int (*real_lock)(pthread_mutex_t *), (*real_unlock)(pthread_mutex_t *);

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (!real_lock) {
        real_unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
        real_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    }
    int result = real_lock(mutex);
    size_t slot = slot_of(mutex);
    slots[slot].caller = __builtin_return_address(0);
    since_ns[slot] = thread_ns();
    return result;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    size_t slot = slot_of(mutex);
    struct Held *held = &slots[slot];
    int64_t ns = since_ns[slot] ? thread_ns() - since_ns[slot] : 0;
    held->total_ns += ns;
    if (ns > held->longest_ns) {
        held->longest_ns = ns;
        held->longest_caller = held->caller;
    }
    return real_unlock(mutex);
}

__attribute__((destructor)) static void print_times(void)
{
    Dl_info in;
    for (const struct Held *held = slots; held < slots + SLOTS; held++)
        if (held->total_ns > 0 && dladdr(held->longest_caller, &in))
            fprintf(stderr, "held %lld %#tx %s\n", (long long)held->total_ns,
                    (char *)held->longest_caller - (char *)in.dli_fbase - 1, in.dli_fname);
}
