#include "cli/test/trial.h"

#include "cli/command.h"
#include "cli/test/expectation.h"
#include "cli/test/input.h"
#include "config/options.h"
#include "pipeline/rehearsal.h"
#include "pipeline/stage.h"

#include <fnmatch.h>

// It feeds every transform, so that none lacks an input, but the events go straight to the one that they name.
#define FEEDER "the test's inputs"

typedef struct {
    const char *name;
    const ConfigNode *input, *inputs_node, *outputs, *no_outputs_from;

    Arena *arena;
    Report *report;
    const ConfigNode *transforms;
    VEC(TestInput) inputs;
    ConfigNode *sinks;
    bool *is_fed, *is_read; // by the transform's place in the config
} Plan;

static const Option test_options[] = {
    OPTION(Plan, name, OPT_TEXT, NULL, "", .required = true),
    OPTION(Plan, input, OPT_NODE, NULL, ""),
    OPTION_NAMED("inputs", Plan, inputs_node, OPT_NODE, NULL, ""),
    OPTION(Plan, outputs, OPT_NODE, NULL, ""),
    OPTION(Plan, no_outputs_from, OPT_NODE, NULL, ""),
    {0},
};

static void feed(__attribute__((unused)) const void *self, const Batch *batch, Work *work)
{
    VEC_EACH (input, &((const Plan *)batch->context)->inputs)
        work_replay(work, &(Reject){str_of(input->insert_at), .event = input->event});
}

static const SourceType feeder = {.component = {COMPONENT_SOURCE, FEEDER, .gives = EVENT_ANY}, .decode = feed};

static ConfigNode *text_node(Arena *arena, const char *text, Place place)
{
    ConfigNode *node = node_new(arena, NODE_SCALAR, place);
    node->text = text;
    node->text_len = strlen(text);
    return node;
}

static void set_member(Arena *arena, ConfigNode *map, const char *key, const ConfigNode *value)
{
    ConfigNode *member = node_copy(arena, value);
    member->key = key;
    member->key_place = value->place;
    for (size_t i = 0; i < map->count; i++)
        if (strcmp(map->items[i]->key, key) == 0)
            VEC_REMOVE(map, i, 1);
    node_add(arena, map, member);
}

static const ConfigNode *as_list(Arena *arena, const ConfigNode *node)
{
    if (node && node->kind == NODE_LIST)
        return node;
    ConfigNode *list = node_new(arena, NODE_LIST, node ? node->place : (Place){0});
    if (node)
        node_add(arena, list, node_copy(arena, node));
    return list;
}

static void add_expectation(Plan *plan, const ConfigNode *output)
{
    Arena *arena = plan->arena;
    const ConfigNode *from = node_get(output, "extract_from");
    if (!from) {
        report_error(plan->report, output->place, "tests.outputs.extract_from is required");
        return;
    }
    ConfigNode *sink = node_copy(arena, output);
    set_member(arena, sink, "type", text_node(arena, expectation_sink.component.name, output->place));
    set_member(arena, sink, "inputs", as_list(arena, from));
    set_member(arena, plan->sinks, arena_format(arena, "outputs[%zu]", plan->sinks->count), sink);
}

static bool read_test(Plan *plan, const Globals *globals, const ConfigNode *test)
{
    Arena *arena = plan->arena;
    size_t errors = plan->report->errors;
    if (!options_parse(arena, test, "tests", &(OptionTarget){test_options, plan}, 1, plan->report))
        return false;
    const ConfigNode *lists[] = {as_list(arena, plan->inputs_node), as_list(arena, plan->input)};
    TestInput input;
    for (size_t i = 0; i < COUNT(lists); i++)
        VEC_EACH (node, lists[i])
            if (test_input_read(arena, globals, *node, &input, plan->report))
                VEC_PUSH_IN(arena, &plan->inputs, input);

    plan->sinks = node_new(arena, NODE_MAP, test->place);
    const ConfigNode *outputs = as_list(arena, plan->outputs), *silent = as_list(arena, plan->no_outputs_from);
    VEC_EACH (output, outputs)
        add_expectation(plan, *output);
    VEC_EACH (name, silent) {
        ConfigNode *output = node_new(arena, NODE_MAP, (*name)->place);
        set_member(arena, output, "extract_from", *name);
        set_member(arena, output, "expected_event_count", text_node(arena, "0", (*name)->place));
        add_expectation(plan, output);
    }
    return plan->report->errors == errors &&
           ((plan->inputs.count > 0 && plan->sinks->count > 0) ||
            refuse_at(plan->report, test->place, "a test needs `inputs`, and `outputs` or `no_outputs_from`"));
}

// Whether an entry of `inputs` may mean one of the transform's outputs.
static bool names(const ConfigNode *entry, const ConfigNode *transform)
{
    AUTO(mem_free) char *id = entry->kind == NODE_SCALAR ? strndup(entry->text, strcspn(entry->text, ".")) : NULL;
    return id && fnmatch(id, transform->key, FNM_NOESCAPE) == 0;
}

static bool reads(const ConfigNode *reader, const ConfigNode *transform)
{
    const ConfigNode *inputs = node_get(reader, "inputs");
    for (size_t i = 0; inputs && reader != transform && i < inputs->count; i++)
        if (names(inputs->items[i], transform))
            return true;
    return false;
}

static void mark_fed(Plan *plan, size_t index)
{
    plan->is_fed[index] = true;
    for (size_t i = 0; i < plan->transforms->count; i++)
        if (!plan->is_fed[i] && reads(plan->transforms->items[i], plan->transforms->items[index]))
            mark_fed(plan, i);
}

static void mark_read(Plan *plan, const ConfigNode *reader)
{
    for (size_t i = 0; i < plan->transforms->count; i++) {
        if (!plan->is_read[i] && reads(reader, plan->transforms->items[i])) {
            plan->is_read[i] = true;
            mark_read(plan, plan->transforms->items[i]);
        }
    }
}

static bool find_paths(Plan *plan)
{
    size_t count = plan->transforms->count;
    plan->is_fed = ARENA_ARRAY(plan->arena, bool, count);
    plan->is_read = ARENA_ARRAY(plan->arena, bool, count);
    VEC_EACH (sink, plan->sinks)
        mark_read(plan, *sink);
    VEC_EACH (input, &plan->inputs) {
        size_t at = 0;
        while (at < count && strcmp(plan->transforms->items[at]->key, input->insert_at) != 0)
            at++;
        if (at == count || !plan->is_read[at])
            return refuse_at(plan->report, input->place, "tests.inputs.insert_at: %s %s",
                             quoted(str_of(input->insert_at)).text,
                             at == count ? "is not a transform" : "leads to none of the test's outputs");
        mark_fed(plan, at);
    }
    return true;
}

// One that an output names is needed even if nothing reaches it.
static bool is_needed(const Plan *plan, size_t index)
{
    VEC_EACH (sink, plan->sinks)
        if (reads(*sink, plan->transforms->items[index]))
            return true;
    return plan->is_fed[index] && plan->is_read[index];
}

static ConfigNode *rewire(const Plan *plan, const ConfigNode *transform)
{
    Arena *arena = plan->arena;
    const ConfigNode *written = as_list(arena, node_get(transform, "inputs"));
    ConfigNode *copy = node_copy(arena, transform), *inputs = node_new(arena, NODE_LIST, transform->place);
    node_add(arena, inputs, text_node(arena, FEEDER, transform->place));
    VEC_EACH (entry, written) {
        bool is_kept = false;
        for (size_t i = 0; i < plan->transforms->count && !is_kept; i++)
            is_kept = names(*entry, plan->transforms->items[i]) && is_needed(plan, i);
        if (is_kept)
            node_add(arena, inputs, *entry);
    }
    if (copy->kind == NODE_MAP)
        set_member(arena, copy, "inputs", inputs);
    return copy;
}

static Graph *build_graph(const Plan *plan, const Config *whole)
{
    Arena *arena = plan->arena;
    Place place = plan->sinks->place;
    ConfigNode *source = node_new(arena, NODE_MAP, place), *sources = node_new(arena, NODE_MAP, place),
               *transforms = node_new(arena, NODE_MAP, place);
    set_member(arena, source, "type", text_node(arena, FEEDER, place));
    set_member(arena, sources, FEEDER, source);
    for (size_t i = 0; i < plan->transforms->count; i++)
        if (is_needed(plan, i))
            node_add(arena, transforms, rewire(plan, plan->transforms->items[i]));

    Config *config = NEW(Config);
    *config = *whole;
    config->arena = (Arena){0};
    config->sources = sources;
    config->transforms = transforms;
    config->sinks = plan->sinks;
    config->globals.wildcard_matching = WILDCARDS_RELAXED;

    TypeList known = component_types_of(arena, COMPONENT_TRANSFORM);
    const ComponentType **types = ARENA_ARRAY(arena, const ComponentType *, known.count + 3);
    types[0] = &feeder.component;
    types[1] = &expectation_sink.component;
    memcpy(types + 2, known.items, known.count * sizeof(ComponentType *));
    return graph_build(config, types, plan->report);
}

static void run_graph(Plan *plan, const Graph *graph, Buf *failures)
{
    rehearse_batch(graph, &(Rehearsal){.take = expectation_take}, &feeder, plan);
    VEC_EACH (component, &graph->components)
        if ((*component)->type->kind == COMPONENT_SINK)
            expectation_judge((*component)->self, failures);
}

bool trial_run(Arena *arena, const Config *config, const ConfigNode *test, Trial *trial, Report *report)
{
    Plan plan = {.arena = arena, .report = report, .transforms = config->transforms};
    Graph *graph = read_test(&plan, &config->globals, test) && find_paths(&plan) ? build_graph(&plan, config) : NULL;
    *trial = (Trial){plan.name, {.arena = arena}};
    if (!graph)
        return false;
    run_graph(&plan, graph, &trial->failures);
    graph_free(graph);
    return true;
}
