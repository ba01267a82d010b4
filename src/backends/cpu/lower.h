#pragma once

#include "graph/graph.h"

namespace ferrule::cpu {

/// Optimizes an imported graph, and restates it in the operators that have kernels here, fused.
/// What cannot be restated is left as it is, for the reference kernels.
void lower(Graph& graph);

}  // namespace ferrule::cpu
