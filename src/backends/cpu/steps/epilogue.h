#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "backends/cpu/steps/stage_program.h"
#include "backends/cpu/steps/tile.h"

namespace ferrule::cpu {

/// Everything between the sums of a convolution and its output planes, whichever algorithm makes
/// the sums: the Finish that a kernel applies in registers, then the stages that run in place.
class Epilogue {
 public:
  /// For the planner's current node, whose output it allocates. `weight_sums` are by output
  /// channel, and only for bytes. Kernels read the constants of `panel` channels at once.
  /// `kernel_can_add` says that the kernel could add a residual of floats itself.
  Epilogue(Planner& planner, const FusedConv& op, std::span<const int32_t> weight_sums,
           int64_t panel, bool kernel_can_add = false);

  const View& output() const { return output_; }

  /// Of the step that this is part of: "conv3x3s2_i8+table+add" for `algorithm` "conv".
  std::string name(const Planner& planner, std::string_view algorithm, const FusedConv& op) const;
  /// All that the step reads, given its other `inputs`.
  std::vector<View> with_operands(std::vector<View> inputs) const;
  /// Adds a step that has this epilogue and one other `input`.
  void add_step(Planner& planner, std::unique_ptr<RowStep> step, std::string_view algorithm,
                const FusedConv& op, const View& input) const;

  /// For the output channels from `first` on.
  Finish finish(int64_t first) const;

  /// Whether the kernel must add what is `upcoming`.
  bool kernel_adds() const { return residual_.has_value(); }
  /// That, or the first operand that `apply` will stream through, such as a residual; else null.
  Rows upcoming(const Tile& tile, const Workspace& workspace) const;
  /// Runs the stages over a tile that a kernel has just written.
  void apply(const Tile& tile, const Workspace& workspace) const;

 private:
  std::optional<size_t> residual_;  ///< The input of the node that the kernel adds.
  std::optional<Unary> clamp_;
  StageProgram program_;
  View output_;
  Finish bounds_;  ///< With no arrays.
  View residual_view_;
  std::vector<View> operands_;
  std::vector<float> bias_;
  std::vector<float> scale_;
  std::vector<int32_t> initial_;
};

}  // namespace ferrule::cpu
