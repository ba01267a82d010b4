#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"

namespace ferrule::cpu {

struct Objection {
  std::string reason;
  bool float_would_do = false;  ///< There is a kernel for the same operator in float32.
};

/// Why this backend's own kernels cannot compute `node` as it stands, or nothing if they can.
std::optional<Objection> why_no_kernel(const Graph& graph, const Node& node);

}  // namespace ferrule::cpu
