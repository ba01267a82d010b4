#pragma once

#include "backends/cpu/planner.h"
#include "backends/cpu/steps/conv_input.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/weights.h"
#include "ops/conv.h"

namespace ferrule::cpu {

/// The GEMM, or for an output of too few pixels the GEMV, for the planner's current node.
const GemmKernel& choose_kernel(const Planner& planner, const Conv& conv, const GemmKernel& gemm,
                                const GemmKernel& gemv);

/// How a convolution that runs as a GEMM is shared out: each task takes a run of pixels through
/// some of the panels.
class ConvTiling {
 public:
  struct Task {
    Tile tile;  ///< With no planes yet.
    int64_t first_panel;
    int64_t end_panel;
  };

  /// For the planner's current node. The kernel writes `channels_per_plane` to a word.
  ConvTiling(const Planner& planner, const GemmKernel& gemm, const ConvInput& input,
             const GemmWeights& weights, int64_t channels_per_plane);

  int64_t longest_run() const { return longest_; }
  /// For a thread that takes these pixels through all the panels.
  Split runs_of(int64_t pixels) const;
  int64_t most_panels() const { return panels_.longest(); }
  /// How many panels a kernel should take at once, for the epilogue to find them in the cache.
  int64_t panels_together() const { return together_; }
  int64_t tasks() const { return images_ * runs_.pieces() * panels_.pieces(); }
  Task operator[](int64_t task) const;

 private:
  Split split(int64_t pixels, int64_t workers) const;

  int64_t images_;
  int64_t tile_;
  int64_t lanes_;
  int64_t longest_ = 0;
  Split runs_;
  Split panels_;
  int64_t together_ = 1;
};

}  // namespace ferrule::cpu
