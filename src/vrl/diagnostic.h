// diagnostic.h: errors and warnings that show the line, mark the place and say what to write instead.
#pragma once

#include "vrl/program.h"

typedef struct {
    int code; // VRL's own numbers
    Span span;
    const char *title;
    const char *label; // beside the marks; optional, as `help` is
    const char *help;
} Diagnostic;

// Gives false, for `return diagnose(...)`.
void diagnostic_add(const Program *program, VrlMessages *messages, Diagnostic diagnostic);
#define diagnose(...) (diagnostic_add(__VA_ARGS__), false)

// The text for use in a message: its first line, cut short with "..." if long.
const char *program_excerpt(const Program *program, Span span, Arena *arena);

// Where the span starts, with that line as the text, cut short likewise.
VrlSource program_place(const Program *program, Span span, Arena *arena);
