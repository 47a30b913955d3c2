#include "cli/command.h"
#include "cli/job.h"

#include <stdio.h>

typedef struct {
    enum { DRAW_TEXT, DRAW_DOT, DRAW_MERMAID, DRAW_JSON } format;
    bool json;
} Drawing;

static const char *mermaid_label(Arena *arena, const char *text)
{
    Buf out = {.arena = arena};
    for (; *text; text++)
        if (strchr("\"#<>&`\n", *text))
            buf_format(&out, "#%d;", *text);
        else
            buf_add_char(&out, *text);
    return arena_format(arena, "\"%s\"", buf_text(&out));
}

static const char *port_name(const Input *input) { return input->from->outputs.items[input->port].name; }

// JSON's quoting suits DOT too.
static void draw_dot(Arena *arena, const Component *component)
{
    static const char *const shapes[] = {"trapezium", "diamond", "invtrapezium"};
    const char *id = job_quote(arena, component->id);
    printf("  %s [shape=\"%s\"]\n", id, shapes[component->type->kind]);
    VEC_EACH (input, &component->inputs) {
        printf("  %s -> %s", job_quote(arena, input->from->id), id);
        if (port_name(input))
            printf(" [label=%s]", job_quote(arena, port_name(input)));
        putchar('\n');
    }
}

// Nodes are numbered, as an id may be one of Mermaid's keywords.
static void draw_mermaid(Arena *arena, const Component *component)
{
    static const char *const opens[] = {"[/", "{", "[\\"}, *const closes[] = {"/]", "}", "\\]"};
    ComponentKind kind = component->type->kind;
    printf("  n%zu%s%s%s\n", component->index, opens[kind], mermaid_label(arena, component->id), closes[kind]);
    VEC_EACH (input, &component->inputs) {
        printf("  n%zu -->", input->from->index);
        if (port_name(input))
            printf("|%s|", mermaid_label(arena, port_name(input)));
        printf(" n%zu\n", component->index);
    }
}

static void draw_json(Arena *arena, const Component *component)
{
    printf("{\"id\":%s,\"kind\":\"%s\",\"type\":\"%s\",\"inputs\":[", job_quote(arena, component->id),
           component_kind_name(component->type->kind), component->type->name);
    VEC_EACH (input, &component->inputs)
        printf("%s%s", input == component->inputs.items ? "" : ",",
               job_quote(arena, output_name(arena, input->from, input->port)));
    puts("]}");
}

// A component with several inputs is drawn in full only the first time.
static void draw_readers(Arena *arena, const Component *from, const char *indent, bool *drawn)
{
    size_t left = 0;
    VEC_EACH (output, &from->outputs)
        left += output->readers.count;
    VEC_EACH (output, &from->outputs) {
        VEC_EACH (item, &output->readers) {
            const Component *reader = *item;
            bool is_new = !drawn[reader->index], is_last = --left == 0;
            drawn[reader->index] = true;
            printf("%s%s─%s%s▶ %s (%s)\n", indent, is_last ? "└" : "├", output->name ? output->name : "",
                   output->name ? "─" : "", reader->id, is_new ? reader->type->name : "see above");
            if (is_new)
                draw_readers(arena, reader, arena_format(arena, "%s%s   ", indent, is_last ? " " : "│"), drawn);
        }
    }
}

static void draw_text(Arena *arena, const Graph *graph)
{
    bool *drawn = ARENA_ARRAY(arena, bool, graph->components.count);
    VEC_EACH (component, &graph->components) {
        if ((*component)->inputs.count == 0) {
            printf("%s (%s)\n", (*component)->id, (*component)->type->name);
            draw_readers(arena, *component, "", drawn);
        }
    }
}

static bool graph_run(void *self, const Invocation *call, Error *err)
{
    static const struct {
        const char *before, *after;
        void (*draw)(Arena *arena, const Component *component);
    } formats[] = {
        [DRAW_DOT] = {"digraph {\n", "}\n", draw_dot},
        [DRAW_MERMAID] = {"flowchart TD\n", "", draw_mermaid},
        [DRAW_JSON] = {"", "", draw_json},
    };
    const Drawing *drawing = self;
    Graph *graph = command_load_graph(&call->config, err);
    if (!graph)
        return false;
    size_t format = drawing->json ? DRAW_JSON : drawing->format;
    if (!formats[format].draw) {
        draw_text(call->arena, graph);
    } else {
        fputs(formats[format].before, stdout);
        VEC_EACH (component, &graph->components)
            formats[format].draw(call->arena, *component);
        fputs(formats[format].after, stdout);
    }
    graph_free(graph);
    return true;
}

static const Option options[] = {
    OPTION(Drawing, format, OPT_CHOICE, "text",
           "A tree from each source, Graphviz's language, Mermaid's, or a JSON line for each component.",
           CHOICES("text", "dot", "mermaid", "json")),
    OPTION(Drawing, json, OPT_BOOL, NULL, "The same as `--format json`."),
    {0},
};

const Command graph_command = {
    .name = "graph",
    .help = "Print how a config's components are joined.",
    .arguments = "[FILE]...",
    .max_arguments = SIZE_MAX,
    .takes_config = true,
    .arguments_are_configs = true,
    .size = sizeof(Drawing),
    .options = options,
    .run = graph_run,
};
