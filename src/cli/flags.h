// flags.h: the command line, read by the same option tables that describe it in --help.
#pragma once

#include "cli/command.h"
#include "config/options.h"

// The flags that every command takes.
typedef struct {
    const char *data_dir;
    uint64_t verbose, quiet;
    enum { LOG_FORMAT_TEXT, LOG_FORMAT_JSON } log_format;
    const char *color;
    bool help, version;
} CommonFlags;

extern const Option common_flags[]; // of CommonFlags
extern const Option config_flags[]; // of ConfigInput

// How many of the arguments from `at` on belong to a flag: 0 if that one is no flag, 2 if a value follows it.
size_t flags_span(OptionSlots flags, TextList arguments, size_t at);

// Fills the flags' fields from the arguments, else the environment, else their defaults. The first flag of a name or a
// letter wins. What is not a flag goes in `rest`; and if `files` is the field of a flag, also counts as given with that
// flag.
bool flags_parse(Arena *arena, OptionSlots flags, TextList arguments, TextList *rest, TextList *files, Error *err);
TextList flags_split_at_commas(Arena *arena, TextList lists);
bool flags_check_required(OptionSlots flags, Error *err);

static inline bool flag_is_offered(const Option *flag)
{
    return flag->type != OPT_IGNORED && flag->type != OPT_REFUSED;
}
void flag_print_usage(Buf *out, const Option *flag); // "-c, --config FILE"
