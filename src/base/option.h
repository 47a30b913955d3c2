// option.h: a table that describes a struct of settings. Parsing, validation, --help and the reference all walk it.
// Defaults are text, and go through the parser that the user's text does. A table ends with {0}.
#pragma once

#include "base/str.h"

// Texts are terminated, and live as long as the config.
typedef struct {
    const char **items;
    size_t count;
} TextList;

typedef struct {
    const char *name, *value;
} TextPair;

typedef struct {
    TextPair *items;
    size_t count;
} TextMap;

// Each names the C type of its field. An option with no default that the user leaves out stays zero.
typedef enum {
    OPT_BOOL,     // bool
    OPT_SWITCH,   // Switch: a boolean for which "not set" means something of its own
    OPT_COUNT,    // uint64_t
    OPT_FLOAT,    // double
    OPT_BYTES,    // size_t, from "1024" or "64KiB"
    OPT_SECONDS,  // int64_t milliseconds, from "15" or "0.25"
    OPT_DURATION, // int64_t milliseconds, from "1h30m" or "250ms", as Go and Prometheus write them
    OPT_TEXT,     // const char *
    OPT_SECRET,   // const char *, never shown in a message
    OPT_STR,      // Str, for a text that may hold NUL, such as a delimiter
    OPT_CHOICE,   // an enum: the index in `choices`
    OPT_TEXTS,    // TextList; a default has commas between its items
    OPT_TEXT_MAP, // TextMap
    OPT_GROUP,    // a struct, described by `group`; its defaults apply even if the user leaves it out
    OPT_SECTION,  // a pointer to such a struct; NULL if the user leaves it out
    OPT_INLINE,   // such a struct whose options stand beside ours, under no name of their own
    OPT_NODE,     // const ConfigNode *, for the component to read itself; a `group` only documents it
    OPT_TALLY,    // uint64_t: how many times a flag was given
    OPT_IGNORED,  // no field: accepted with a warning, and `help` says why it has no effect here
    OPT_REFUSED,  // no field: an error by name, and `help` says what to use instead
} OptionType;

typedef enum { SWITCH_UNSET, SWITCH_OFF, SWITCH_ON } Switch;

typedef struct Option {
    const char *name;
    size_t offset, size;
    const char *fallback; // the default, or NULL
    const char *help;
    OptionType type;

    bool required;
    bool positive;              // zero is refused
    char letter;                // of a flag
    const char *alias;          // an older name that works too
    const char *const *choices; // ends with NULL
    const char *lacking;        // choices that Vector has and millrace does not, with blanks between them
    const struct Option *group;
    size_t group_size; // for OPT_SECTION

    // For the command line, where `data_dir` is written --data-dir and an OPT_TEXTS may be repeated.
    const char *variable;    // in the environment; the flag wins over it
    const char *placeholder; // for --help: "FILE"
} Option;

// After the help come any of the later members, by name:
//     OPTION(File, include, OPT_TEXTS, NULL, "...", .required = true)
#define OPTION(Struct, field, ...) OPTION_NAMED(#field, Struct, field, __VA_ARGS__)
#define OPTION_NAMED(name_, Struct, field, type_, fallback_, ...)                                      \
    {                                                                                                  \
        .name = (name_), .type = (type_), .offset = offsetof(Struct, field),                           \
        .size = sizeof(__typeof__(((Struct *)0)->field)), .fallback = (fallback_), .help = __VA_ARGS__ \
    }
#define OPTION_INLINE(Struct, field, table) OPTION(Struct, field, OPT_INLINE, NULL, "", .group = (table))
// A group whose table describes fields of the same struct.
#define OPTION_SUBTABLE(name_, help_, table)                                  \
    {                                                                         \
        .name = (name_), .type = OPT_GROUP, .help = (help_), .group = (table) \
    }
#define OPTION_IGNORED(name_, why)                          \
    {                                                       \
        .name = (name_), .type = OPT_IGNORED, .help = (why) \
    }
// Ends a table for which Vector ignores unknown options: they get a warning instead of an error.
#define OPTION_OTHERS_IGNORED OPTION_IGNORED("*", "")
#define OPTION_REFUSED(name_, why)                          \
    {                                                       \
        .name = (name_), .type = OPT_REFUSED, .help = (why) \
    }
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
