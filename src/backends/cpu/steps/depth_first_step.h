#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/depth_first.h"
#include "backends/cpu/steps/row_step.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/storage.h"

namespace ferrule::cpu {

/// Runs a DepthFirstChain. Each task goes down its share of the rows with bands of its own, and
/// carries over the rows that two bands have in common.
class DepthFirstStep final : public Step {
 public:
  explicit DepthFirstStep(DepthFirstChain chain);

  /// Memory for the result of the next link, which is not the last. It is addressed as if it were
  /// whole, and a workspace's `band_shifts` lead to the rows that are held.
  View allocate_band(Storage& storage, const TensorType& type);
  /// Adds the step of the next link. Returns whether that was the last.
  bool add(std::unique_ptr<RowStep> step);

  int64_t tasks() const override { return shares_.pieces(); }
  int64_t scratch_bytes() const override;
  void run(int64_t task, const Workspace& workspace) const override;

 private:
  DepthFirstChain chain_;
  Split shares_;
  int64_t images_ = 0;
  std::vector<std::unique_ptr<RowStep>> steps_;
  std::vector<View> bands_;  ///< With a plane as one channel, and each task's as an image.
};

}  // namespace ferrule::cpu
