#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/depth_first.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/steps/row_step.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/view.h"

namespace ferrule::cpu {

/// Runs a DepthFirstChain. Each task goes down its share of the rows, with the bands in its
/// thread's scratch memory, and carries over the rows that two bands have in common.
class DepthFirstStep final : public Step {
 public:
  explicit DepthFirstStep(DepthFirstChain chain);

  /// Where the result of the next link is, which is not the last.
  View allocate_band(const TensorType& type);
  /// Adds the step of the next link. Returns whether that was the last.
  bool add(std::unique_ptr<RowStep> step);

  int64_t tasks() const override { return shares_.pieces(); }
  int64_t scratch_bytes() const override;
  void run(int64_t task, const Workspace& workspace) const override;

 private:
  /// The first row of a link's result that later links still read, as they make the rows `wanted`.
  int64_t first_needed(size_t link, std::span<const Range> wanted) const;

  DepthFirstChain chain_;
  Split shares_;
  int64_t images_ = 0;
  std::vector<std::unique_ptr<RowStep>> steps_;
  std::vector<View> bands_;  ///< In scratch memory, with a plane as one channel.
  int64_t band_bytes_ = kMargin;
};

}  // namespace ferrule::cpu
