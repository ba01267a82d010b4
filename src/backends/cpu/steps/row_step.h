#pragma once

#include "ops/movement.h"
#include "runtime/plan.h"

namespace ferrule::cpu {

/// A step that can also make a few rows of its output alone, and so be part of a depth-first chain.
class RowStep : public Step {
 public:
  /// Makes `rows` of every plane of one image, on the calling thread.
  virtual void run_rows(int64_t image, Range rows, const Workspace& workspace) const = 0;
};

}  // namespace ferrule::cpu
