#pragma once

#include "graph/graph.h"

namespace ferrule {

/// Runs the rewrites that suit every backend. Inputs and outputs keep their types, and results
/// change by no more than the rounding of a float.
void optimize(Graph& graph);

}  // namespace ferrule
