#include "pipeline/program.h"

#include "base/fold.h"
#include "config/options.h"
#include "config/secret.h"
#include "pipeline/graph.h"

VrlSource source_of_node(const ConfigNode *scalar)
{
    Place place = scalar->text_place;
    return (VrlSource){place.file, str_of(scalar->text), place.line, place.column};
}

static void add_to_report(void *context, bool is_warning, VrlSource message)
{
    const Setup *setup = context;
    AUTO(buf_free) Buf text = {0};
    buf_add(&text, message.text);
    report_hide(&text, &setup->graph->config->variables);
    Place place = {message.file, message.line, message.column};
    (is_warning ? report_warning : report_error)(setup->report, place, "%s", buf_text(&text));
}

Program *setup_compile(Setup *setup, const VrlSource *sources, size_t count, VrlOptions options)
{
    if (!options.zone)
        options.zone = setup->globals->zone;
    options.tables = setup->graph->tables;
    const Expansions *variables = &setup->graph->config->variables;
    VEC_EACH (variable, variables)
        options.holds_secret |=
            secret_reference_len(str_of(variable->name)) && str_find(sources->text, str_of(variable->value));
    VrlMessages messages = {.divert = setup->report->as_json ? add_to_report : NULL, setup};
    Program *program = vrl_compile(sources, count, &options, &messages);
    if (!messages.divert) {
        report_hide(&messages.text, variables);
        buf_add(&setup->report->text, buf_str(&messages.text));
        setup->report->errors += messages.errors;
        setup->report->warnings += messages.warnings;
    }
    buf_free(&messages.text);
    return program;
}

bool setup_schema_path(Setup *setup, const char *name, EventPath *path)
{
    Error err;
    return !*name || path_parse(setup->arena, str_of(name), path, &err) ||
           refuse_at(setup->report, setup->node->place, "log_schema: %s", err.text);
}

typedef struct {
    enum { TEST_VRL, TEST_IS_LOG, TEST_IS_METRIC, TEST_IS_TRACE, TEST_DATADOG_SEARCH } type;
    const char *source;
} ConditionMap;

static const Option condition_options[] = {
    OPTION(ConditionMap, type, OPT_CHOICE, NULL, "The kind of test.", .required = true,
           CHOICES("vrl", "is_log", "is_metric", "is_trace", "datadog_search")),
    OPTION(ConditionMap, source, OPT_TEXT, NULL, "VRL that gives a boolean, or a Datadog search query."),
    OPTION_IGNORED("runtime", "there is only one"),
    {0},
};

// The search, as the VRL that does it.
static VrlSource search_as_vrl(Arena *arena, const ConfigNode *query)
{
    Buf text = {.arena = arena};
    buf_add_text(&text, "match_datadog_query(., \"");
    for (const char *at = query->text; *at; at++)
        buf_format(&text, "%s%c", strchr("\"\\{}", *at) ? "\\" : "", *at);
    buf_add_text(&text, "\")");
    return (VrlSource){query->place.file, buf_str(&text), query->place.line};
}

bool condition_prepare(Condition *condition, Setup *setup, const char *option, const ConfigNode *node)
{
    static const EventType types[] = {
        [TEST_IS_LOG] = EVENT_LOG, [TEST_IS_METRIC] = EVENT_METRIC, [TEST_IS_TRACE] = EVENT_TRACE};
    condition->component = setup->id;
    const char *owner = arena_format(setup->arena, "transforms.%s.%s", setup->id, option);
    ConditionMap map = {0};
    if (node->kind == NODE_MAP) {
        if (!options_parse(setup->arena, node, owner, &(OptionTarget){condition_options, &map}, 1, setup->report))
            return false;
        if (map.type != TEST_VRL && map.type != TEST_DATADOG_SEARCH) {
            condition->types = types[map.type];
            return true;
        }
        if (!map.source)
            return refuse_at(setup->report, node->place, "%s needs a `source`", owner);
        node = node_get(node, "source");
    }
    if (node->kind != NODE_SCALAR)
        return refuse_at(setup->report, node->place,
                         "%s must be VRL, such as '.level == \"error\"', or a map with a `type`", owner);
    VrlSource source = map.type == TEST_VRL ? source_of_node(node) : search_as_vrl(setup->arena, node);
    condition->program = setup_compile(setup, &source, 1, (VrlOptions){.is_condition = true});
    return condition->program != NULL;
}

void condition_release(Condition *condition) { vrl_free(condition->program); }

bool condition_test(const Condition *condition, Arena *arena, const Event *event, Error *failure)
{
    *failure->text = '\0';
    if (!condition->program)
        return event->type & condition->types;
    ArenaMark mark = arena_mark(arena);
    Event copy = *event;
    VrlRun run;
    VrlOutcome outcome = vrl_run(condition->program, arena, &copy, &run);
    if (outcome == VRL_FAILED)
        error_set(failure, ERR_DATA, "%s", vrl_explain(condition->program, &run, arena));
    arena_rewind(arena, mark);
    return outcome == VRL_DONE && run.result.kind == VALUE_BOOL && as_bool(run.result);
}

bool condition_holds(Condition *condition, Arena *arena, const Event *event)
{
    Error failure;
    bool holds = condition_test(condition, arena, event, &failure);
    if (*failure.text)
        log_folded(condition->component, cause_of(str_of(failure.text)),
                   "a condition failed, and counts as false: %s. Handle the error with `??`", failure.text);
    return holds;
}
