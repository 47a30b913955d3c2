// checker.h: shared by the files of the type checker.
//
// A program that Vector accepts must compile here, and a needless `??` is an error, so the checker may be neither
// more nor less precise than Vector's. Where that one is unsound, as in ignoring what a closure assigns, so is this,
// and the machine trusts no type. Only a constant marked `is_certain` is ever built into the program.
//
// A check_*() function returns false once it has reported an error, and checking goes on at the next statement.
#pragma once

#include "vrl/diagnostic.h"

// What is known of an expression, or of what a slot holds.
typedef struct {
    Type type;
    const Value *constant;
    bool is_certain;
    bool fallible;
    bool is_bound; // of a slot: it is in scope
    Kinds returns; // what a `return` inside may give
} Facts;

// Something that can fail, and is an error unless what encloses it handles that.
typedef struct {
    Diagnostic diagnostic;
    const Expr *expr;
} Hazard;

typedef struct {
    Program *program;
    VrlMessages *messages;
    Arena *arena; // for types and messages; it ends with the check
    Facts *slots;
    Type returned; // the event, wherever the program has a `return`
    VEC(Hazard) hazards;
    VEC(const Expr *) spoiled; // targets of assignments that did not compile: reading them is no new error
} Checker;

#define check_text(c, ...) arena_format((c)->arena, __VA_ARGS__)
#define check_refuse(c, ...) diagnose((c)->program, (c)->messages, (Diagnostic){__VA_ARGS__})
#define check_report(c, ...) diagnostic_add((c)->program, (c)->messages, (Diagnostic){__VA_ARGS__})
static inline const char *check_source(Checker *c, const Expr *e)
{
    return program_excerpt(c->program, e->span, c->arena);
}

const char *check_describe(Checker *c, Type type);                 // "this is a string"
const char *check_advise(Checker *c, const Expr *e, Kinds wanted); // how to make it one of those kinds
const char *check_advise_handling(Checker *c, const Expr *e);      // how to handle its failure

bool check(Checker *c, Expr *e, Facts *facts);
bool check_call(Checker *c, Expr *e, Facts *facts);
bool check_assignment(Checker *c, Expr *e, Facts *facts);
bool check_operator(Checker *c, Expr *e, Facts *facts);
bool check_is_spoiled(const Checker *c, const Expr *read);

// Copies of the slots, for the branches of a program. The caller frees them.
Facts *slots_save(const Checker *c);
void slots_restore(Checker *c, const Facts *saved);
void slots_join(Checker *c, const Facts *other);

// For code that may run in part, again or unseen: what it assigns is no longer certain.
void slots_doubt(Checker *c, const Expr *code);

const Value *check_keep(Checker *c, Value value); // for as long as the program
