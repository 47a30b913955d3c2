#include "cli/command.h"

#include <stdio.h>

typedef struct {
    enum { LIST_TEXT, LIST_JSON } format;
    bool json;
} List;

static void print_text(ComponentKind kind, TypeList types)
{
    static const char *const headings[] = {"Sources:", "\nTransforms:", "\nSinks:"};
    puts(headings[kind]);
    VEC_EACH (type, &types)
        printf("- %-16s %s\n", (*type)->name, (*type)->help);
}

static void print_json(ComponentKind kind, TypeList types)
{
    printf("%s\"%ss\":[", kind == COMPONENT_SOURCE ? "{" : ",", component_kind_name(kind));
    VEC_EACH (type, &types)
        printf("%s\"%s\"", type == types.items ? "" : ",", (*type)->name);
    fputs(kind == COMPONENT_SINK ? "]}\n" : "]", stdout);
}

static bool list_run(void *self, const Invocation *call, __attribute__((unused)) Error *err)
{
    const List *list = self;
    for (ComponentKind kind = COMPONENT_SOURCE; kind <= COMPONENT_SINK; kind++)
        (list->json || list->format == LIST_JSON ? print_json : print_text)(kind,
                                                                            component_types_of(call->arena, kind));
    return true;
}

static const Option options[] = {
    OPTION(List, format, OPT_CHOICE, "text", "The form of the list.", CHOICES("text", "json")),
    OPTION(List, json, OPT_BOOL, NULL, "The same as `--format json`."),
    {0},
};

const Command list_command = {
    .name = "list",
    .help = "List the types of sources, transforms and sinks.",
    .size = sizeof(List),
    .options = options,
    .run = list_run,
};
