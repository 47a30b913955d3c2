#include "pipeline/bell.h"

void bell_ring(Bell *bell, unsigned reasons)
{
    LOCK(&bell->lock);
    bell->reasons |= reasons;
    pthread_cond_signal(&bell->rung);
}

void bell_fail(Bell *bell, const Error *err)
{
    LOCK(&bell->lock);
    if (!bell->has_failure)
        bell->failure = *err;
    bell->has_failure = true;
    bell->reasons |= BELL_FAILURE;
    pthread_cond_signal(&bell->rung);
}

unsigned bell_wait(Bell *bell, int64_t deadline_ms)
{
    LOCK(&bell->lock);
    while (!bell->reasons && cond_wait_until(&bell->rung, &bell->lock, deadline_ms))
        continue;
    unsigned reasons = bell->reasons;
    bell->reasons = 0;
    return reasons;
}
