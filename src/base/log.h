// log.h: millrace's own log, one line a message, on stderr. Safe from any thread. Never pass it a secret.
#pragma once

#include "base/timestamp.h"

#include <stdatomic.h>

typedef enum { LOG_DEBUG, LOG_INFO, LOG_WARN, LOG_ERROR, LOG_NOTHING } LogLevel;

// Call before any thread starts. Until then: LOG_INFO and up, as text.
void log_configure(LogLevel least, bool as_json);

bool log_is_json(void);

// Blanks control characters: events and servers must not be able to forge a line or drive the terminal.
void text_disarm(char *text, size_t len);

// `component` is the id that the user gave it in the config, or NULL for the process as a whole.
PRINTF(3, 4) void log_write(LogLevel level, const char *component, const char *format, ...);
#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_ERROR, __VA_ARGS__)

// A line that stays below the log on a terminal, until the next message or status replaces it.
bool log_has_status_line(void); // false unless stderr is a terminal that is shown LOG_INFO as text
void log_set_status_line(const char *text);

// The latest messages are kept, for the `internal_logs` source. `visit` must not log.
typedef struct {
    Timestamp time;
    const char *level, *component, *text;
} LogMessage;

// Visits those from the one numbered *next on, and moves *next past them. Returns how many are no longer kept.
uint64_t log_read(uint64_t *next, void (*visit)(void *context, const LogMessage *message), void *context);

// Keeps a message that could come with every event from flooding the log. A zeroed gate is open.
typedef struct {
    _Atomic int64_t opens_at_ms;
    _Atomic uint64_t held_back;
} LogGate;

// Writes at most once in ten seconds, and then says how many messages it held back. The arguments of those are not
// evaluated.
#define log_gated(gate, ...) (log_gate_pass(gate, 10000) ? log_passed(gate, __VA_ARGS__) : (void)0)

// Its two halves, for another interval.
bool log_gate_pass(LogGate *gate, int64_t interval_ms);
PRINTF(4, 5) void log_passed(LogGate *gate, LogLevel level, const char *component, const char *format, ...);
