// config_fixture.h: configs for tests.
#pragma once

#include "pipeline/graph.h"
#include "test.h"

// Writes a file, with its parent folders, and gives its path.
const char *write_config(const char *folder, const char *name, const char *text);

// What was loaded lives until the next load. `report` has no folder names in it.
typedef struct {
    Config *config;
    Graph *graph;
    const char *report;
} Loaded;

Loaded load_input(const char *folder, ConfigInput input);
Loaded load_config(const char *name, const char *text);
Loaded load_graph(const char *yaml, const ComponentType *const *types);

// A tree in brief: {a:1,b:["quoted",~]}
const char *show_node(const ConfigNode *node);
