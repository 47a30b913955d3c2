// program.h: VRL in a config. Its errors go in the report, with the config's own line numbers.
#pragma once

#include "base/log.h"
#include "pipeline/component.h"
#include "vrl/vrl.h"

VrlSource source_of_node(const ConfigNode *scalar);

// Fills in the options that come from the config as a whole. NULL after an error.
Program *setup_compile(Setup *setup, const VrlSource *sources, size_t count, VrlOptions options);

// One of log_schema's names. The path is empty if the name is, which means that the field is left out.
bool setup_schema_path(Setup *setup, const char *name, EventPath *path);

// A test of an event: VRL as text or as {type: vrl, source: ...}, or {type: is_log}, `is_metric` or `is_trace`.
typedef struct {
    Program *program;
    EventType types;
    const char *component;
} Condition;

// `option` names it in messages. Release it even after a failure.
bool condition_prepare(Condition *condition, Setup *setup, const char *option, const ConfigNode *node);
void condition_release(Condition *condition);

// An error is logged, and counts as false.
bool condition_holds(Condition *condition, Arena *arena, const Event *event);

// The same, but the error is the caller's. Its text is empty if there was none.
bool condition_test(const Condition *condition, Arena *arena, const Event *event, Error *failure);
