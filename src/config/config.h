// config.h: the user's files, read and merged into one tree.
#pragma once

#include "base/option.h"
#include "base/timestamp.h"
#include "config/lowering.h"
#include "event/event.h"
#include "net/options.h"

// The names of the fields that sources add to a log.
typedef struct {
    const char *message_key, *timestamp_key, *host_key, *source_type_key, *metadata_key;
} LogSchema;

// The top-level options.
typedef struct {
    const char *data_dir; // never NULL: --data-dir, else the config's, else the user's XDG data folder
    const char *timezone;
    const Zone *zone; // of `timezone`; the host's by default
    LogSchema log_schema;
    const char *hostname;

    size_t memory_bytes;
    struct {
        size_t max_bytes, rejects_max_bytes, min_free_bytes;
    } spool;
    struct {
        size_t memory_bytes;
    } embedded;
    struct {
        bool enabled, require_healthy;
    } healthchecks;
    struct {
        bool enabled;
        const char *address;
        TextList hosts;
    } api;
    ProxyOptions proxy;
    enum { WILDCARDS_STRICT, WILDCARDS_RELAXED } wildcard_matching;
    const ConfigNode *acknowledgements, *log_namespace; // only checked
    const ConfigNode *tests, *secret;
} Globals;

// What the command line says about where the config is and how to read it.
typedef struct ConfigInput {
    TextList files;                              // may hold globs and comma lists
    TextList yaml_files, toml_files, json_files; // the same, whatever their extensions say
    TextList folders;                            // --config-dir
    const char *text;                            // YAML to use if there are no files or folders
    const char *data_dir;
    bool no_expansion; // leave ${VARIABLES} alone
    bool allow_empty;  // no sources or no sinks is not an error

    bool is_only_checked;           // it will not be run, so a dialect can do without what only a command line gives
    const Dialect *const *dialects; // other tools' files to recognise; ends with NULL
    // If set, it is asked for each variable as written, and a text that it gives stands in for the value.
    const char *(*stand_in)(void *context, Str written, const char *value);
    // With it: the text with the values in place of their stand-ins, or NULL if one is unset. Only for making choices.
    const char *(*reveal)(void *context, const char *text);
    void *context; // the command's, for those two or for a dialect
} ConfigInput;

typedef struct {
    Arena arena;
    Globals globals;
    const ConfigNode *root;
    const ConfigNode *sources, *transforms, *sinks, *enrichment_tables; // maps by id; never NULL
    TextList paths;       // of the files and folders read, for --watch-config
    Expansions variables; // those that were expanded, for Report.hidden
    bool allow_empty;
} Config;

// NULL if the report gained an error.
Config *config_load(const ConfigInput *input, Report *report);
void config_free(Config *config);

// The tree of some YAML or JSON that is not a config, so no variables are expanded. NULL if it is bad.
ConfigNode *config_read_text(Arena *arena, const char *name, Str text, bool is_json, Report *report);

bool config_is_given(const ConfigInput *input); // whether it names any file or folder

// The data folder of a user who names none.
const char *config_default_data_dir(Arena *arena);

extern const Option global_options[]; // of Globals

// Checks of options that stand both at the top level and in components. The node may be NULL.
void config_check_acknowledgements(Arena *arena, const ConfigNode *node, const char *name, Report *report);
void config_check_log_namespace(const ConfigNode *node, const char *name, Report *report);
