// internal.h: what the files of this folder share.
#pragma once

#include "event/path.h"
#include "vrl/grok/grok.h"

// ---- patterns.c

typedef struct {
    const char *name, *pattern;
} NamedPattern;
// Each ends with {0}.
extern const NamedPattern grok_product_patterns[], grok_firewall_patterns[], grok_nagios_patterns[],
    grok_bacula_patterns[];

Str grok_pattern_find(Str name);    // a null `ptr` if unknown
Str grok_pattern_nearest(Str name); // empty if none is near

// ---- grok.c: a Grok being built

typedef struct Filter Filter;

typedef struct {
    Str name;                 // for a capture that is stored as it is; else empty
    Str type;                 // of %{PATTERN:field:type}, for whoever wants to convert it
    Path path;                // in a rule; no segments for the root
    const Filter *filters[2]; // the matcher's and the user's; either may be NULL
    size_t group;
} Capture;

struct Grok {
    Arena arena;
    Buf source; // of the regex, in Oniguruma's syntax
    VEC(Capture) captures;
    VEC(Regex *) regexes; // all that it owns
    const Regex *regex;
    const Object *definitions; // or NULL
    bool is_rule;
};

enum { GROK_MAX_DEPTH = 64 };

Grok *grok_start(void);
void grok_open_group(Grok *grok, const Capture *capture); // NULL for one that captures nothing; the caller adds ")"
bool grok_add_named(Grok *grok, Str name, Error *err);    // a pattern of patterns.c
bool grok_finish(Grok *grok, Error *err);
const Regex *grok_compile(Grok *grok, Str source, Error *err); // a regex that lives as long as the Grok

// ---- rule.c

// `name` or `name(arguments)`, as matchers and filters are written. A literal has no name.
typedef struct Term {
    Str name;
    Value literal;
    VEC(struct Term) arguments;
} Term;

// The argument if it is a string; otherwise a null `ptr`.
static inline Str term_string(const Term *term, size_t index)
{
    bool is_string = index < term->arguments.count && term->arguments.items[index].literal.kind == VALUE_STRING;
    return is_string ? as_str(term->arguments.items[index].literal) : (Str){0};
}

RegexResult rule_collect(const Grok *grok, Arena *arena, const Str *texts, Value *object, Error *err);

// ---- filter.c, date.c and pairs.c

// Turns a captured string into another value. REGEX_MISS means that it cannot, and the capture is left out.
typedef RegexResult FilterRun(const Filter *filter, Arena *arena, Str text, Value *value, Error *err);

struct Filter {
    FilterRun *run;
    Str texts[3];
    double factor;
    const void *prepared;
};

const Filter *filter_new(Grok *grok, const Term *term, Error *err);
RegexResult filter_apply(const Filter *filter, Arena *arena, Value *value, Error *err);

// These fill in a zeroed filter. The first also adds the date's regex to the Grok.
bool date_prepare(Grok *grok, const Term *term, Filter *filter, Error *err);
bool pairs_prepare(Grok *grok, const Term *term, Filter *filter, Error *err);

Value number_simplest(double number); // an integer if it is whole
