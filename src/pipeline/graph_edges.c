#include "pipeline/graph_edges.h"

#include "base/map.h"

#include <fnmatch.h>

typedef struct {
    const char *name;
    Component *component;
    Port port;
} NamedOutput;

typedef struct {
    Graph *graph;
    Arena *arena; // the config's
    Report *report;
    VEC(NamedOutput) outputs;
    Map by_name;     // of NamedOutput
    bool incomplete; // some component was not prepared, so its outputs are unknown
} Linker;

static const char *owner_of(const Linker *linker, const Component *component)
{
    return arena_format(linker->arena, "%ss.%s", component_kind_name(component->type->kind), component->id);
}

static void list_outputs(Linker *linker)
{
    VEC_EACH (each, &linker->graph->components) {
        Component *component = *each;
        linker->incomplete |= !component->self;
        for (Port port = 0; component->self && port < component->outputs.count; port++)
            if (!component->outputs.items[port].removed)
                VEC_PUSH_IN(linker->arena, &linker->outputs,
                            (NamedOutput){output_name(linker->arena, component, port), component, port});
    }
    VEC_EACH (output, &linker->outputs)
        map_set(&linker->by_name, str_of(output->name), output);
}

static void join(const Linker *linker, const NamedOutput *from, Component *reader, Place place)
{
    Output *output = &from->component->outputs.items[from->port];
    // Two entries may match one output, which must not double its events.
    if (output->readers.count > 0 && output->readers.items[output->readers.count - 1] == reader)
        return;
    VEC_PUSH_IN(linker->arena, &output->readers, reader);
    VEC_PUSH_IN(linker->arena, &reader->inputs, (Input){from->component, from->port, place});
}

static void join_matches(const Linker *linker, Component *reader, const ConfigNode *entry)
{
    bool matched = false;
    VEC_EACH (output, &linker->outputs) {
        if (output->component != reader && fnmatch(entry->text, output->name, FNM_NOESCAPE) == 0) {
            join(linker, output, reader, entry->place);
            matched = true;
        }
    }
    if (!matched && !linker->incomplete && linker->graph->config->globals.wildcard_matching == WILDCARDS_STRICT)
        report_error(linker->report, entry->place,
                     "%s.inputs: %s matches nothing; `wildcard_matching: relaxed` allows that",
                     owner_of(linker, reader), node_describe(entry).text);
}

static void refuse_input(const Linker *linker, const Component *reader, const ConfigNode *entry)
{
    const Component *named = graph_find(linker->graph, str_span(entry->text, strchrnul(entry->text, '.')));
    if (named && !named->self)
        return;
    Suggestion suggestion = {.typed = node_str(entry)};
    VEC_EACH (output, &linker->outputs)
        if (named ? output->component == named : output->component != reader)
            suggestion_offer(&suggestion, str_of(output->name));
    const char *problem = !named                                ? "is not a source or a transform"
                          : named->type->kind == COMPONENT_SINK ? "is a sink, and has no output"
                                                                : "is not among the outputs of that component";
    report_error(linker->report, entry->place, "%s.inputs: %s %s%s", owner_of(linker, reader),
                 node_describe(entry).text, problem, report_hint(&suggestion).text);
}

static void join_inputs(const Linker *linker, Component *reader)
{
    const ConfigNode *inputs = node_get(reader->node, "inputs");
    if (!inputs || inputs->kind != NODE_LIST)
        return;
    if (inputs->count == 0)
        report_error(linker->report, inputs->place, "%s.inputs is empty", owner_of(linker, reader));
    AUTO(map_free) Map seen = {0};
    VEC_EACH (each, inputs) {
        ConfigNode *entry = *each;
        if (entry->kind != NODE_SCALAR)
            continue;
        const NamedOutput *output = map_get(&linker->by_name, node_str(entry));
        if (map_get(&seen, node_str(entry)))
            report_error(linker->report, entry->place, "%s.inputs: %s is listed twice", owner_of(linker, reader),
                         node_describe(entry).text);
        else if (output)
            join(linker, output, reader, entry->place);
        else if (strpbrk(entry->text, "*?["))
            join_matches(linker, reader, entry);
        else
            refuse_input(linker, reader, entry);
        map_set(&seen, node_str(entry), entry);
    }
}

// `waiting` counts each component's inputs that could not be put in order; every such component has one, so going
// against the flow for long enough ends inside a cycle.
static void refuse_cycle(const Linker *linker, const Component *start, const size_t *waiting)
{
    const Input **came_by = ARENA_ARRAY(linker->arena, const Input *, linker->graph->components.count);
    while (!came_by[start->index]) {
        const Input *input = start->inputs.items;
        while (waiting[input->from->index] == 0)
            input++;
        came_by[start->index] = input;
        start = input->from;
    }
    Buf cycle = {.arena = linker->arena};
    const Component *at = start;
    do {
        at = came_by[at->index]->from;
        buf_format(&cycle, "%s %s", cycle.len ? ", which reads" : " reads", at->id);
    } while (at != start);
    report_error(linker->report, came_by[start->index]->place, "the inputs form a cycle: %s%s", start->id,
                 buf_text(&cycle));
}

static bool sort(const Linker *linker)
{
    Graph *graph = linker->graph;
    size_t *waiting = ARENA_ARRAY(linker->arena, size_t, graph->components.count), count = 0;
    Component **sorted = ARENA_ARRAY(linker->arena, Component *, graph->components.count);
    VEC_EACH (component, &graph->components)
        if ((waiting[(*component)->index] = (*component)->inputs.count) == 0)
            sorted[count++] = *component;
    for (size_t i = 0; i < count; i++)
        VEC_EACH (output, &sorted[i]->outputs)
            VEC_EACH (reader, &output->readers)
                if (--waiting[(*reader)->index] == 0)
                    sorted[count++] = *reader;

    VEC_EACH (component, &graph->components) {
        if (waiting[(*component)->index] > 0) {
            refuse_cycle(linker, *component, waiting);
            return false;
        }
    }
    for (size_t i = 0; i < count; i++)
        (graph->components.items[i] = sorted[i])->index = i;
    return true;
}

static void check_types(const Linker *linker)
{
    EventType *gives = ARENA_ARRAY(linker->arena, EventType, linker->graph->components.count);
    VEC_EACH (each, &linker->graph->components) {
        const Component *reader = *each;
        if (!reader->self)
            continue;
        EventType takes = reader->takes, gets = 0;
        VEC_EACH (input, &reader->inputs) {
            EventType given = gives[input->from->index];
            gets |= given & takes;
            if (!(given & takes))
                report_error(linker->report, input->place, "%s.inputs: %s gives %s, but this %s %s takes only %s",
                             owner_of(linker, reader), quoted(str_of(input->from->id)).text, event_types_name(given),
                             reader->type->name, component_kind_name(reader->type->kind), event_types_name(takes));
        }
        gives[reader->index] = reader->type->gives ? reader->type->gives : gets ? gets : EVENT_ANY;
    }
}

static void warn_of_unread(const Linker *linker)
{
    VEC_EACH (output, &linker->outputs)
        if (output->component->outputs.items[output->port].readers.count == 0)
            report_warning(linker->report, output->component->node->key_place,
                           "nothing reads %s, so its events are dropped", quoted(str_of(output->name)).text);
}

void graph_connect(Graph *graph, Report *report)
{
    size_t errors = report->errors;
    Linker linker = {graph, &graph->config->arena, report};
    list_outputs(&linker);
    VEC_EACH (component, &graph->components)
        if ((*component)->type && (*component)->type->kind != COMPONENT_SOURCE)
            join_inputs(&linker, *component);
    if (sort(&linker))
        check_types(&linker);
    if (report->errors == errors && !linker.incomplete)
        warn_of_unread(&linker);
    map_free(&linker.by_name);
}
