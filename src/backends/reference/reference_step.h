#pragma once

#include <string>
#include <vector>

#include "runtime/plan.h"

namespace ferrule {

/// Where a dense tensor starts.
struct DenseLocation {
  BufferId buffer = 0;
  int64_t offset = 0;
};

/// Appends a step that computes `node` by its operator's plain evaluation. Other backends use it
/// for what they have no kernel for, and give their `reason`.
void add_reference_step(Plan& plan, const Graph& graph, const Node& node,
                        std::vector<DenseLocation> inputs, DenseLocation output,
                        std::string reason = {});

}  // namespace ferrule
