#include "cli/flags.h"

#include "base/log.h"
#include "base/number.h"

const Option common_flags[] = {
    OPTION(CommonFlags, data_dir, OPT_TEXT, NULL,
           "Where the spool, the rejects and the embedded ClickHouse are kept. Overrides the config's `data_dir`.",
           .placeholder = "DIR"),
    OPTION(CommonFlags, verbose, OPT_TALLY, NULL, "Log details too.", .letter = 'v'),
    OPTION(CommonFlags, quiet, OPT_TALLY, NULL,
           "Log only warnings and errors; twice, only errors; three times, nothing.", .letter = 'q'),
    OPTION(CommonFlags, log_format, OPT_CHOICE, "text", "How log lines are written.", CHOICES("text", "json"),
           .variable = "VECTOR_LOG_FORMAT"),
    OPTION(CommonFlags, color, OPT_TEXT, NULL, "Accepted for compatibility; the log has no colours.",
           .placeholder = "WHEN"),
    OPTION(CommonFlags, help, OPT_BOOL, NULL, "Print help.", .letter = 'h'),
    OPTION(CommonFlags, version, OPT_BOOL, NULL, "Print the version.", .letter = 'V'),
    {.name = "internal_log_rate_limit",
     .type = OPT_IGNORED,
     .help = "repeated messages are always folded.",
     .letter = 'i',
     .placeholder = "SECONDS"},
    {0},
};

#define FILES_FLAG(name, field, ...) OPTION_NAMED(name, ConfigInput, field, OPT_TEXTS, NULL, __VA_ARGS__)

const Option config_flags[] = {
    FILES_FLAG("config", files,
               "A config file, a glob, or several with commas between. The extension gives the format.", .letter = 'c',
               .variable = "VECTOR_CONFIG", .placeholder = "FILE"),
    FILES_FLAG("config_dir", folders, "A folder of config files.", .letter = 'C', .variable = "VECTOR_CONFIG_DIR",
               .placeholder = "DIR"),
    FILES_FLAG("config_yaml", yaml_files, "A config file to read as YAML.", .variable = "VECTOR_CONFIG_YAML",
               .placeholder = "FILE"),
    FILES_FLAG("config_toml", toml_files, "A config file to read as TOML.", .variable = "VECTOR_CONFIG_TOML",
               .placeholder = "FILE"),
    FILES_FLAG("config_json", json_files, "A config file to read as JSON.", .variable = "VECTOR_CONFIG_JSON",
               .placeholder = "FILE"),
    OPTION_NAMED("disable_env_var_interpolation", ConfigInput, no_expansion, OPT_BOOL, NULL,
                 "Leave `$NAME` and `${NAME}` in the config as they are.",
                 .variable = "VECTOR_DISABLE_ENV_VAR_INTERPOLATION"),
    OPTION_NAMED("allow_empty_config", ConfigInput, allow_empty, OPT_BOOL, NULL,
                 "Accept a config that has no sources or no sinks.", .variable = "VECTOR_ALLOW_EMPTY_CONFIG"),
    OPTION_IGNORED("dangerously_allow_env_var_interpolation", "variables are expanded by default."),
    {0},
};

typedef struct {
    Arena *arena;
    OptionSlots flags;
    bool *given; // by flag
    TextList arguments;
    size_t next;
} Reader;

// An ignored or refused flag takes a value if it has a placeholder for one.
static bool takes_value(const Option *flag)
{
    if (!flag_is_offered(flag))
        return flag->placeholder != NULL;
    return flag->type != OPT_BOOL && flag->type != OPT_TALLY;
}

// "--data-dir" for `data_dir`.
static Quoted long_name(const char *name)
{
    Quoted out = {"--"};
    for (size_t i = 0; name[i]; i++)
        out.text[i + 2] = (char)(name[i] == '_' ? '-' : name[i]);
    return out;
}

static bool is_flag(const char *argument) { return argument[0] == '-' && argument[1] && !is_digit(argument[1]); }

// `name` is "--data-dir" or "-c".
static OptionSlot *find_flag(OptionSlots flags, Str name)
{
    VEC_EACH (slot, &flags) {
        const Option *flag = slot->option;
        if (str_is(name, long_name(flag->name).text) || (flag->alias && str_is(name, long_name(flag->alias).text)) ||
            (name.len == 2 && name.ptr[1] == flag->letter))
            return slot;
    }
    return NULL;
}

size_t flags_span(OptionSlots flags, TextList arguments, size_t at)
{
    const char *argument = arguments.items[at];
    if (!is_flag(argument))
        return 0;
    const OptionSlot *slot = find_flag(flags, str_of(argument));
    for (const char *letter = argument + 1; *letter && argument[1] != '-'; letter++) {
        slot = find_flag(flags, (Str){(char[]){'-', *letter}, 2});
        if (slot && takes_value(slot->option) && letter[1])
            return 1;
    }
    return slot && takes_value(slot->option) ? 2 : 1;
}

static void append(Arena *arena, TextList *list, const char *text)
{
    const char **items = ARENA_ARRAY(arena, const char *, list->count + 1);
    mem_copy(items, list->items, list->count * sizeof *items);
    items[list->count] = text;
    *list = (TextList){items, list->count + 1};
}

static bool set_flag(Arena *arena, OptionSlot slot, Str name, const char *value, Error *err)
{
    switch (slot.option->type) {
    case OPT_REFUSED: return fail(err, ERR_CONFIG, "%.*s is not supported: %s", STR_ARG(name), slot.option->help);
    case OPT_IGNORED: log_warn(NULL, "%.*s has no effect: %s", STR_ARG(name), slot.option->help); return true;
    case OPT_TALLY: ++*(uint64_t *)slot.field; return true;
    case OPT_TEXTS: append(arena, slot.field, value); return true;
    default:
        return option_set(slot.option, value, slot.field, err) ||
               fail_in(err, "%.*s %s", STR_ARG(name), quoted(str_of(value)).text);
    }
}

static bool refuse_unknown(const Reader *reader, Str name, Error *err)
{
    Suggestion suggestion = {.typed = name};
    VEC_EACH (slot, &reader->flags)
        suggestion_offer(&suggestion, arena_copy(reader->arena, str_of(long_name(slot->option->name).text)));
    return fail(err, ERR_CONFIG, "unknown flag %s%s", quoted(name).text,
                suggestion_is_close(&suggestion) ? report_hint(&suggestion).text : "; --help lists them");
}

// `value` is what was attached to the flag, or NULL.
static bool read_flag(Reader *reader, Str name, const char *value, Error *err)
{
    OptionSlot *slot = find_flag(reader->flags, name);
    if (!slot)
        return refuse_unknown(reader, name, err);
    if (!value && takes_value(slot->option)) {
        if (reader->next == reader->arguments.count)
            return fail(err, ERR_CONFIG, "%.*s needs a value", STR_ARG(name));
        value = reader->arguments.items[reader->next++];
    }
    reader->given[slot - reader->flags.items] = true;
    return set_flag(reader->arena, *slot, name, value ? value : "true", err);
}

// "-vv", "-c FILE", "-cFILE" or "-c=FILE"
static bool read_letters(Reader *reader, const char *letters, Error *err)
{
    for (; *letters; letters++) {
        Str name = {(char[]){'-', *letters}, 2};
        const OptionSlot *slot = find_flag(reader->flags, name);
        if (slot && takes_value(slot->option) && letters[1])
            return read_flag(reader, name, letters + 1 + (letters[1] == '='), err);
        if (!read_flag(reader, name, NULL, err))
            return false;
    }
    return true;
}

static bool read_long(Reader *reader, const char *argument, Error *err)
{
    const char *equals = strchrnul(argument, '=');
    return read_flag(reader, str_span(argument, equals), *equals ? equals + 1 : NULL, err);
}

static bool read_absent(Arena *arena, OptionSlot slot, Error *err)
{
    const Option *flag = slot.option;
    const char *value = flag->variable ? getenv(flag->variable) : NULL;
    if (value && *value)
        return set_flag(arena, slot, str_of(flag->variable), value, err);
    return !flag->fallback || set_flag(arena, slot, str_of(flag->name), flag->fallback, err);
}

bool flags_parse(Arena *arena, OptionSlots flags, TextList arguments, TextList *rest, TextList *files, Error *err)
{
    Reader reader = {arena, flags, ARENA_ARRAY(arena, bool, flags.count), arguments};
    *rest = (TextList){ARENA_ARRAY(arena, const char *, arguments.count)};
    for (bool flags_ended = false; reader.next < arguments.count;) {
        const char *argument = arguments.items[reader.next++];
        if (flags_ended || !is_flag(argument))
            rest->items[rest->count++] = argument;
        else if (strcmp(argument, "--") == 0)
            flags_ended = true;
        else if (!(argument[1] == '-' ? read_long(&reader, argument, err) : read_letters(&reader, argument + 1, err)))
            return false;
    }
    for (size_t i = 0; i < flags.count; i++) {
        if (files && flags.items[i].field == files && rest->count > 0)
            VEC_EACH (file, rest)
                append(arena, files, *file);
        else if (!reader.given[i] && !read_absent(arena, flags.items[i], err))
            return false;
    }
    return true;
}

TextList flags_split_at_commas(Arena *arena, TextList lists)
{
    VEC(const char *) names = {0};
    VEC_EACH (list, &lists)
        for (Str rest = str_of(*list), name; str_next(&rest, ',', &name);)
            VEC_PUSH_IN(arena, &names, arena_text(arena, str_trim(name)));
    return (TextList){names.items, names.count};
}

bool flags_check_required(OptionSlots flags, Error *err)
{
    static const char unset[sizeof(TextList)];
    VEC_EACH (slot, &flags)
        if (slot->option->required && memcmp(slot->field, unset, MIN(slot->option->size, sizeof unset)) == 0)
            return fail(err, ERR_CONFIG, "%s is required", long_name(slot->option->name).text);
    return true;
}

void flag_print_usage(Buf *out, const Option *flag)
{
    if (flag->letter)
        buf_format(out, "-%c, ", flag->letter);
    buf_add_text(out, long_name(flag->name).text);
    if (!takes_value(flag))
        return;
    buf_add_char(out, ' ');
    if (flag->placeholder)
        buf_add_text(out, flag->placeholder);
    else if (flag->type == OPT_CHOICE)
        option_print_choices(out, flag, "|");
    else
        buf_add_text(out, flag->type == OPT_SWITCH ? "true|false" : flag->type == OPT_COUNT ? "N" : "VALUE");
}
