// report.h: everything that is wrong with a config, gathered so that the user sees it all at once.
#pragma once

#include "base/option.h"
#include "base/suggest.h"
#include "base/vec.h"
#include "config/node.h"

typedef VEC(TextPair) Expansions; // the variables that a config uses, and their values

typedef struct {
    Buf text; // whole lines, for stderr
    size_t errors, warnings;
    bool as_json;             // each line is an object
    const Expansions *hidden; // variables whose values, if a message quotes them, give way to their names; or NULL
} Report;

// Each adds "file:line:column: error: ...".
PRINTF(3, 4) void report_error(Report *report, Place place, const char *format, ...);
PRINTF(3, 4) void report_warning(Report *report, Place place, const char *format, ...);

// Puts the variables' names in place of their values, in a text on the heap.
void report_hide(Buf *message, const Expansions *variables);

// For `return refuse_at(...)`.
#define refuse_at(report, place, ...) (report_error(report, place, __VA_ARGS__), false)

// The end of a message about an unknown name: `; did you mean "x"?`, or `; the nearest is "x"`, or nothing.
Quoted report_hint(const Suggestion *suggestion);
