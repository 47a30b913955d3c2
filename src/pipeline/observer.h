// observer.h: runs one component outside any pipeline, and looks on. Nothing is sent, stored or counted.
#pragma once

#include "pipeline/work.h"

typedef enum { STEP_RAN, STEP_SKIPPED, STEP_FAILED } StepOutcome;

// One of the steps that a transform takes with an event.
typedef struct {
    const char *name;
    size_t depth; // of steps within steps; these are noted before the step that holds them
    StepOutcome outcome;
    const char *remark;  // why it was skipped or failed, or what it did beside changing the event; or NULL
    Value before, after; // the event's body
} StepNote;

// What they are given lasts only for the call.
typedef struct Observer {
    void (*note)(struct Observer *observer, const StepNote *note);
    void (*emit)(struct Observer *observer, Port port, const Event *event);
    void (*drop)(struct Observer *observer, const char *reject_reason); // NULL if the config asked for it
} Observer;

// What a component does with this Work goes to the observer, and no further. Free it with work_free().
Work *work_new_observed(Observer *observer);
void work_free(Work *work);

Observer *work_observer(const Work *work); // NULL in a running pipeline
