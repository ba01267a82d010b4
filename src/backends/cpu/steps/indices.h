#pragma once

#include <array>
#include <span>
#include <string>

#include "backends/cpu/planner.h"
#include "backends/cpu/steps/integer_stages.h"
#include "ops/common.h"

namespace ferrule::cpu {

/// Indices are read and checked this many at a time.
inline constexpr int64_t kIndexBlock = 256;
using IndexBlock = std::array<int64_t, kIndexBlock>;

/// A list of indices, whose errors name the layer.
class Indices {
 public:
  Indices(Planner& planner, size_t input)
      : view_(planner.dense_input(input)),
        dtype_(planner.input_node(input).type.dtype()),
        context_(planner.graph().describe(planner.node().layers.front())) {}

  const View& view() const { return view_; }

  /// Resolves `count` of them against `extent`: every `step`th, from number `first` on.
  void read(const Workspace& workspace, int64_t first, int64_t step, int64_t count, int64_t extent,
            IndexBlock& block) const {
    widen(dtype_, view_.data(workspace) + first * view_.element_size, step * view_.element_size,
          count, block.data());
    with_context(context_, [&] {
      for (int64_t& index : std::span(block).first(count)) index = resolve_index(index, extent);
    });
  }

 private:
  View view_;
  DType dtype_;
  std::string context_;
};

}  // namespace ferrule::cpu
