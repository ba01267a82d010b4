#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"
#include "ops/reduce.h"

namespace ferrule::cpu {

struct Objection {
  std::string reason;
  bool float_would_do = false;  ///< There is a kernel for the same operator in float32.
};

/// Why this backend's own kernels cannot compute `node` as it stands, or nothing if they can.
std::optional<Objection> why_no_kernel(const Graph& graph, const Node& node);

/// Whether the 8-bit GEMM can multiply the image and the weights of a Conv, in digits if need be.
bool multiplies_integers(const Graph& graph, const Node& conv);
/// Whether, besides, they are bytes and so is the result.
bool is_byte_conv(const Graph& graph, const Node& conv);

/// Whether `op` picks the best channel of an image of bytes, which needs no conversion to floats.
bool ranks_bytes(const TopK& op, const TensorType& input);

}  // namespace ferrule::cpu
