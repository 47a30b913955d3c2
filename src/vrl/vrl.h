// vrl.h: compiling and running programs in VRL, the Vector Remap Language.
// A compiled program never changes, so any number of threads may run it at once.
#pragma once

#include "base/map.h"
#include "event/event.h"
#include "vrl/metric.h"
#include "vrl/type.h"

typedef struct Program Program;

// Some of a program's text, and where in which file it starts. Zero stands for the first line or column.
typedef struct {
    const char *file;
    Str text;
    uint32_t line, column;
} VrlSource;

typedef struct {
    const Zone *zone;      // the host's if NULL
    struct Tables *tables; // for the enrichment functions
    const Map *functions;  // more of them, by name, for a program that millrace has written
    TagValues tag_values;
    const Type *event_type; // if more is known than that `.` is an object
    bool is_condition;      // it must give a boolean, and may not change the event
    bool ignores_result;
    bool is_inferring; // for infer.h: types follow closures and `return`, and needless error handling passes
    bool holds_secret; // in its text, so errors at run time quote neither that nor any value
    // For a REPL: variables that are already set. They must outlive the program. A run then gives their new values.
    const Object *variables;
} VrlOptions;

enum { VRL_MAX_SOURCE_BYTES = 4 * MIB, VRL_MAX_NESTING = 1000 };

typedef struct {
    Buf text; // whole lines, for stderr; the caller frees it
    size_t errors, warnings;
    bool ended_early; // the only fault is that the text stops short, so more of it might compile

    // If set, it gets each message with its place, instead of `text`.
    void (*divert)(void *context, bool is_warning, VrlSource message);
    void *context;
} VrlMessages;

// The sources are joined, in order. NULL if there is an error.
Program *vrl_compile(const VrlSource *sources, size_t count, const VrlOptions *options, VrlMessages *messages);
void vrl_free(Program *program); // accepts NULL

Type vrl_event_type(const Program *program); // of `.` when the program ends

typedef enum { VRL_DONE, VRL_ABORTED, VRL_FAILED } VrlOutcome;

// Needs no initialising.
typedef struct {
    Value result;      // if it is done
    Object *variables; // likewise, and only with VrlOptions.variables

    // If it failed or was aborted. None of this borrows from the arena, so the caller may rewind that.
    Error reason;
    bool is_own_reason; // the program chose the words, with abort or an assertion
    const struct Expr *culprit;
    Quoted shown; // the value that the culprit was given; or empty
} VrlRun;

// Changes the event only if the outcome is VRL_DONE.
VrlOutcome vrl_run(const Program *program, Arena *arena, Event *event, VrlRun *run);

// The same, and after each statement at the program's top level it tells what that did to the event's body.
typedef struct {
    void (*visit)(void *context, const char *statement, Value before, Value after);
    void *context;
} VrlTracer;
VrlOutcome vrl_trace(const Program *program, Arena *arena, Event *event, VrlRun *run, const VrlTracer *tracer);

// Why a run stopped, in one line: `app.vrl:3:11: to_int!(.status): "high" is not an integer`.
const char *vrl_explain(const Program *program, const VrlRun *run, Arena *arena);
