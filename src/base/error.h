// error.h: the one error type. A function that can fail returns bool (or NULL) and takes `Error *err` last.
// The text reads from the outside in: "saving the checkpoint: write: No space left on device".
#pragma once

#include "base/str.h"

#include <stdarg.h>

// What the caller should do about it.
typedef enum {
    ERR_FATAL,  // stop; exit 1
    ERR_CONFIG, // the user must change a config or a flag; exit 78
    ERR_DATA,   // this input is bad, and the next may be fine
    ERR_RETRY,  // the same call may work later
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char text[1024];
} Error;

PRINTF(3, 4) void error_set(Error *err, ErrorKind kind, const char *format, ...);
PRINTF(3, 0) void error_vset(Error *err, ErrorKind kind, const char *format, va_list arguments);
PRINTF(2, 3) void error_set_errno(Error *err, const char *format, ...); // ERR_FATAL; keeps errno
PRINTF(2, 3) void error_wrap(Error *err, const char *format, ...);      // keeps errno

// For `return fail(...)`. fail() and fail_errno() start a message, fail_in() puts context in front of one. They are
// macros so that the compiler and the analyser can see that the result is false.
#define fail(err, kind, ...) (error_set(err, kind, __VA_ARGS__), false)
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), false)
#define fail_in(err, ...) (error_wrap(err, __VA_ARGS__), false)

// Users' text made fit for a message: in double quotes, control characters escaped, and cut short with "..." if long.
// The result lives to the end of the full expression: fail(err, ERR_DATA, "%s is not a number", quoted(s).text)
typedef struct {
    char text[128];
} Quoted;
Quoted quoted(Str text);
