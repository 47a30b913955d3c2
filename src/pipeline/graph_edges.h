// graph_edges.h: the second half of graph_build().
#pragma once

#include "pipeline/graph.h"

// Joins the components by their `inputs`, checks the result, and puts them in order. A component that could not be
// prepared has a null `self`; nothing more is said about it, or about inputs that name it.
void graph_connect(Graph *graph, Report *report);
