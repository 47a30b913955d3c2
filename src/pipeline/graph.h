// graph.h: a config's components, prepared and joined. Building one starts nothing; pipeline.h runs it.
#pragma once

#include "base/vec.h"
#include "pipeline/component.h"

typedef struct Component Component;

typedef struct {
    const char *name; // NULL for PORT_MAIN
    bool removed;
    VEC(Component *) readers;
} Output;

typedef struct {
    Component *from;
    Port port;
    Place place; // of the entry in `inputs`
} Input;

struct Component {
    const char *id;
    const ComponentType *type; // the first member of a SourceType, a TransformType or a SinkType
    const ConfigNode *node;
    void *self;
    void *shared;        // for a sink, its SinkOptions (sink.h)
    size_t index;        // in the graph
    VEC(Output) outputs; // by Port
    VEC(Input) inputs;
    EventType takes; // as its type does, unless its options narrow that
    bool is_serial;  // see transform.h
    int64_t tick_ms;
};

typedef struct Graph {
    Config *config;
    struct Tables *tables;       // for enrichment
    VEC(Component *) components; // each after all that feed it
} Graph;

// `types` ends with NULL. The graph takes over the config, also on failure: NULL if the report gained an error.
Graph *graph_build(Config *config, const ComponentType *const *types, Report *report);
void graph_free(Graph *graph);

Component *graph_find(const Graph *graph, Str id); // NULL if absent

const char *component_kind_name(ComponentKind kind); // "source"
const char *event_types_name(EventType types);       // "logs and metrics"

// As `inputs` names it: "id" or "id.port".
const char *output_name(Arena *arena, const Component *component, Port port);

// The options that all components of a kind have, beside their own and `sink_options`.
const Option *common_options(ComponentKind kind);
