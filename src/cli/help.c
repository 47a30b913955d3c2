#include "cli/help.h"

#include "cli/flags.h"

enum { HELP_COLUMN = 32, LINE_WIDTH = 100 };

// A term, and beside it a text that is folded to fit.
static void print_entry(Buf *out, Str term, Str text)
{
    size_t line = out->len;
    buf_format(out, "  %.*s", STR_ARG(term));
    bool first = true;
    for (Str word; str_next_word(&text, &word); first = false) {
        if (out->len - line + word.len >= LINE_WIDTH || (first && out->len - line + 2 > HELP_COLUMN)) {
            buf_add_char(out, '\n');
            line = out->len;
        }
        size_t column = out->len - line;
        buf_format(out, "%*s%.*s", column < HELP_COLUMN ? (int)(HELP_COLUMN - column) : 1, "", STR_ARG(word));
    }
    buf_add_char(out, '\n');
}

static void print_flags(Buf *out, const char *heading, const Option *table)
{
    AUTO(arena_free) Arena arena = {0};
    OptionSlots flags = options_list(&arena, &(OptionTarget){table}, 1);
    if (flags.count > 0)
        buf_format(out, "\n%s:\n", heading);
    VEC_EACH (slot, &flags) {
        const Option *flag = slot->option;
        if (!flag_is_offered(flag))
            continue;
        Buf term = {.arena = &arena}, text = {.arena = &arena};
        buf_add_text(&term, flag->letter ? "" : "    ");
        flag_print_usage(&term, flag);
        buf_add_text(&text, flag->help);
        if (flag->fallback)
            buf_format(&text, " [default: %s]", flag->fallback);
        if (flag->variable)
            buf_format(&text, " [$%s]", flag->variable);
        print_entry(out, buf_str(&term), buf_str(&text));
    }
}

void help_print_overview(Buf *out)
{
    buf_add_text(out, "millrace gets telemetry into ClickHouse.\n\n"
                      "Usage: millrace [COMMAND] [FLAGS]\n\n"
                      "Commands:\n");
    for (const Command *const *command = commands; *command; command++)
        print_entry(out, str_of((*command)->name), str_of((*command)->help));
    print_flags(out, "Flags of every command", common_flags);
    buf_add_text(out, "\nWith no command, `run` is meant: millrace -c FILE\n"
                      "`millrace COMMAND --help` lists a command's own flags.\n");
}

void help_print_command(Buf *out, const Command *command)
{
    buf_format(out, "%s\n\nUsage: millrace %s [FLAGS]%s%s\n", command->help, command->name,
               command->arguments ? " " : "", command->arguments ? command->arguments : "");
    print_flags(out, "Flags", command->options);
    print_flags(out, "Config flags", command->takes_config ? config_flags : NULL);
    print_flags(out, "Flags of every command", common_flags);
}
