// function.h: how a VRL function is written. One table row drives the checker, the machine, `help`, the reference
// and a test:
//
//     static Value vrl_upcase(Call *call, const Value *args) { ... }
//
//     {"upcase", "Converts text to upper case.", vrl_upcase, K_STRING, PARAMS({"value", K_STRING}),
//      EXAMPLE(upcase("straße"), "STRASSE")},
//
// The rows of a file form a FunctionGroup, which stdlib/groups.c lists.
#pragma once

#include "base/option.h"
#include "event/event.h"
#include "vrl/type.h"

// ---- Running

typedef struct Expr Closure;

// What a function runs in. Many threads run one program at once, so `prepared` is read-only.
typedef struct {
    Arena *arena;         // for results and scratch; results may also borrow from arguments and from `prepared`
    const void *prepared; // what this call's prepare hook left, if it has one
    const Zone *zone;     // the configured time zone
    Error *err;           // why it failed
    bool is_quiet;        // nobody will read `err`
    const Closure *closure;
    const Object *secrets; // the event's, or NULL
} Call;

// `args` is in the order of the parameters. Each has one of its parameter's kinds, or is the default. Containers
// are no deeper than VALUE_MAX_DEPTH and no larger than an event may be, so it is safe to recurse over them.
// A result must not be NaN, and must not be built by recursion without a limit.
typedef Value FunctionRun(Call *call, const Value *args);

// An optional argument that was left out, and has no default, is a null for which this is false.
static inline bool is_given(Value arg) { return arg.kind != VALUE_NULL || arg.len == 0; }

// To fail: `return call_fail(call, "%s is not a port", quoted(text).text)`, which does not even evaluate its
// arguments under `??`; or `return value_failed()` once call->err is set. The machine adds the function's name.
enum { VALUE_FAILED = 15 };
static inline Value value_failed(void) { return (Value){.head = VALUE_FAILED}; }
static inline bool has_failed(Value value) { return value.kind == VALUE_FAILED; }
#define call_fail(call, ...) \
    ((call)->is_quiet ? (void)0 : error_set((call)->err, ERR_DATA, __VA_ARGS__), value_failed())

// The most that a program may take from the arena for one event. The machine checks it between calls. A function
// whose result can be many times the size of its arguments asks first:
//     if (!call_afford(call, bytes)) return value_failed();
#define VRL_MAX_EVENT_BYTES (128 * MIB)
bool call_afford(Call *call, size_t bytes);
size_t call_bytes_left(const Call *call);

// For a function that is_shallow: whether it may recurse over this value after all. If not, call->err is set.
bool call_may_walk(Call *call, Value value);
Quoted value_excerpt(Value value); // json_excerpt() for a value that may not be safe to walk

// Runs the closure, which ignores `second` if it has one parameter. If the result has_failed(), return it.
Value call_closure(Call *call, Value first, Value second);

// ---- Compiling

typedef struct {
    Type type;             // of the default, if it was left out; K_NEVER if there is none
    const Value *constant; // NULL unless it is known now, as a default is. It lives as long as the program.
    bool is_given;

    // For a parameter that is_path.
    const Path *path;
    Type root_type;
    bool is_in_event;
} Argument;

// One call in a program's text, as the hooks see it.
typedef struct {
    Arena *arena; // lives as long as the program
    const Argument *args;
    const Zone *zone;
    struct Tables *tables; // for enrichment; NULL if there are none
    Type closure_result;
    bool closure_is_of_key; // its result depends on its first parameter alone, and it does nothing else
    Arena *types;           // lives only while the program is checked, which is enough for `result`

    // These start as the row says, for the hooks to change.
    Type result;
    bool fallible; // an argument that may have the wrong kind makes the call fallible whatever this says
    FunctionRun *run;
    const void *prepared;
    const Value *folded;    // if set, this is the result, and not even the arguments are evaluated
    int error_code;         // if `prepare` fails: 610, unless it sets another
    const Argument *blamed; // if `prepare` fails: the argument to mark, or NULL for the whole call
} CallSite;

// Has release(thing) called when the program is freed, even if it does not compile.
void site_on_free(CallSite *site, void (*release)(void *), void *thing);

// ---- The table

typedef struct {
    const char *name;
    Kinds kinds;
    const char *fallback; // the default, as a VRL constant: "true", "10", "\"UTC\"", "[]"

    bool optional;  // may be left out though it has no default
    bool constant;  // must be known at compile time
    bool unchecked; // `kinds` is for the checker only: at run time the function takes any kind
    bool is_path;   // must be written as a path. The function gets its root, and the Path as `prepared`.
    // CHOICES("a", "b"): the strings allowed. The function and its hooks get the index, as an integer. With
    // `constant` another string is a compile error; without, the call fails at run time.
    const char *const *choices;
} Parameter;

enum { MAX_PARAMETERS = 12 };

typedef struct {
    size_t arity;
    Kinds result;                                      // what its body must give
    void (*type_inputs)(CallSite *site, Type *inputs); // sets the types of its parameters
} ClosureSpec;

// A program, and a VRL constant that equals its result. The tests run it, with `.` empty and in UTC.
typedef struct {
    const char *program, *result;
    bool varies;      // the result depends on the clock, chance or the host, so only its kind is compared
    bool is_external; // it needs a network or a table, so it is shown and not run
} Example;

// What the compiler knows of a few functions, in order to run them faster.
typedef enum {
    ROLE_PLAIN,
    ROLE_ASSERTS_KIND, // gives its argument, if that has the kind of `result`
    ROLE_CONVERTS,     // likewise gives an argument of that kind, whatever it does with others
    ROLE_DECODES,      // gives what is never too deep or too large
    ROLE_ASSERTS,      // fails with the program's own words
    ROLE_TESTS_PATH,
    ROLE_DELETES_PATH,
    ROLE_READS_PATH, // takes a part of its first argument with path_read()
    ROLE_UPDATES,    // gives its first argument changed: in place, if that is `owned`
    ROLE_ITERATES,   // ignores what its closure gives
} Role;

typedef struct {
    const char *name;
    const char *help; // one sentence
    FunctionRun *run;
    Kinds result;
    Kinds items; // of everything in a result that is a container; zero for anything
    Role role;
    const Parameter *parameters;
    Example example;

    bool fallible;   // can fail even when its arguments have the right kinds
    bool is_shallow; // never recurses into its arguments, so the machine need not measure them
    bool has_effect; // is worth calling for more than its result
    bool is_pure;    // may be set if the same arguments always give the same result

    // Both are optional, and each is called once for a call site, in this order.
    bool (*prepare)(CallSite *site, Error *err); // turns constant arguments into site->prepared, or refuses them
    void (*refine)(CallSite *site);              // works out a finer site->result and site->fallible
    const ClosureSpec *closure;
    const void *prepared; // for every call of a function that was made for one program (VrlOptions.functions)
} Function;

#define PARAMS(...) .parameters = ((const Parameter[]){__VA_ARGS__, {0}})

// Written as VRL, without quotes. Where the program has a comma outside parentheses, or the example varies, write
// `.example = {"program", "result", .varies = true}` instead.
#define EXAMPLE(program, ...) .example = {#program, #__VA_ARGS__}

typedef struct {
    const char *category;      // a heading of the reference; groups may share one
    const Function *functions; // ends with {0}
} FunctionGroup;

extern const FunctionGroup *const function_groups[]; // ends with NULL

const Function *function_find(Str name); // NULL if unknown

// Loops over every function.
#define FUNCTION_EACH(group, function)                                             \
    for (const FunctionGroup *const *group = function_groups; *(group); (group)++) \
        for (const Function *function = (*(group))->functions; (function)->name; (function)++)
