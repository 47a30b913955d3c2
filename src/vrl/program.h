// program.h: a program is one tree. The parser builds it, the checker adds what it learns, and the optimiser leaves
// in each node the function that evaluates it.
#pragma once

#include "vrl/function.h"
#include "vrl/sieve.h"
#include "vrl/vrl.h"

// Offsets in the program's text.
typedef struct {
    uint32_t start, end;
} Span;

typedef enum {
    OP_CONSTANT,  // `value`
    OP_REGEX,     // `value` is its text, until it is checked
    OP_TIMESTAMP, // likewise
    OP_READ,      // `path` in `slot`: a variable, the event or its metadata
    OP_SELECT,    // `path` in the one item
    OP_ARRAY,
    OP_OBJECT, // the items are the values of `keys`
    OP_GROUP,
    OP_BLOCK,    // variables first set inside end with it
    OP_SEQUENCE, // they do not: a whole program, or a condition of several steps
    OP_IF,       // condition, block, and maybe another block
    OP_ASSIGN,   // value, target
    OP_CATCH,    // value, `ok` target, `err` target; on failure `ok` gets `value`
    OP_DISCARD,  // the target `_`
    OP_CALL,     // the arguments as written, and maybe a closure
    OP_CLOSURE,  // the body, and a target for each parameter
    OP_ABORT,    // maybe a message
    OP_RETURN,
    OP_NOT,

    // With two items.
    OP_COALESCE,
    OP_OR,
    OP_AND,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS,
    OP_AT_MOST,
    OP_GREATER,
    OP_AT_LEAST,
    OP_MERGE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
} Op;

// Slots hold the event, its metadata, and then the variables.
enum { SLOT_EVENT, SLOT_METADATA, FIRST_VARIABLE };

typedef struct Expr Expr;
typedef struct Machine Machine;
typedef Value Eval(Machine *m, const Expr *e);

// What one parameter gets in one call.
typedef struct {
    Expr *expr; // NULL if `value` is ready
    Value value;
    Kinds kinds; // that need no further look
} Operand;

typedef struct {
    Str name;
    bool has_bang;
    const Str *keywords; // of each argument as written; empty for none

    const Function *function;
    FunctionRun *run;
    const void *prepared;
    Operand *operands;
    size_t count;
    const Expr *closure;
    bool gives_container;
} Application;

struct Expr {
    Eval *eval;
    Op op;
    uint32_t slot;
    Value value;
    Path path;
    union {
        Application *call;
        const Str *keys;    // in order
        const Shape *shape; // of those, once optimised
        Sieve sieve;        // of a sequence that only deletes fields
    };

    bool is_constant;   // the checker found that it always gives `value`
    bool writes;        // it, or something in it, assigns or deletes
    bool is_in_place;   // its result replaces its first operand
    bool is_used;       // something reads its result
    bool is_field;      // an OP_READ whose path is one key
    bool needs_measure; // a target: what is stored there might make the event too deep or too large
    bool views_metric;  // a metric is not read here as it is held
    uint16_t height;
    Span span;

    size_t count;
    Expr *items[];
};

typedef struct {
    Str name;
    bool is_read;  // at run time
    bool survives; // it is in scope when the program ends
} Variable;

// An assignment to a variable, or a deletion inside one.
typedef struct {
    uint32_t slot, offset;
} Write;

typedef struct {
    void (*release)(void *);
    void *thing;
} Cleanup;

struct Program {
    Arena arena;
    VrlOptions options;
    Str text;
    VEC(VrlSource) sources; // whose texts are now parts of `text`
    VEC(Cleanup) cleanups;

    Expr *root;
    VEC(Variable) slots;
    VEC(Write) writes; // in order of offset
    Type event_type;
    bool reads_secrets;
};

static inline Str program_text(const Program *program, Span span)
{
    return (Str){program->text.ptr + span.start, span.end - span.start};
}

const char *program_describe(const Program *program, Span span, Arena *arena); // `app.vrl:3: del(.token)`

// The stages. Each is false if it added an error to the messages.
bool program_parse(Program *program, VrlMessages *messages);
bool program_check(Program *program, VrlMessages *messages);
void program_optimise(Program *program);

// The value of text that must be a constant, such as a parameter's default.
Value program_constant(Program *program, const char *text);
