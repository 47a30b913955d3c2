#include "cli/command.h"

#include "base/file.h"
#include "base/utf8.h"
#include "sinks/clickhouse/advice.h"

#include <stdio.h>

typedef struct {
    bool deny_warnings, no_environment, skip_healthchecks, json;
    TextList schema;
} Validate;

void command_check_sinks(const Graph *graph, Report *report)
{
    report->hidden = &graph->config->variables;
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

static void check_against_files(const Graph *graph, TextList paths, Arena *arena, Report *report)
{
    AUTO(definitions_release) Definitions tables = {0};
    size_t errors = report->errors;
    VEC_EACH (path, &paths) {
        Buf text = {.arena = arena};
        Error err;
        size_t before = tables.count;
        if (!file_read(*path, 16 * MIB, &text, &err))
            report_error(report, (Place){0}, "--schema: %s", err.text);
        else if (!ddl_read(arena, utf8_skip_bom(buf_str(&text)), &tables, &err))
            report_error(report, (Place){*path}, "%s", err.text);
        else if (tables.count == before)
            report_error(report, (Place){*path}, "it has no CREATE TABLE statement");
    }
    if (report->errors > errors)
        return;
    report->hidden = &graph->config->variables;
    VEC_EACH (component, &graph->components)
        if (as_clickhouse(*component))
            clickhouse_check_against(as_clickhouse(*component), &tables, (*component)->node->key_place, report);
}

static bool validate_run(void *self, const Invocation *call, Error *err)
{
    const Validate *validate = self;
    Report report = {.as_json = validate->json};
    ConfigInput input = call->config;
    input.is_only_checked = true;
    Graph *graph = command_build_graph(&input, &report);
    size_t components = graph ? graph->components.count : 0;
    if (graph && validate->schema.count > 0)
        check_against_files(graph, validate->schema, call->arena, &report);
    else if (graph && !validate->no_environment && !validate->skip_healthchecks)
        command_check_sinks(graph, &report);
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
    OPTION(Validate, schema, OPT_TEXTS, NULL,
           "Hold the events' types against the CREATE TABLE statements in this file, and contact no server.",
           .placeholder = "FILE"),
    OPTION(Validate, no_environment, OPT_BOOL, NULL, "Check the config alone, and contact no server."),
    OPTION(Validate, skip_healthchecks, OPT_BOOL, NULL, "The same."),
    OPTION(Validate, json, OPT_BOOL, NULL, "Print each error and warning on stdout, as a line of JSON."),
    {0},
};

const Command validate_command = {
    .name = "validate",
    .help = "Check a config without running it, and hold its events' types against the tables.",
    .arguments = "[FILE]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .arguments_are_configs = true,
    .size = sizeof(Validate),
    .options = options,
    .run = validate_run,
};
