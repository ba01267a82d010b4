#pragma once

#include "graph/graph.h"

namespace ferrule::cpu {

/// Optimizes an imported graph, and restates it in the operators that have kernels here.
/// What cannot be restated is left as it is, for the reference kernels.
void lower(Graph& graph);

/// Joins the nodes of a lowered graph that one step can do. Only what has a kernel becomes a
/// FusedConv or a Chain, whatever the graph.
void fuse(Graph& graph);

}  // namespace ferrule::cpu
