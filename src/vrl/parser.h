// parser.h: shared by parser.c (statements and operators) and parser_term.c (what operators work on).
// A parse_*() function returns NULL once it has reported a syntax error, and the first one ends the parse.
#pragma once

#include "base/map.h"
#include "vrl/lexer.h"

typedef VEC(Expr *) Exprs;

typedef struct {
    Program *program;
    VrlMessages *messages;
    Arena scratch;

    Token token;       // the next one
    uint32_t last_end; // of the one before
    size_t depth;
    uint32_t condition_start; // of the latest `if`, where parentheses may hold several steps

    Map variables;            // their slots, by name
    VEC(uint32_t) parameters; // the slots of the enclosing closures' parameters
} Parser;

void parser_seek(Parser *p, uint32_t offset);
static inline void parser_advance(Parser *p) { parser_seek(p, p->token.span.end); }
static inline bool parser_sees(const Parser *p, const char *text) { return str_is(p->token.text, text); }
bool parser_accept(Parser *p, const char *text);
bool parser_expect(Parser *p, const char *text);
bool parser_skip_newlines(Parser *p);

// Both return NULL.
Expr *parser_refuse(Parser *p, Diagnostic diagnostic);
Expr *parser_unexpected(Parser *p, const char *wanted);

// A node that spans from `start` to the last token read. NULL if an item is.
Expr *expr_new(Parser *p, Op op, uint32_t start, Expr *const *items, size_t count);
Expr *expr_constant(Parser *p, uint32_t start, Value value);
Expr *expr_variable(Parser *p, uint32_t start, Str name);
uint32_t parser_add_slot(Parser *p, Str name);
void parser_note_write(Parser *p, Expr *writer, const Expr *target);

Expr *parse_assignment(Parser *p); // or an operation
Expr *parse_operation(Parser *p);  // or a term
Expr *parse_block(Parser *p);
Expr *parse_term(Parser *p);
