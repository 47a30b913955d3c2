// The pages of docs/reference, from the tables that the program itself runs on.
#include "vrl/reference.h"
#include "cli/flags.h"
#include "pipeline/enrichment.h"
#include "pipeline/sink.h"
#include "transforms/steps/build.h"

#include <stdio.h>

// Rows of a Markdown table, and the options that get only a mention after it.
typedef struct {
    Arena *arena;
    Buf rows, ignored, refused;
} Table;

static void add_cell(Buf *row, const char *before, const char *text, const char *after)
{
    buf_add_text(row, before);
    for (; *text; text++) {
        if (*text == '\n')
            buf_add_text(row, "\\n");
        else
            buf_format(row, "%s%c", *text == '|' ? "\\" : "", *text);
    }
    buf_add_text(row, after);
}

static void add_default(Buf *row, const Option *option)
{
    if (option->fallback)
        add_cell(row, " `", *option->fallback ? option->fallback : "\"\"", "` |");
    else
        buf_add_text(row, option->required ? " required |" : " |");
}

static void add_type(Buf *row, const Option *option)
{
    static const char *const names[OPT_REFUSED + 1] = {[OPT_BOOL] = "boolean",      [OPT_SWITCH] = "boolean",
                                                       [OPT_COUNT] = "integer",     [OPT_FLOAT] = "number",
                                                       [OPT_BYTES] = "size",        [OPT_SECONDS] = "seconds",
                                                       [OPT_DURATION] = "duration", [OPT_TEXT] = "text",
                                                       [OPT_SECRET] = "text",       [OPT_STR] = "text",
                                                       [OPT_TEXTS] = "list",        [OPT_TEXT_MAP] = "map",
                                                       [OPT_GROUP] = "group",       [OPT_SECTION] = "optional group"};
    if (option->type == OPT_CHOICE) {
        buf_add_text(row, " `");
        option_print_choices(row, option, "`, `");
        buf_add_text(row, "` |");
    } else if (names[option->type] || option->group) {
        buf_format(row, " %s |", names[option->type] ? names[option->type] : names[OPT_GROUP]);
    } else {
        buf_add_text(row, " |");
    }
}

// True if the option gets no row.
static bool add_mention(Table *table, const Option *option, const char *name)
{
    if (flag_is_offered(option))
        return false;
    if (strcmp(option->name, "*") == 0)
        return true;
    Buf *list = option->type == OPT_IGNORED ? &table->ignored : &table->refused;
    buf_format(list, "%s`%s`", list->len > 0 ? ", " : "", name);
    return true;
}

static void add_options(Table *table, const char *prefix, const Option *options)
{
    OptionSlots slots = options_list(table->arena, &(OptionTarget){options}, 1);
    VEC_EACH (slot, &slots) {
        const Option *option = slot->option;
        const char *name = arena_format(table->arena, "%s%s", prefix, option->name);
        if (add_mention(table, option, name))
            continue;
        add_cell(&table->rows, "| `", name, "` |");
        add_type(&table->rows, option);
        add_default(&table->rows, option);
        add_cell(&table->rows, " ", option->help, "");
        if (option->alias)
            add_cell(&table->rows, " Also named `", option->alias, "`.");
        buf_add_text(&table->rows, " |\n");
        if (option->group)
            add_options(table, arena_format(table->arena, "%s.", name), option->group);
    }
}

static void add_flags(Table *table, const Option *flags)
{
    OptionSlots slots = options_list(table->arena, &(OptionTarget){flags}, 1);
    VEC_EACH (slot, &slots) {
        const Option *flag = slot->option;
        Buf usage = {.arena = table->arena};
        flag_print_usage(&usage, flag);
        if (add_mention(table, flag, buf_text(&usage)))
            continue;
        add_cell(&table->rows, "| `", buf_text(&usage), "` |");
        add_default(&table->rows, flag);
        add_cell(&table->rows, " ", flag->help, "");
        if (flag->variable)
            add_cell(&table->rows, " Or set `", flag->variable, "`.");
        buf_add_text(&table->rows, " |\n");
    }
}

static Table table_new(Arena *arena) { return (Table){arena, {.arena = arena}, {.arena = arena}, {.arena = arena}}; }

static void table_print(Table *table, const char *header)
{
    if (table->rows.len > 0)
        printf("\n%s\n%s", header, buf_text(&table->rows));
    if (table->ignored.len > 0)
        printf("\nAccepted with a warning, and without effect: %s.\n", buf_text(&table->ignored));
    if (table->refused.len > 0)
        printf("\nRefused: %s.\n", buf_text(&table->refused));
}

static void print_options(Arena *arena, const Option *options, const Option *more)
{
    Table table = table_new(arena);
    add_options(&table, "", options);
    add_options(&table, "", more);
    table_print(&table, "| Option | Type | Default | Meaning |\n|---|---|---|---|");
}

static void print_flags(Arena *arena, const Option *flags)
{
    Table table = table_new(arena);
    add_flags(&table, flags);
    table_print(&table, "| Flag | Default | Meaning |\n|---|---|---|");
}

static void print_title(const char *title)
{
    printf(
        "# %s\n\n<!-- Written by scripts/reference from the tables in the code. Change those, not this page. -->\n\n",
        title);
}

static void print_component(Arena *arena, const ComponentType *type)
{
    printf("\n## %s\n\n%s", type->name, type->help);
    if (type->alias)
        printf(" Also named `%s`.", type->alias);
    if (type->kind != COMPONENT_SOURCE)
        printf(" Takes %s.", event_types_name(type->takes ? type->takes : EVENT_ANY));
    if (type->gives)
        printf(" Gives %s.", event_types_name(type->gives));
    putchar('\n');
    print_options(arena, type->options, NULL);
}

static void print_components(Arena *arena, ComponentKind kind)
{
    static const char *const titles[] = {"Sources", "Transforms", "Sinks"};
    TypeList types = component_types_of(arena, kind);
    print_title(titles[kind]);
    VEC_EACH (type, &types)
        printf("%s[%s](#%s)", type == types.items ? "" : ", ", (*type)->name, (*type)->name);
    printf("\n\n[Configuration](../configuration.md) explains the types of values. Every %s has these options, "
           "unless its own table has one of the same name:\n",
           component_kind_name(kind));
    print_options(arena, common_options(kind), kind == COMPONENT_SINK ? sink_options : NULL);
    VEC_EACH (type, &types)
        print_component(arena, *type);
}

static void print_commands(Arena *arena)
{
    print_title("Commands");
    puts("With no command, `run` is meant. Results go to stdout, and the log to stderr. The exit status is 78 for a "
         "bad config or\ncommand line, and 1 for a failure at run time.\n\n"
         "Every command takes these flags, in any position:");
    print_flags(arena, common_flags);
    puts("\n## Config flags\n\nThose that name files or folders may be repeated.");
    print_flags(arena, config_flags);
    for (const Command *const *each = commands; *each; each++) {
        const Command *command = *each;
        printf("\n## %s\n\n`millrace %s [FLAGS]%s%s`\n\n%s%s\n", command->name, command->name,
               command->arguments ? " " : "", command->arguments ? command->arguments : "", command->help,
               command->takes_config ? " Takes the [config flags](#config-flags)." : "");
        print_flags(arena, command->options);
    }
}

static void print_globals(Arena *arena)
{
    print_title("Global options");
    puts("These stand at the top level of a config, beside `sources`, `transforms`, `sinks` and `enrichment_tables`.");
    print_options(arena, global_options, NULL);
    puts("\n## Enrichment tables\n\nEach entry of `enrichment_tables` has a `type`. See "
         "[Enrichment](../enrichment.md).");
    for (size_t i = 0; table_type_names[i]; i++) {
        printf("\n### %s\n", table_type_names[i]);
        print_options(arena, table_options[i], NULL);
    }
}

static void print_functions(Arena *arena)
{
    print_title("VRL functions");
    Buf text = {.arena = arena};
    functions_print_markdown(&text);
    fputs(buf_text(&text), stdout);
}

static void print_processors(Arena *arena)
{
    print_title("Processors");
    puts(
        "[Pipelines](../pipelines.md) explains conditions, templates and failures. Every processor has these options:");
    print_options(arena, step_options, NULL);
    for (const Processor *const *group = processor_groups; *group; group++)
        for (const Processor *processor = *group; processor->name; processor++) {
            printf("\n## %s\n\n%s\n", processor->name, processor->help);
            print_options(arena, processor->options, NULL);
        }
}

static bool reference_run(__attribute__((unused)) void *self, const Invocation *call, Error *err)
{
    const Option pages = {.type = OPT_CHOICE,
                          .size = sizeof(int),
                          CHOICES("sources", "transforms", "sinks", "commands", "globals", "functions", "processors")};
    enum { PAGE_COMMANDS = COMPONENT_SINK + 1, PAGE_GLOBALS, PAGE_FUNCTIONS, PAGE_PROCESSORS };
    int page;
    if (!option_set(&pages, call->arguments.items[0], &page, err))
        return false;
    if (page == PAGE_COMMANDS)
        print_commands(call->arena);
    else if (page == PAGE_GLOBALS)
        print_globals(call->arena);
    else if (page == PAGE_FUNCTIONS)
        print_functions(call->arena);
    else if (page == PAGE_PROCESSORS)
        print_processors(call->arena);
    else
        print_components(call->arena, (ComponentKind)page);
    return true;
}

const Command reference_command = {
    .name = "reference",
    .help = "Print a page of the reference, as Markdown: sources, transforms, sinks, commands, globals, functions or "
            "processors.",
    .arguments = "PAGE",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = reference_run,
};
