// options.h: fills a struct of settings from a map in the config, by its table (base/option.h).
#pragma once

#include "base/option.h"
#include "base/vec.h"
#include "config/report.h"

typedef struct {
    const Option *options;
    void *settings; // zeroed
} OptionTarget;

// Each key of `map` must belong to one of the targets. `map` may be NULL, which gives the defaults. Every problem goes
// in the report, and `owner` ("sinks.out") says whose option it was.
bool options_parse(Arena *arena, const ConfigNode *map, const char *owner, const OptionTarget *targets, size_t count,
                   Report *report);

// Sets a field that holds one value, such as a flag's. The error says what was expected, and does not quote the text.
bool option_set(const Option *option, const char *text, void *field, Error *err);

// Lists the targets' options, with each OPT_INLINE replaced by its members. The first of a name hides the others.
typedef struct {
    const Option *option;
    void *field;
} OptionSlot;
typedef VEC(OptionSlot) OptionSlots;
OptionSlots options_list(Arena *arena, const OptionTarget *targets, size_t count);

void option_print_choices(Buf *out, const Option *option, const char *separator);
