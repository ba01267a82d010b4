#pragma once

#include "graph/graph.h"

namespace ferrule::cpu {

/// Whether it is quantized per tensor and stored as kByteType, as the 8-bit kernels need.
bool is_native(const Element& element);

/// The same numbers as `element`, stored as kByteType.
Element native_twin(const Element& element);

/// Gives all 8-bit activations the signedness that this architecture multiplies, by moving their
/// zero points. Inputs, outputs and raw integers keep theirs, behind a Convert that later passes
/// merge into a neighbouring table. For a graph that has not been optimized yet.
void use_native_bytes(Graph& graph);

}  // namespace ferrule::cpu
