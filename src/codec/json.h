// json.h: JSON text to values and back.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Parses one value, with white space around it. Strings without escapes borrow from `text`. The last of equal keys
// wins, and an integer beyond 64 signed bits becomes a float. Bad UTF-8, and nesting beyond VALUE_MAX_DEPTH, are
// errors of kind ERR_DATA, as all here are; the message gives the line and column. So is passing the limit of quota.h.
bool json_parse(Arena *arena, Str text, Value *value, Error *err);

// The same, but containers nested deeper than `max_depth` stay as their own text.
bool json_parse_shallow(Arena *arena, Str text, size_t max_depth, Value *value, Error *err);

// What json_parse() would say, in parts. The problem is NULL if there is none.
typedef struct {
    const char *problem;
    size_t offset;
} JsonFault;
JsonFault json_fault(Arena *arena, Str text);

// The same as json_parse(), but an integer from 2^63 to 2^64 - 1 stays one: a VALUE_INT with its bits and a mark that
// nothing else knows of, so keep it out of events. This alone has no quota.
bool json_parse_exact(Arena *arena, Str text, Value *value, Error *err);

// For the `json` codec. As in Vector's, an integer from 2^63 to 2^64 becomes a string, and so keeps its digits.
bool json_parse_event(Arena *arena, Str text, Value *value, Error *err);
// The same for the value at the front of *rest, which it takes.
bool json_parse_next_event(Arena *arena, Str *rest, Value *value, Error *err);
static inline bool json_is_unsigned(Value integer) { return integer.len; }

// Compact, with keys in order. Timestamps print as RFC 3339, regexes as their pattern, floats always with a fraction
// or an exponent (null if not finite), and bytes that are not UTF-8 as U+FFFD.
void json_print(Buf *out, Value value);
void json_print_pretty(Buf *out, Value value); // indented by two blanks
// Either of those. False, soon after, if the buffer reaches that length.
bool json_print_within(Buf *out, Value value, bool pretty, size_t max_bytes);

// A value as JSON, cut short to fit in a message. Use as quoted() is used.
Quoted json_excerpt(Value value);
