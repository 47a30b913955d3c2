// stage.h: what the parts of a running pipeline share.
//
//     intake.c    a source's thread; batches wait here to be committed in order
//     crew.c      the workers' threads and their queue
//     work.c      one worker taking one batch through the graph
//     serial.c    the timers and flushes of transforms that keep state
//     watch.c     the stages' counts, as meters
//     courier.c   a sink's senders, which take parcels out of the spool
//     replay.c    a source whose input is the rejects
//     pipeline.c  starts, reloads and stops them all
#pragma once

#include "pipeline/bell.h"
#include "pipeline/graph.h"
#include "pipeline/meter.h"
#include "pipeline/names.h"
#include "pipeline/observer.h"
#include "pipeline/reject.h"
#include "pipeline/source.h"
#include "pipeline/stopwatch.h"

// Events. For a source or a transform, what came in or was made is sent, dropped or rejected; for a sink, `sent` is
// the rows that went into the spool.
typedef struct {
    uint64_t received, sent, dropped, rejected;
} Tally;

// Rows, in this run.
typedef struct {
    uint64_t delivered, rejected, possibly_doubled;
} Deliveries;

// A component as it runs. It outlasts a reload that keeps its id and type.
typedef struct {
    const Component *wired;   // in the current graph: says what it feeds
    const Component *running; // whose `self` is in use: in an earlier graph, if a reload left it unchanged
    Source *source;
    Sink *sink;
    Deliveries deliveries; // of its sinks that have stopped
    Timing timing;
    Probe *probe;
    bool is_rehearsed;
    _Atomic int64_t unbound_until_ms; // a source counts as waiting for its address until then

    pthread_mutex_t tally_lock;
    Tally tally;

    pthread_mutex_t serial_lock; // held by whoever runs a serial transform
    int64_t tick_due_ms;
} Stage;

// By Component.index.
typedef VEC(Stage *) Stages;

typedef struct Crew Crew;

// What every thread may use.
typedef struct {
    Spool *spool;
    Crew *crew;
    Bell bell;
    size_t batch_budget_bytes;
    _Atomic size_t batch_bytes;
    int64_t started_ms;
    bool is_rehearsal; // nothing is saved, and the spool is a snapshot or NULL
    bool has_started;  // from now on, a component that cannot listen tries again; for the thread that owns the stages
} Commons;

// A batch on its way through the pipeline.
typedef struct Job {
    Batch batch;
    Source *source;
    const SourceType *type;
    const void *self;
    Stage *stage; // NULL for a batch of replayed rejects
    Commit commit;
    size_t charged_bytes;
    int64_t submitted_ns; // by the stopwatch
    bool done;
    struct Job *next_queued, *next_of_source;
} Job;

static inline Job *job_of(Batch *batch) { return (Job *)batch; }

// work.c
Work *work_new(const Stages *stages);
void work_run(Work *work, Job *job); // fills in job->commit
void work_report(Work *work);        // adds its counts to the stages' tallies

// Calls a serial transform's tick() or flush(), and takes what it emits through the graph, into job->commit.
void work_prompt(Work *work, Job *job, const Stage *stage, void (*hook)(void *self, Work *work));

// Sends a reject's event in where it failed. False if the graph has no such place.
bool work_replay(Work *work, const Reject *reject);
// Keeps rejects as they are, for those of a block that are not replayed.
void work_keep_reject(Work *work, Str record);

// crew.c
Crew *crew_new(const Stages *stages, size_t max_workers);
void crew_free(Crew *crew);
size_t crew_size(const Crew *crew);
void crew_submit(Crew *crew, Job *job);
// Between these no worker is at work, and none remembers anything about the stages, which may therefore change.
void crew_pause(Crew *crew);
void crew_resume(Crew *crew);

// reload.c
enum { REOPEN_MS = 1000 };
void report_reopening(LogGate *gate, const char *id, const Error *err);

// intake.c
Source *source_start(Commons *commons, Stage *stage, const char *id, const SourceType *type, void *self);
bool source_has_ended(const Source *source); // and all that it submitted is in the spool
void source_ask_to_stop(Source *source, bool will_resume);
void source_free(Source *source);                   // waits for it to end
void source_commit(Job *job, const Stages *stages); // called by the worker that has run the job
// Writes what a job that has its turn has made so far. Its sender is answered only after the rest.
void source_commit_part(Job *job, const Stages *stages);

// Whether all of its source's earlier batches are in the spool.
bool job_has_turn(Job *job, bool wait);

// serial.c, for the thread that owns the stages.
int64_t stages_tick(Commons *commons, const Stages *stages); // those that are due; returns when the next one is
void stages_flush(Commons *commons, const Stages *stages);

// watch.c. While a stage is watched, its `wired`, `sink` and `deliveries` must not change.
void stage_watch(Stage *stage);
void stage_unwatch(Stage *stage);
Probe *commons_watch(Commons *commons);

// courier.c
Sink *sink_new(Commons *commons, const Component *component, size_t budget_bytes, Error *err); // ready to encode
int64_t sink_open(Sink *sink);               // tries, if that is due, and says when to call again
void sink_start(Sink *sink);                 // starts delivering, which only one Sink may do for each name
void sink_adopt(Sink *sink, SinkName owner); // delivers that sink's blocks too
bool sink_serves(Sink *sink, SinkName owner);
void sinks_poke(const Stages *stages); // there are new blocks
bool sink_is_shedding(Sink *sink);     // the config asked to drop new events at this backlog

// SINK_HURRY sends what waits without lingering; SINK_LAST_TRY also gives up on a destination at its next failure.
typedef enum { SINK_STEADY, SINK_HURRY, SINK_LAST_TRY } SinkMode;
void sink_set_mode(Sink *sink, SinkMode mode);
bool sink_is_idle(Sink *sink);        // hurrying, with nothing left to try
int64_t sink_progress_ms(Sink *sink); // when it last changed mode or finished a parcel

typedef struct {
    Deliveries deliveries;
    uint64_t waiting_rows, waiting_bytes;
    size_t troubled;      // destinations in an outage
    int64_t oldest;       // Unix seconds, if any rows wait
    const Timing *timing; // of its senders
    bool is_unbound;      // it is waiting for its address
} SinkStatus;
SinkStatus sink_status(Sink *sink);

// Cuts short what is still under way after the grace; that stays in the spool. Adds its counts to `total`.
void sink_free(Sink *sink, int64_t grace_ms, Deliveries *total);

static inline SinkName sink_name(const Component *sink)
{
    return (SinkName){str_of(sink->type->name), str_of(sink->id)};
}
