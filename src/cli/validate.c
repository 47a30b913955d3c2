#include "cli/command.h"
#include "pipeline/sink.h"

#include <stdio.h>

typedef struct {
    bool deny_warnings, no_environment, skip_healthchecks, json;
} Validate;

static void check_sinks(const Graph *graph, Report *report)
{
    VEC_EACH (item, &graph->components) {
        const Component *component = *item;
        const SinkType *sink = (const SinkType *)component->type;
        if (component->type->kind == COMPONENT_SINK && sink->check)
            sink->check(component->self, component->node->key_place, report);
        Error err;
        if (component->type->kind == COMPONENT_SINK && !sink_check_health(component, &err))
            report_error(report, component->node->key_place, "%s", err.text);
    }
}

static bool validate_run(void *self, const Invocation *call, Error *err)
{
    const Validate *validate = self;
    Report report = {.as_json = validate->json};
    ConfigInput input = call->config;
    input.is_only_checked = true;
    Graph *graph = command_build_graph(&input, &report);
    size_t components = graph ? graph->components.count : 0;
    if (graph && !validate->no_environment && !validate->skip_healthchecks)
        check_sinks(graph, &report);
    if (graph)
        graph_free(graph);
    command_print_report(&report, err);
    if (report.errors > 0)
        return false;
    if (validate->deny_warnings && report.warnings > 0)
        return fail(err, ERR_CONFIG, "the config has warnings, and --deny-warnings was given");
    if (!validate->json)
        printf("The config is valid: %zu components, %zu warning%s.\n", components, report.warnings,
               report.warnings == 1 ? "" : "s");
    return true;
}

static const Option options[] = {
    OPTION(Validate, deny_warnings, OPT_BOOL, NULL, "Fail on warnings too.", .letter = 'd'),
    OPTION(Validate, no_environment, OPT_BOOL, NULL, "Check the config alone, and contact no server."),
    OPTION(Validate, skip_healthchecks, OPT_BOOL, NULL, "The same."),
    OPTION(Validate, json, OPT_BOOL, NULL, "Print each error and warning on stdout, as a line of JSON."),
    {0},
};

const Command validate_command = {
    .name = "validate",
    .help = "Check a config without running it.",
    .arguments = "[FILE]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .arguments_are_configs = true,
    .size = sizeof(Validate),
    .options = options,
    .run = validate_run,
};
