// processor.h: what a processor is made of. Regexes, time formats and conditions are VRL's.
#pragma once

#include "base/log.h"
#include "sources/gnmi/processors/chain.h"
#include "vrl/regex.h"
#include "vrl/vrl.h"

// A processor while it is prepared.
typedef struct {
    Setup *setup;
    Chain *chain;
    const ConfigNode *definitions, *node;
    const char *name; // "processors.trim"
    size_t depth;
} Builder;

// And at work.
typedef struct {
    Arena *arena;
    Str event_name;
    struct Processor *processor;
} Pass;

typedef struct {
    const Option *options;
    size_t size;
    bool needs_whole, has_memory;
    bool (*prepare)(void *self, Builder *builder); // may be NULL, as may release()
    void (*release)(void *self);
    // One of these two. False drops the event.
    bool (*each)(void *self, Pass *pass, GnmiEvent *event);
    void (*all)(void *self, Pass *pass, GnmiEvents *events);
} ProcessorType;

typedef struct Processor Processor;
Processor *processor_new(const Builder *outer, const ConfigNode *name); // NULL after an error
void processor_apply(Processor *processor, Arena *arena, Str event_name, GnmiEvents *events);

PRINTF(3, 4) void builder_error(const Builder *builder, const char *option, const char *format, ...);
#define builder_fail(builder, ...) (builder_error(builder, __VA_ARGS__), false)

// Fills an array with the items of a list of maps. NULL after an error.
void *builder_list(const Builder *builder, const ConfigNode *list, const Option *options, size_t item_size);

void pass_warn(const Pass *pass, const char *text);

// What these compile belongs to the chain. NULL after an error.
const Regex *builder_regex(const Builder *builder, const char *option, const char *pattern); // in Go's syntax
const Program *builder_condition(const Builder *builder, const char *jq);

typedef enum { TRUTH_ERROR = -1, TRUTH_NO, TRUTH_YES } Truth;
Truth jq_test(const Program *condition, const Pass *pass, const GnmiEvent *event);

// The subset of jq that conditions are written in, as a VRL program. Errors are ERR_CONFIG.
bool jq_translate(Arena *arena, Str jq, Str *vrl, Error *err);

typedef struct {
    TextList texts;
    VEC(const Regex *) regexes;
    uint32_t serial; // that no others have had
} Patterns;

bool patterns_match(const Patterns *patterns, const Pass *pass, Str text);
bool patterns_match_name(const Patterns *patterns, const Pass *pass, Str name);        // faster for text that recurs
Str pattern_replace(const Regex *regex, const Pass *pass, Str text, const char *with); // $1 and ${name} are groups

// How most processors say what they work on.
typedef struct {
    Patterns value_names, values, tag_names, tags, deletes;
    const char *jq;
    const Program *condition;
} Selector;

// For a processor whose struct starts with a Selector.
#define SELECT_VALUE_NAMES \
    OPTION_NAMED("value_names", Selector, value_names.texts, OPT_TEXTS, NULL, "Regexes for values' names.")
#define SELECT_VALUES \
    OPTION_NAMED("values", Selector, values.texts, OPT_TEXTS, NULL, "Regexes for values that are strings.")
#define SELECT_TAG_NAMES \
    OPTION_NAMED("tag_names", Selector, tag_names.texts, OPT_TEXTS, NULL, "Regexes for tags' names.")
#define SELECT_TAGS OPTION_NAMED("tags", Selector, tags.texts, OPT_TEXTS, NULL, "Regexes for tags' values.")
#define SELECT_ALL SELECT_VALUE_NAMES, SELECT_VALUES, SELECT_TAG_NAMES, SELECT_TAGS
#define SELECT_CONDITION OPTION_NAMED("condition", Selector, jq, OPT_TEXT, NULL, "A test of the event, in jq.")

bool selector_prepare(void *selector, Builder *builder);
bool selects_leaf(const Selector *selector, const Pass *pass, const Leaf *leaf);
bool selects_tag(const Selector *selector, const Pass *pass, const Object *tags, size_t index);

Str path_base(Str path);                          // Go's: the last element
bool datum_to_int(Datum datum, int64_t *integer); // cuts a fraction off

#define PROCESSORS(X)                                                                                     \
    X(add_tag, "Add tags to the events that match.")                                                      \
    X(allow, "Keep only the events that match.")                                                          \
    X(combine, "Run other processors, each on the events that meet its condition.")                       \
    X(convert, "Change the type of values.")                                                              \
    X(data_convert, "Change the unit of amounts of data.")                                                \
    X(date_string, "Write counts since 1970 as dates.")                                                   \
    X(delete, "Remove values and tags.")                                                                  \
    X(drop, "Drop the events that match.")                                                                \
    X(duration_convert, "Turn text such as `1w3d` into seconds.")                                         \
    X(extract_tags, "Make a tag of each named group of a regex.")                                         \
    X(group_by, "Join the events of a notification that share some tags.")                                \
    X(ieeefloat32, "Read four bytes, raw or in Base64, as a float.")                                      \
    X(merge, "Join the events of a notification.")                                                        \
    X(override_ts, "Give events the time at which they are processed.")                                   \
    X(rate_limit, "Drop events that follow another with the same tags too closely.")                      \
    X(strings, "Edit names and strings.")                                                                 \
    X(time_epoch, "Read dates as counts since 1970.")                                                     \
    X(to_tag, "Turn values into tags.")                                                                   \
    X(value_tag, "Copy a value to a tag of the notification's events that have all of its event's tags.") \
    X(value_tag_v2, "The same for later notifications too, until the value is deleted.")

#define DECLARE(name, help)                         \
    extern const Option name##_processor_options[]; \
    extern const ProcessorType name##_processor;
PROCESSORS(DECLARE)
#undef DECLARE

#define PROCESSOR(name, Struct, ...) \
    const ProcessorType name##_processor = {name##_processor_options, sizeof(Struct), __VA_ARGS__}
