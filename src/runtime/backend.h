#pragma once

#include <string_view>

#include "graph/graph.h"
#include "runtime/plan.h"

namespace ferrule {

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  /// What it computes with, such as an instruction set.
  virtual std::string_view device_detail() const = 0;

  /// Compiles an imported graph, after whichever passes suit this backend. A step that cannot use
  /// the backend's own kernels says why in its StepInfo.
  virtual Plan compile(Graph graph, int threads) const = 0;
};

}  // namespace ferrule
