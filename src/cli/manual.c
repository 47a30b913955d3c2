// What is installed beside the program, from the tables that it runs on: the man page, and the shells' completions.
#include "cli/flags.h"

#include <stdio.h>

// A line of text for roff, to which a leading dot, a backslash and a hyphen mean something else.
static void print_line(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\\' || *text == '-')
            putchar('\\');
        putchar(*text == '\\' ? 'e' : *text);
    }
    putchar('\n');
}

static void print_flags(Arena *arena, const Option *table)
{
    OptionSlots flags = options_list(arena, &(OptionTarget){table}, 1);
    VEC_EACH (slot, &flags) {
        const Option *flag = slot->option;
        if (!flag_is_offered(flag))
            continue;
        Buf usage = {.arena = arena};
        flag_print_usage(&usage, flag);
        fputs(".TP\n.B\n", stdout);
        print_line(buf_text(&usage));
        print_line(flag->help);
        if (flag->fallback)
            print_line(arena_format(arena, "The default is %s.", flag->fallback));
        if (flag->variable)
            print_line(arena_format(arena, "Or set %s.", flag->variable));
    }
}

static bool manual_run(__attribute__((unused)) void *self, const Invocation *call, __attribute__((unused)) Error *err)
{
    puts(".TH MILLRACE 1 \"\" \"millrace " MILLRACE_VERSION "\"\n"
         ".nh\n.ad l\n" // a flag or a variable must not be split
         ".SH NAME\nmillrace \\- get telemetry into ClickHouse\n"
         ".SH SYNOPSIS\n.B millrace\n[COMMAND] [FLAGS]\n"
         ".SH DESCRIPTION\nWith no command, run is meant. Results go to stdout, and the log to stderr.\n"
         ".SH FLAGS OF EVERY COMMAND");
    print_flags(call->arena, common_flags);
    puts(".SH CONFIG FLAGS");
    print_flags(call->arena, config_flags);
    puts(".SH COMMANDS");
    for (const Command *const *each = commands; *each; each++) {
        const Command *command = *each;
        puts(".SS");
        print_line(arena_format(call->arena, "%s %s", command->name, command->arguments ? command->arguments : ""));
        print_line(command->help);
        if (command->takes_config)
            puts("Takes the config flags.");
        print_flags(call->arena, command->options);
    }
    puts(".SH EXIT STATUS\n0 for success, 78 for a bad config or command line, and 1 for a failure at run time.\n"
         ".SH FILES\n"
         ".TP\n.I \\(ti/.local/share/millrace\nThe data folder, unless XDG_DATA_HOME, the config or a flag moves it.\n"
         ".TP\n.I /etc/millrace/millrace.yaml\nThe config of the Debian package's service.\n"
         ".TP\n.I /var/lib/millrace\nThat service's data folder.\n"
         ".SH SEE ALSO\nThe manual, in share/doc/millrace of the installation.");
    return true;
}

static void offer(Str typed, Str word)
{
    if (str_starts_with(word, typed))
        printf("%.*s\n", STR_ARG(word));
}

// `usage` is what --help shows for a value. It lists the choices if it is like "text|json".
static void offer_choices(Str typed, Str usage)
{
    if (!str_find(usage, STR("|")) || str_find(usage, STR(" ")))
        return;
    for (Str choice; str_next(&usage, '|', &choice);)
        offer(typed, choice);
}

static OptionSlots flags_of(Arena *arena, const Command *command)
{
    OptionTarget targets[] = {{command->options}, {command->takes_config ? config_flags : NULL}, {common_flags}};
    return options_list(arena, targets, COUNT(targets));
}

// The flags, or with `awaiting`, the values of that one.
static void offer_flags(Arena *arena, Str typed, OptionSlots flags, const char *awaiting)
{
    VEC_EACH (slot, &flags) {
        Buf usage = {.arena = arena};
        flag_print_usage(&usage, slot->option);
        Str rest = str_of(strstr(buf_text(&usage), "--")), name;
        if (!flag_is_offered(slot->option) || !str_next_word(&rest, &name))
            continue;
        if (!awaiting)
            offer(typed, name);
        else if (str_is(name, awaiting))
            offer_choices(typed, str_trim(rest));
    }
}

// The arguments are the words on the line; the last is the one being typed.
static bool complete_run(__attribute__((unused)) void *self, const Invocation *call, __attribute__((unused)) Error *err)
{
    Arena *arena = call->arena;
    TextList words = call->arguments;
    Str typed = str_of(words.items[--words.count]), offered = {0};
    const Command *named = &run_command;
    Buf before = {.arena = arena}; // the words that are neither flags nor their values
    size_t at = 0;
    for (size_t span; at < words.count; at += MAX(span, 1)) {
        if ((span = flags_span(flags_of(arena, named), words, at)) > 0)
            continue;
        buf_format(&before, "%s ", words.items[at]);
        for (const Command *const *each = commands; *each; each++)
            if (str_eq(str_trim(buf_str(&before)), str_of((*each)->name)))
                named = *each;
    }
    if (at > words.count || str_starts_with(typed, STR("-"))) {
        offer_flags(arena, typed, flags_of(arena, named), at > words.count ? words.items[words.count - 1] : NULL);
        return true;
    }
    if (named->arguments && str_eq(str_trim(buf_str(&before)), str_of(named->name)))
        offer_choices(typed, str_of(named->arguments));
    for (const Command *const *each = commands; *each; each++) {
        Str name = str_of((*each)->name), next;
        if (str_consume(&name, buf_str(&before)) && str_next_word(&name, &next) && !str_eq(next, offered))
            offer(typed, offered = next);
    }
    return true;
}

const Command manual_command = {.name = "manual", .help = "Print the man page.", .run = manual_run};

const Command complete_command = {
    .name = "complete",
    .help = "For a shell: print the commands or flags that the last word could become.",
    .arguments = "-- WORD...",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .run = complete_run,
};
