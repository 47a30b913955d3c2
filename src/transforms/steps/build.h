// build.h: from a processor's options to its step. A processor is an options table and a function that writes VRL:
//
//     static void lower_trim(Build *b, void *self)
//     {
//         const InPlace *o = self;
//         code_set(b, target_of(o), "strip_whitespace!(%s)", code_source(b, o->field));
//     }
//
// Whatever is wrong goes in the report, and then the code is not compiled; so helpers always give some text.
#pragma once

#include "pipeline/component.h"
#include "transforms/steps/step.h"
#include "vrl/quote.h"
#include "vrl/stdlib/text.h"

// What one `pipeline` transform has made.
typedef struct {
    Setup *setup;
    const ConfigNode *definitions; // of the pipelines that can be called
    Map pipelines;                 // by name
    Map functions;
    Map outputs;
    VEC(struct Holding {
        void (*release)(void *);
        void *thing;
    }) holdings;

    StepPipeline *current;
    size_t depth, loops;
} Builder;

// One step, while it is being made.
typedef struct {
    Builder *builder;
    Arena *arena;
    const ConfigNode *node; // its options
    const char *owner;      // for messages
    Step *step;
    Buf code;
    const char *presence; // an expression
    bool stands_alone;    // its code must not run twice, or beside another step's
} Build;

typedef struct {
    const char *name, *help;
    size_t size;
    const Option *options;
    void (*lower)(Build *b, void *self);
} Processor;

#define PROCESSOR(name, Struct, help, ...)                                              \
    {                                                                                   \
#name, help, sizeof(Struct), (const Option[]){__VA_ARGS__, {0 } }, lower_##name \
    }

// One array for each file; they end with {0}, and the list with NULL.
extern const Processor *const processor_groups[];
extern const Option step_options[];

// ---- build.c

typedef struct {
    const ConfigNode *processors, *condition, *on_failure;
    const char *description;
    bool ignore_failure;
} PipelineOptions;
extern const Option pipeline_options[];

void build_pipeline(Builder *builder, const char *name, const ConfigNode *node, const PipelineOptions *options,
                    StepPipeline *pipeline);
const StepPipeline *build_named(Build *b, const char *name); // NULL if there is none, or after an error
Steps build_steps(Builder *builder, const ConfigNode *list);
Program *build_condition(Build *b, const ConfigNode *node);
Program *build_compile(Build *b, const char *code, bool has_result);
Port build_output(Builder *builder, const char *name);
void build_hold(Build *b, void (*release)(void *), void *thing); // until the transform is released
Program *build_hold_program(Build *b, Program *program);
void build_act(Build *b, Flow (*act)(Passage *, const Step *), const void *self); // for a step that steers
void builder_release(Builder *builder);

// Reports at the option's place, or else the step's.
PRINTF(3, 4) void build_error(Build *b, const char *option, const char *format, ...);

// Reads an option that is a list of maps into an array of structs.
void *build_items(Build *b, const ConfigNode *list, const Option *options, size_t size, size_t *count);
#define BUILD_ITEMS(b, list, table, Struct, count) ((Struct *)build_items(b, list, table, sizeof(Struct), count))
TextList build_texts(Build *b, const ConfigNode *node); // one text or a list of them; NULL gives none
const char *build_path(Build *b, const char *name);     // of a file beside the config, or else in the current folder

// ---- code.c: pieces of VRL. A field's name has dots for nesting, and may hold templates.

#define code_format(b, ...) arena_format((b)->arena, __VA_ARGS__)
PRINTF(2, 3) void code_line(Build *b, const char *format, ...);

const char *code_get(Build *b, const char *field);
const char *code_exists(Build *b, const char *field);
const char *code_source(Build *b, const char *field); // code_get() for the field that `ignore_missing` is about
void code_require(Build *b, const char *condition, const char *field, const char *problem);
PRINTF(3, 4) void code_set(Build *b, const char *field, const char *format, ...);
void code_set_in(Build *b, const char *variable, const char *field, const char *value);
void code_spread(Build *b, const char *field,
                 const char *object); // each of its keys is a field's name; NULL for the root
void code_delete(Build *b, const char *field);
// Sets `target` to the field's value, or each item of a list there, with code before and after it.
void code_for_each_item(Build *b, const char *field, const char *target, const char *before, const char *after);

const char *code_string(Build *b, const char *text);
const char *code_text(Build *b, const char *template);
const char *code_value(Build *b, const ConfigNode *node);      // with templates in its strings
const char *code_has_fields(Build *b, const ConfigNode *node); // whether all that its templates name has a value
const char *code_as_text(Build *b, const char *value);         // any value; null is ""
const char *code_regex(Build *b, const char *option, const char *pattern);
const Regex *build_regex(Build *b, const char *option, const char *pattern); // NULL after an error

// A call of a function of the processor's own, which gets `prepared`.
PRINTF(4, 5) const char *code_call(Build *b, const Function *function, const void *prepared, const char *format, ...);

// Sets a field by its name, as code_set() does, for such functions. False, with call->err set, if a parent is in the
// way.
bool field_set(Call *call, Value *root, Str name, Value value);
const Value *field_find(Arena *arena, const Value *root, Str name);

// VRL measures all that is assigned to `.`, which in a loop would be the whole event at each turn. A function that
// gives the event changed is spared that, and must pass what it adds to field_set() or fields_measure().
#define CHANGES_EVENT .fallible = true, .is_shallow = true, .role = ROLE_DECODES
void fields_measure(Call *call, const Value *root, const Object *fields);

// ---- condition.c: the language of `if`

const char *code_condition(Build *b, const ConfigNode *node); // gives a boolean
const char *code_arithmetic(Build *b, const ConfigNode *node);

// ---- number.c

Value number_of(Value value); // a number, or one that a string spells; else null
int number_order(Value a, Value b);
Value value_if_exact(Arena *arena, Str text); // the number or boolean that prints as this text; else the text
const char *code_calculation(Build *b, const char *operation, const char *left, const char *right);

// ---- loop.c

// For a step that adds to a list. Were it undone with a neighbour that fails, the next turn would have to copy the
// list.
static inline void build_grows_list(Build *b) { b->stands_alone |= b->builder->loops > 0; }

// Unless the list has it already. That takes constant time, for a list that a `foreach` is adding to.
void list_push_new(Arena *arena, Value *list, Value item);

// ---- What many processors share

typedef struct {
    const char *field, *target_field;
} InPlace;

static inline const char *target_of(const InPlace *o) { return o->target_field ? o->target_field : o->field; }

#define READS_TEXT PARAMS({"value", K_STRING}), .fallible = true // of a Function

#define OPTION_FIELD(Struct) OPTION(Struct, field, OPT_TEXT, NULL, "The field to read.", .required = true)
#define OPTION_TARGET(Struct, fallback) OPTION(Struct, target_field, OPT_TEXT, fallback, "The field for the result.")
#define OPTION_IN_PLACE(Struct) OPTION_INLINE(Struct, io, in_place_options)
#define OPTIONS_OF(table)                                \
    {                                                    \
        .name = "", .type = OPT_INLINE, .group = (table) \
    }
extern const Option in_place_options[];

typedef struct {
    const char *field;
    const ConfigNode *patterns, *pattern_definitions;
    bool trace_match;
    VEC(const struct Grok *) compiled;
} Groks;
extern const Option grok_options[];
void build_groks(Build *b, Groks *groks);

bool is_plain_separator(const char *separator);                                // and not a regex
Value list_append(Arena *arena, Value old, Value more, bool allow_duplicates); // each is a list or one value
const Program *pipeline_as_program(const StepPipeline *pipeline); // NULL unless one does all, when nothing fails
Str pipeline_name_in(Str reference);
