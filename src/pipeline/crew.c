#include "pipeline/stage.h"

typedef struct {
    Crew *crew;
    pthread_t thread;
    Work *work; // made when first needed
} Worker;

struct Crew {
    const Stages *stages;
    size_t max_workers;

    pthread_mutex_t lock;
    pthread_cond_t has_work, is_quiet;
    Job *first, *last;
    size_t queued, busy;
    VEC(Worker *) workers; // started as the load calls for them
    bool paused, closing;
};

Crew *crew_new(const Stages *stages, size_t max_workers)
{
    Crew *crew = NEW(Crew);
    *crew = (Crew){stages, max_workers, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return crew;
}

size_t crew_size(const Crew *crew) { return crew->max_workers; }

// NULL when the crew is closing.
static Job *next_job(Worker *worker, bool has_finished_one)
{
    Crew *crew = worker->crew;
    LOCK(&crew->lock);
    if (has_finished_one && --crew->busy == 0 && crew->paused)
        pthread_cond_signal(&crew->is_quiet);
    while (!crew->closing && (crew->paused || !crew->first))
        cond_wait_until(&crew->has_work, &crew->lock, NO_DEADLINE);
    if (crew->closing)
        return NULL;
    Job *job = crew->first;
    crew->first = job->next_queued;
    crew->queued--;
    crew->busy++;
    if (!worker->work)
        worker->work = work_new(crew->stages);
    return job;
}

static void *worker_run(void *argument)
{
    Worker *worker = argument;
    for (Job *job = next_job(worker, false); job; job = next_job(worker, true)) {
        work_run(worker->work, job);
        work_report(worker->work);
        source_commit(job, worker->crew->stages);
    }
    return NULL;
}

void crew_submit(Crew *crew, Job *job)
{
    LOCK(&crew->lock);
    job->next_queued = NULL;
    *(crew->first ? &crew->last->next_queued : &crew->first) = job;
    crew->last = job;
    crew->queued++;
    if (crew->queued + crew->busy > crew->workers.count && crew->workers.count < crew->max_workers) {
        Worker *worker = NEW(Worker);
        worker->crew = crew;
        worker->thread = thread_start("worker", worker_run, worker);
        VEC_PUSH(&crew->workers, worker);
    }
    pthread_cond_signal(&crew->has_work);
}

void crew_pause(Crew *crew)
{
    LOCK(&crew->lock);
    crew->paused = true;
    while (crew->busy > 0)
        cond_wait_until(&crew->is_quiet, &crew->lock, NO_DEADLINE);
    VEC_EACH (worker, &crew->workers) {
        if ((*worker)->work)
            work_free((*worker)->work);
        (*worker)->work = NULL;
    }
}

static void release_workers(Crew *crew, bool closing)
{
    LOCK(&crew->lock);
    crew->paused = false;
    crew->closing = closing;
    pthread_cond_broadcast(&crew->has_work);
}

void crew_resume(Crew *crew) { release_workers(crew, false); }

void crew_free(Crew *crew)
{
    crew_pause(crew);
    assert(crew->queued == 0);
    release_workers(crew, true);
    VEC_EACH (worker, &crew->workers) {
        pthread_join((*worker)->thread, NULL);
        free(*worker);
    }
    free(crew->workers.items);
    free(crew);
}
