// step.h: a pipeline of processors, as it runs.
//
// All that reads or changes an event is VRL: a processor is a few lines of it, and what VRL lacks, it brings as a
// function (build.h). What is left to run.c is the order of the steps, and what happens when one fails.
//
// Neighbouring steps are also compiled into one program, which costs what the same job costs in a remap. A program
// that fails leaves the event as it was, so then the steps run one by one, to find which failed and what comes next.
#pragma once

#include "pipeline/observer.h"
#include "pipeline/work.h"
#include "vrl/vrl.h"

typedef struct Step Step;

typedef struct {
    Step *items;
    size_t count;
} Steps;

typedef enum {
    FLOW_NEXT,
    FLOW_FAILED,
    FLOW_RETURN, // leaves a pipeline, a group or a turn of a loop
    FLOW_DROP,
    FLOW_FINAL,    // the event is delivered as it is
    FLOW_REROUTED, // likewise, to Passage.port
} Flow;

// An event for another output, which is sent only if the pipeline does not fail. The list of them only grows, so that
// cutting it undoes a step: a commit is an entry too, for its port or, with PORT_MAIN, for all.
typedef struct {
    Port port;
    enum { COPY_SETTLED, COPY_STAGED, COPY_COMMIT } state;
    Event event;
} Copy;

// One event on its way through a pipeline.
typedef struct {
    Arena *arena;
    Event event;
    Port port;
    VEC(Copy) copies;
    const char *last_group;
    const Value *own_ingest; // the event's own `_ingest`, while ours hides it
    size_t scopes;           // of ours

    const Program *has_failed; // on this event already, so it is not worth trying; or NULL
    const Step *culprit;       // after FLOW_FAILED
    const char *reason;

    Observer *observer; // or NULL
    size_t depth;
} Passage;

struct Step {
    const char *type, *tag, *pipeline;
    const char *name; // for people: its place, type and tag

    Program *condition; // these may be NULL
    Program *presence;  // whether `field` has a value
    const char *field;
    bool ignore_missing, ignore_failure;
    Steps on_failure, on_success;

    Program *program;
    bool is_written;                             // by the user, so its errors have a place of their own
    Flow (*act)(Passage *run, const Step *step); // instead of the program, for a step that steers
    const void *self;                            // for act()

    Program *fused; // this step and those after it, or NULL
    size_t fused_count;
};

typedef struct {
    Steps steps;
    Step self;            // has its condition and its handling of failures
    size_t weight, depth; // with those that it calls
} StepPipeline;

// vrl_run(), but a failure gives its memory back, as the steps of the program are tried again one by one.
VrlOutcome run_attempt(const Program *program, Arena *arena, Event *event, VrlRun *vrl);
void loop_rewind(Arena *arena, ArenaMark mark); // arena_rewind() for an arena in which a `foreach` may be under way

Flow run_pipeline(Passage *run, const StepPipeline *pipeline);
Flow run_nested(Passage *run, Steps steps); // where a `return` ends

// FLOW_NEXT, FLOW_DROP or FLOW_FAILED. `result` may be NULL.
Flow run_program(Passage *run, const Step *step, const Program *program, Value *result);
Flow run_handler(Passage *run, Steps handler, bool ignore_failure); // after FLOW_FAILED
Flow run_fail(Passage *run, const Step *step, const char *reason);

// In a handler or a loop, the field `_ingest` holds facts about it. Enter gives what leave needs, and set() adds
// some.
const Value *ingest_enter(Passage *run);
void ingest_set(Passage *run, const Field *facts, size_t count);
const Value *ingest_get(const Passage *run, const char *name);
void ingest_leave(Passage *run, const Value *outer);

bool run_sends(const Passage *run, const Copy *copy); // not if a later staged one has taken its place
bool run_has_staged(const Passage *run, Port port);
Event run_snapshot(const Passage *run); // the event as it is now, without those facts
