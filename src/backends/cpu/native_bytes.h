#pragma once

#include "graph/graph.h"

namespace ferrule::cpu {

/// Whether it is quantized per tensor and stored as kByteType, as the 8-bit kernels need.
bool is_native(const Element& element);

/// Whether it is stored as integers of at most 16 bits, which float32 holds exactly.
inline bool is_narrow(const Element& element) {
  return !is_float(element.dtype) && size_of(element.dtype) <= 2;
}

/// The same numbers as `element`, stored as kByteType.
Element native_twin(const Element& element);

/// Gives all 8-bit activations the signedness that this architecture multiplies, by moving their
/// zero points. Inputs, outputs and raw integers keep theirs, behind a Convert that later passes
/// merge into a neighbouring table. For a graph that has not been optimized yet.
void use_native_bytes(Graph& graph);

}  // namespace ferrule::cpu
