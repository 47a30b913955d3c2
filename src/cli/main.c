#include "base/log.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "clickhouse/embedded.h"
#include "dialects/dialect.h"

#include <signal.h>
#include <stdio.h>
#include <sysexits.h>

#define LIST(name) &name##_command,
const Command *const commands[] = {COMMANDS(LIST) NULL};

typedef struct {
    const Command *command;
    bool named; // by the user, and not by default
    void *self;
    CommonFlags common;
    Invocation call;
} CommandLine;

static const Command *find_command(const char *name)
{
    for (const Command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}

static OptionSlots list_flags(CommandLine *line)
{
    const Command *command = line->command;
    OptionTarget targets[] = {
        {command ? command->options : NULL, line->self},
        {!command || command->takes_config ? config_flags : NULL, &line->call.config},
        {common_flags, &line->common},
    };
    return options_list(line->call.arena, targets, COUNT(targets));
}

// Removes the first argument that is neither a flag nor a flag's value, and returns it; NULL if there is none.
static const char *take_word(OptionSlots flags, TextList *arguments)
{
    for (size_t at = 0, span; at < arguments->count; at += span) {
        if ((span = flags_span(flags, *arguments, at)) == 0) {
            const char *word = arguments->items[at];
            VEC_REMOVE(arguments, at, 1);
            return word;
        }
    }
    return NULL;
}

// The first command whose name is this word and another.
static const Command *find_family(const char *word)
{
    for (const Command *const *command = commands; *command; command++) {
        Str name = str_of((*command)->name);
        if (str_consume(&name, str_of(word)) && str_consume(&name, STR(" ")))
            return *command;
    }
    return NULL;
}

static bool choose_command(CommandLine *line, TextList *arguments, Error *err)
{
    line->command = find_command("run");
    OptionSlots flags = list_flags(line);
    const char *name = take_word(flags, arguments);
    if (name && strcmp(name, "help") == 0) {
        line->common.help = true;
        name = take_word(flags, arguments);
    }
    if (!name)
        return true;
    if (find_family(name)) {
        const char *second = take_word(flags, arguments);
        if (!second && !find_command(name))
            return fail(err, ERR_CONFIG, "`millrace %s` needs a second word, as in `millrace %s`", name,
                        find_family(name)->name);
        name = second ? arena_format(line->call.arena, "%s %s", name, second) : name;
    }
    line->named = true;
    if ((line->command = find_command(name)))
        return true;
    Suggestion suggestion = {.typed = str_of(name)};
    for (const Command *const *command = commands; *command; command++)
        suggestion_offer(&suggestion, str_of((*command)->name));
    return fail(err, ERR_CONFIG, "unknown command %s%s", quoted(suggestion.typed).text,
                suggestion_is_close(&suggestion) ? report_hint(&suggestion).text : "; `millrace --help` lists them");
}

static void configure_log(const CommonFlags *flags)
{
    static const char *const names[] = {"debug", "info", "warn", "error", "off"};
    LogLevel level = flags->quiet ? LOG_INFO + MIN(flags->quiet, 3) : flags->verbose ? LOG_DEBUG : LOG_INFO;
    const char *asked = getenv("VECTOR_LOG");
    for (size_t i = 0; asked && !flags->quiet && !flags->verbose && i < COUNT(names); i++)
        if (str_eq_nocase(str_of(asked), str_of(names[i])))
            level = (LogLevel)i;
    log_configure(level, flags->log_format == LOG_FORMAT_JSON);
}

static bool print_about(const CommandLine *line)
{
    Buf text = {.arena = line->call.arena};
    if (line->common.version)
        buf_add_text(&text, "millrace " MILLRACE_VERSION "\n");
    else if (line->named)
        help_print_command(&text, line->command);
    else
        help_print_overview(&text);
    fputs(buf_text(&text), stdout);
    return true;
}

static bool check_arguments(const Command *command, TextList arguments, Error *err)
{
    if (arguments.count < command->min_arguments)
        return fail(err, ERR_CONFIG, "an argument is missing: millrace %s %s", command->name, command->arguments);
    if (arguments.count > command->max_arguments)
        return fail(err, ERR_CONFIG, "unexpected argument %s; see `millrace %s --help`",
                    quoted(str_of(arguments.items[command->max_arguments])).text, command->name);
    return true;
}

static bool dispatch(Arena *arena, TextList arguments, Error *err)
{
    CommandLine line = {.call = {arena, .config.dialects = dialects}};
    if (!choose_command(&line, &arguments, err))
        return false;
    line.self = arena_zeroed(arena, line.command ? line.command->size : 0);
    OptionSlots flags = list_flags(&line);
    TextList *files = line.command && line.command->arguments_are_configs ? &line.call.config.files : NULL;
    if (!flags_parse(arena, flags, arguments, &line.call.arguments, files, err))
        return false;
    if (line.common.help || line.common.version || !line.command)
        return print_about(&line);
    if (line.common.data_dir && !*line.common.data_dir)
        return fail(err, ERR_CONFIG, "--data-dir is empty");
    configure_log(&line.common);
    line.call.config.data_dir = line.common.data_dir;
    return flags_check_required(flags, err) && check_arguments(line.command, line.call.arguments, err) &&
           line.command->run(line.self, &line.call, err);
}

int main(int argc, char **argv)
{
    embedded_main(argc, argv);
    // A peer that hangs up is an error to handle where the write fails.
    signal(SIGPIPE, SIG_IGN);

    AUTO(arena_free) Arena arena = {0};
    Error err = {0};
    if (dispatch(&arena, (TextList){(const char **)argv + 1, (size_t)argc - 1}, &err) &&
        ((fflush(stdout) == 0 && !ferror(stdout)) || fail_errno(&err, "writing the output")))
        return EXIT_SUCCESS;
    if (err.text[0] && log_is_json())
        log_error(NULL, "%s", err.text);
    else if (err.text[0])
        fprintf(stderr, "millrace: %s\n", err.text);
    return err.kind == ERR_CONFIG ? EX_CONFIG : EXIT_FAILURE;
}
