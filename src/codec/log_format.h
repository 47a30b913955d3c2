// log_format.h: the logs of well-known servers and libraries, a line at a time.
#pragma once

#include "base/time_format.h"
#include "event/object.h"

// One field of a format, and how it is written. In a table, columns stand in the line's order and end with a zeroed
// one.
typedef struct {
    Str name; // empty for a dash that only holds a place
    ValueKind kind;
    enum {
        LOG_WORD,      // ends at white space
        LOG_WORDS,     // may hold white space, so it ends where the rest of the line fits
        LOG_BRACKETED, // [text]
        LOG_QUOTED,    // "text", without quotes inside
        LOG_TEXT,      // "text", which ends at the first quote after which the rest of the line fits
    } form;
    enum {
        LOG_DASH = 1,       // a dash in place of the column leaves it out
        LOG_INNER_DASH = 2, // so does a dash within its quotes or brackets
        LOG_EMPTY = 4,      // so does nothing within them
        LOG_OPTIONAL = 8,   // the line may end before it
        LOG_OPEN_END = 16,  // anything may follow it
    } rules;
} LogColumn;

// What a reader fills. It gives every field as text; those whose column has another kind are converted afterwards.
enum { LOG_MAX_FIELDS = 20 };
typedef struct {
    Arena *arena;
    const LogColumn *columns;
    Str texts[LOG_MAX_FIELDS]; // by column; a null `ptr` leaves the field out
} LogLine;

typedef struct {
    const char *name;
    const LogColumn *columns;
    bool (*read)(LogLine *line, Str text);
    const char *time_format; // the usual one
} LogFormat;

extern const LogFormat apache_common_log, apache_combined_log, apache_error_log;
extern const LogFormat nginx_combined_log, nginx_main_log, nginx_ingress_log, nginx_error_log;
extern const LogFormat glog_log, klog_log;

// A time without an offset is read in `zone`.
bool log_parse(Arena *arena, const LogFormat *format, Str text, const TimeFormat *time_format, const Zone *zone,
               Value *object, Error *err);
