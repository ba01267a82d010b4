#pragma once

#include "graph/graph.h"

namespace ferrule {

/// Throws unless nodes come after their inputs, have the shapes that their operators infer, and
/// between them account for every layer of the user's file that is not folded.
void verify(const Graph& graph);

}  // namespace ferrule
