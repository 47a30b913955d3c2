// regex.h: regular expressions, run by PCRE2's JIT. Threads may share a Regex.
//
// PCRE2 backtracks, so every search has limits of time and memory, and reaching one is an error, never "no match".
// A subject may hold any bytes: those that are not UTF-8 match nothing. VRL's functions call utf8_lossy() first.
#pragma once

#include "base/error.h"
#include "event/value.h"

// Both copy the pattern, and return NULL with ERR_DATA if it is wrong.
Regex *regex_new(Str pattern, Error *err); // the syntax of Rust's regex crate, which VRL and Vector's options use
// PCRE2's own, which is nearly Oniguruma's: look-around, atomic groups, repeated names. "^" and "$" match at every
// line, as in Oniguruma; start the pattern with "(?s)" for a dot that matches a newline. Names have at most 32
// characters.
Regex *regex_new_pcre(Str pattern, Error *err);
void regex_free(Regex *regex); // accepts NULL

// For a pattern in Rust's syntax that comes with an event. The result lives in the arena and has no `code`: each thread
// keeps the few that it used last, and compiles the others again.
const Regex *regex_transient(Arena *arena, Str pattern, Error *err);

// Group 0 is the whole match, so there is always one.
size_t regex_group_count(const Regex *regex);
// Empty if the group has no name. It lasts as long as the regex.
Str regex_group_name(const Regex *regex, size_t group);

typedef enum { REGEX_FAILED = -1, REGEX_MISS, REGEX_HIT } RegexResult; // REGEX_FAILED sets `err`, as ERR_DATA

RegexResult regex_test(const Regex *regex, Str subject, Error *err);

// Finds matches that do not overlap, from left to right:
//     RegexScan scan = regex_scan(regex, subject);
//     while ((result = regex_next(&scan, err)) == REGEX_HIT)
//         use(regex_group(&scan, 1));
typedef struct {
    const Regex *regex;
    Str subject;
    size_t from; // where the next search starts; the caller may set it before the first
    bool is_ascii, is_hopeless, has_matched;
    const size_t *spans;
    size_t span_count;
} RegexScan;

RegexScan regex_scan(const Regex *regex, Str subject);
RegexResult regex_next(RegexScan *scan, Error *err);

// A slice of the subject, or a null `ptr` if the group took no part in the match. Ask before this thread searches
// again, with any regex.
static inline Str regex_group(const RegexScan *scan, size_t group)
{
    if (group >= scan->span_count || scan->spans[2 * group] == SIZE_MAX)
        return (Str){0};
    return str_span(scan->subject.ptr + scan->spans[2 * group], scan->subject.ptr + scan->spans[2 * group + 1]);
}

// Takes the next piece off a replacement that is not empty: plain text, or the group that $1 or ${name} stands for.
Str regex_next_piece(const RegexScan *scan, Str *replacement);
