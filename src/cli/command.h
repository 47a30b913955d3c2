// command.h: a command of the `millrace` program. Each is one file, and one line of COMMANDS.
#pragma once

#include "pipeline/graph.h"

// What the command line says, beside the command's own flags.
typedef struct {
    Arena *arena;       // lives until the command returns
    TextList arguments; // those that are not flags
    ConfigInput config; // `data_dir` is set for every command that was given --data-dir
} Invocation;

typedef struct {
    const char *name; // may be two words: "rejects list"
    const char *help;
    const char *arguments; // for the usage line: "SQL", "[FILE]..."
    size_t min_arguments, max_arguments;
    bool takes_config;          // -c, --config-dir and the rest
    bool arguments_are_configs; // each is as if given with -c

    // Its flags, which fill a zeroed struct of this size. Both may be zero.
    size_t size;
    const Option *options;

    // After false, the error is printed unless its text is empty. The exit status is 78 for ERR_CONFIG, else 1.
    bool (*run)(void *self, const Invocation *call, Error *err);
} Command;

// X(name) stands for `const Command name_command`. --help keeps this order.
// clang-format off
#define COMMANDS(X) \
    X(run) \
    X(query) \
    X(db) \
    X(import_whisper) \
    X(import_serve) \
    X(migrate) \
    X(top) \
    X(tap) \
    X(validate) \
    X(schema) \
    X(doctor) \
    X(test) \
    X(vrl) \
    X(cube_run) \
    X(cube_verify) \
    X(cube_delete) \
    X(cube_list) \
    X(cube_valuehelp) \
    X(cube_generate) \
    X(spool) \
    X(spool_drop) \
    X(rejects_list) \
    X(rejects_replay) \
    X(rejects_drop) \
    X(simulate) \
    X(convert) \
    X(graph) \
    X(list) \
    X(reference) \
    X(manual) \
    X(complete) \
    /* the end */
// clang-format on

#define DECLARE_COMMAND(name) extern const Command name##_command;
COMMANDS(DECLARE_COMMAND)

extern const Command *const commands[];              // ends with NULL
extern const ComponentType *const component_types[]; // the same

typedef struct {
    const ComponentType **items;
    size_t count;
} TypeList;
TypeList component_types_of(Arena *arena, ComponentKind kind); // by name

// Load a config, or a config and its graph, and print errors and warnings on stderr. NULL after an error.
Config *command_load_config(const ConfigInput *input, Error *err);
Graph *command_load_graph(const ConfigInput *input, Error *err);

// The config if one was given, else one of defaults, for a command that runs none of its components.
Config *command_load_settings(const Invocation *call, Error *err);

// The two halves of command_load_graph(). Printing frees the report's text, and sets `err` if it has errors.
Graph *command_build_graph(const ConfigInput *input, Report *report);
void command_print_report(Report *report, Error *err);

// --data-dir, else the `data_dir` of the config if one was given, else the default. NULL if that config is bad.
const char *command_data_dir(const Invocation *call, Error *err);

void command_print_json(Value value); // as one line on stdout

// For text from events or servers, which must not drive the terminal: control characters become blanks.
void command_print_plain(Str text);

void command_check_sinks(const Graph *graph, Report *report); // against their servers, as `validate` does

extern const char default_config[]; // what runs if no config is given
