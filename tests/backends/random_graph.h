#pragma once

#include <vector>

#include "support/model.h"

namespace ferrule::testing {

/// How the numbers of a graph are stored.
enum class Form : uint8_t {
  kFloat,
  kQuantized,
  kQuantizeDequantize,
  kInt16x8,
  kDynamic,  ///< Convolutions quantize their input with a scale and a zero point from the caller.
};

/// Adds a random graph to `model`, and gives its outputs. Quantized forms have scales that are
/// powers of two, and even zero points, so every step is exact in float32, ties included.
std::vector<NodeId> random_graph(TestModel& model, Form form);

}  // namespace ferrule::testing
