#include "pipeline/stage.h"

#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { ROOM_POLL_MS = 20, MAX_WAIT_FDS = 64 };

struct Source {
    Commons *commons;
    Stage *stage;
    const char *id;
    const SourceType *type;
    void *self;
    pthread_t thread;
    Cancel *stop;
    _Atomic bool will_resume, has_ended;
    bool is_reloaded;
    Buf subject; // what follows the keys of its positions: a line break, and then what it reads

    pthread_mutex_t lock;
    pthread_cond_t committed;
    Job *oldest, *newest; // submitted and not yet in the spool
    Job *spare;
    size_t in_flight;
    bool is_committing, lost_data;

    // The thread that waits for the disk on behalf of an event loop. It starts when first needed.
    struct {
        bool is_started, must_end;
        pthread_t thread;
        int fd;
        uint64_t submitted, wanted, synced; // batches
    } syncer;
};

const Cancel *source_cancel(const Source *source) { return source->stop; }
const char *source_id(const Source *source) { return source->id; }
bool source_will_resume(const Source *source) { return source->will_resume; }
bool source_has_ended(const Source *source) { return source->has_ended; }

int source_stop_fd(const Source *source) { return cancel_fd(source->stop); }
bool source_has_room(Source *source) { return source->commons->is_rehearsal || spool_has_room(source->commons->spool); }

bool source_wait(Source *source, struct pollfd *fds, size_t count, int64_t timeout_ms)
{
    assert(count < MAX_WAIT_FDS);
    struct pollfd all[MAX_WAIT_FDS];
    mem_copy(all, fds, count * sizeof *fds);
    all[count] = (struct pollfd){cancel_fd(source->stop), POLLIN};
    if (count > 0 || timeout_ms != 0)
        TEMP_FAILURE_RETRY(poll(all, count + 1, (int)MIN(timeout_ms, INT_MAX)));
    mem_copy(fds, all, count * sizeof *fds);
    return !cancel_fired(source->stop);
}

// One batch is always allowed, so that no source starves and any frame within its limit can pass.
static bool is_over_budget(const Source *source)
{
    const Commons *commons = source->commons;
    return source->in_flight > crew_size(commons->crew) ||
           (source->in_flight > 0 && commons->batch_bytes >= commons->batch_budget_bytes);
}

static Job *take_job(Source *source)
{
    LOCK(&source->lock);
    while (is_over_budget(source))
        cond_wait_until(&source->committed, &source->lock, NO_DEADLINE);
    Job *job = source->spare;
    if (!job)
        return NEW(Job);
    source->spare = job->next_of_source;
    return job;
}

Batch *source_acquire(Source *source)
{
    Job *job = take_job(source);
    // A source that is stopping must be able to hand over what it holds, and a replay makes room rather than takes it.
    while (source->stage && !source_has_room(source) && source_wait(source, NULL, 0, ROOM_POLL_MS))
        continue;
    job->source = source;
    job->type = source->type;
    job->self = source->self;
    job->stage = source->stage;
    job->batch.received = timestamp_now();
    return &job->batch;
}

void source_set_subject(Source *source, const char *subject)
{
    source->subject.len = 0;
    buf_format(&source->subject, "\n%s %s", source->type->component.name, subject);
}

void batch_set_position(Batch *batch, Str key, Str value)
{
    Job *job = job_of(batch);
    Buf name = {.arena = &batch->arena};
    name_position_notes(&name, str_of(job->source->id));
    buf_add(&name, key);
    if (job->source->subject.len > 0)
        commit_set_note(&job->commit, buf_str(&name), STR(""));
    buf_add(&name, buf_str(&job->source->subject));
    commit_set_note(&job->commit, buf_str(&name), value);
}

void source_positions(Source *source, void (*visit)(void *context, Str key, Str value), void *context)
{
    AUTO(arena_free) Arena arena = {0};
    Str prefix = name_position_notes(&(Buf){.arena = &arena}, str_of(source->id));
    Notes notes = source->commons->spool ? spool_notes(source->commons->spool, prefix, &arena) : (Notes){0};
    VEC_EACH (note, &notes) {
        Str key = str_skip(note->key, prefix.len), subject = buf_str(&source->subject);
        if (subject.len > 0 && str_ends_with(key, subject))
            visit(context, str_take(key, key.len - subject.len), note->value);
        else if (!str_find(key, STR("\n")))
            visit(context, key, note->value);
    }
}

// Needs the lock.
static void recycle(Source *source, Job *job)
{
    Batch *batch = &job->batch;
    buf_clear(&batch->bytes, 3 * BATCH_BYTES);
    arena_reset(&batch->arena);
    *batch = (Batch){.bytes = batch->bytes, .arena = batch->arena};
    commit_clear(&job->commit);
    job->done = false;
    job->next_of_source = source->spare;
    source->spare = job;
}

void source_submit(Source *source, Batch *batch)
{
    Job *job = job_of(batch);
    job->submitted_ns = stopwatch_now_ns();
    if (source->stage)
        timing_add_lap(&source->stage->timing);
    LOCK(&source->lock);
    if (batch->bytes.len == 0 && batch->events.count == 0 && !batch->context && !batch->replaces &&
        job->commit.bytes.len == 0) {
        recycle(source, job);
        return;
    }
    // What it turns into is unknown as yet, and seldom larger.
    job->charged_bytes = 2 * (batch->bytes.len + batch->borrowed_bytes + arena_used(&batch->arena));
    source->commons->batch_bytes += job->charged_bytes;
    job->next_of_source = NULL;
    *(source->oldest ? &source->newest->next_of_source : &source->oldest) = job;
    source->newest = job;
    source->in_flight++;
    source->syncer.submitted++;
    crew_submit(source->commons->crew, job);
}

static bool save(const Job *job, const Stages *stages)
{
    const Source *source = job->source;
    bool saved = !source->commons->is_rehearsal &&
                 spool_append(source->commons->spool, &job->commit, source->stage ? ROOM_PLAIN : ROOM_RESERVE);
    sinks_poke(stages); // now, as the next write may wait for the room that delivering this one makes
    return saved;
}

void source_commit_part(Job *job, const Stages *stages)
{
    bool saved = save(job, stages);
    commit_clear(&job->commit);
    LOCK(&job->source->lock);
    job->source->lost_data |= !saved;
}

// Whoever finishes the oldest batch writes it, and any after it that were finished first.
void source_commit(Job *job, const Stages *stages)
{
    Source *source = job->source;
    LOCK(&source->lock);
    job->done = true;
    if (source->is_committing)
        return;
    source->is_committing = true;
    while ((job = source->oldest) && job->done) {
        pthread_mutex_unlock(&source->lock);
        bool saved = save(job, stages);
        if (source->stage)
            timing_add_wait(&source->stage->timing, job->submitted_ns);
        pthread_mutex_lock(&source->lock);
        source->lost_data |= !saved;
        source->oldest = job->next_of_source;
        source->in_flight--;
        source->commons->batch_bytes -= job->charged_bytes;
        recycle(source, job);
        pthread_cond_broadcast(&source->committed);
    }
    source->is_committing = false;
}

bool job_has_turn(Job *job, bool wait)
{
    Source *source = job->source;
    LOCK(&source->lock);
    while (wait && source->oldest != job)
        cond_wait_until(&source->committed, &source->lock, NO_DEADLINE);
    return source->oldest == job;
}

static bool wait_for_commits(Source *source)
{
    LOCK(&source->lock);
    while (source->in_flight > 0)
        cond_wait_until(&source->committed, &source->lock, NO_DEADLINE);
    return !source->lost_data;
}

bool source_sync(Source *source)
{
    bool saved = wait_for_commits(source);
    if (!source->commons->is_rehearsal)
        spool_sync(source->commons->spool);
    return saved;
}

static void *syncer_run(void *argument)
{
    Source *source = argument;
    LOCK(&source->lock);
    while (!source->syncer.must_end) {
        uint64_t committed = source->syncer.submitted - source->in_flight;
        if (source->lost_data || MIN(committed, source->syncer.wanted) <= source->syncer.synced) {
            cond_wait_until(&source->committed, &source->lock, NO_DEADLINE);
            continue;
        }
        pthread_mutex_unlock(&source->lock);
        spool_sync(source->commons->spool);
        pthread_mutex_lock(&source->lock);
        source->syncer.synced = committed;
        eventfd_write(source->syncer.fd, 1);
    }
    return NULL;
}

int source_sync_fd(Source *source)
{
    if (!source->syncer.is_started) {
        source->syncer.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        source->syncer.thread = thread_start("sync", syncer_run, source);
        source->syncer.is_started = true;
    }
    return source->syncer.fd;
}

uint64_t source_request_sync(Source *source)
{
    int fd = source_sync_fd(source);
    LOCK(&source->lock);
    source->syncer.wanted = source->syncer.submitted;
    if (source->syncer.synced == source->syncer.wanted)
        eventfd_write(fd, 1);
    else if (source->in_flight == 0)
        pthread_cond_broadcast(&source->committed);
    return source->commons->is_rehearsal ? UINT64_MAX : source->syncer.wanted;
}

uint64_t source_synced(Source *source)
{
    eventfd_read(source->syncer.fd, &(eventfd_t){0});
    LOCK(&source->lock);
    return source->syncer.synced;
}

static void syncer_end(Source *source)
{
    if (!source->syncer.is_started)
        return;
    pthread_mutex_lock(&source->lock);
    source->syncer.must_end = true;
    pthread_cond_broadcast(&source->committed);
    pthread_mutex_unlock(&source->lock);
    pthread_join(source->syncer.thread, NULL);
    close(source->syncer.fd);
}

// A port that is taken is no reason to stop what was running well before a reload.
static bool run_patiently(Source *source, Error *err)
{
    LogGate gate = {0};
    while (!source->type->run(source->self, source, err)) {
        if (!source->is_reloaded || err->kind != ERR_RETRY || source->syncer.submitted > 0)
            return false;
        report_reopening(&gate, source->id, err);
        source->stage->unbound_until_ms = NO_DEADLINE;
        bool goes_on = source_wait(source, NULL, 0, REOPEN_MS);
        source->stage->unbound_until_ms = monotonic_ms() + REOPEN_MS; // a try that lasts this long has worked
        if (!goes_on)
            break;
    }
    return true;
}

static void *source_run(void *argument)
{
    Source *source = argument;
    Error err;
    bool ok = run_patiently(source, &err);
    syncer_end(source);
    if (!wait_for_commits(source) && ok && !source->commons->is_rehearsal)
        ok = fail(&err, ERR_FATAL, "its last input could not be written to the spool, and was not acknowledged");
    if (!ok) {
        error_wrap(&err, "%s", source->id);
        bell_fail(&source->commons->bell, &err);
    }
    source->has_ended = true;
    bell_ring(&source->commons->bell, BELL_PROGRESS);
    return NULL;
}

Source *source_start(Commons *commons, Stage *stage, const char *id, const SourceType *type, void *self)
{
    Source *source = NEW(Source);
    *source = (Source){commons,
                       stage,
                       id,
                       type,
                       self,
                       .stop = cancel_new(),
                       .is_reloaded = stage && commons->has_started,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .committed = PTHREAD_COND_INITIALIZER,
                       .lost_data = commons->is_rehearsal};
    source->thread = thread_start(id, source_run, source);
    return source;
}

void source_ask_to_stop(Source *source, bool will_resume)
{
    source->will_resume = will_resume;
    cancel_fire(source->stop);
}

void source_free(Source *source)
{
    pthread_join(source->thread, NULL);
    for (Job *job = source->spare, *next; job; job = next) {
        next = job->next_of_source;
        buf_free(&job->batch.bytes);
        arena_free(&job->batch.arena);
        commit_free(&job->commit);
        free(job);
    }
    cancel_free(source->stop);
    buf_free(&source->subject);
    free(source);
}
