#include <limits>
#include <utility>

#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/phases.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/weights.h"
#include "base/memory.h"

namespace ferrule::cpu {
namespace {

/// The packed input of a task, which with its output should fit the first-level cache.
constexpr int64_t kBandBytes = 16 << 10;

/// The part that depthwise convolution and pooling share. A task takes a band of rows of a few
/// planes, and packs it with its padding, one slab for each phase of the columns.
class WindowStep : public Step {
 public:
  WindowStep(Planner& planner, const Window& window, double padding)
      : kernels_(planner.kernels()),
        rows_(window.y),
        input_(planner.input_planes(0).grouped()),
        padding_(word_of(planner.input_node(0).type.element, padding)),
        columns_(window.x, input_.shape[2]),
        width_(planner.node().type.shape[2]),
        pitch_(round_up(width_ + columns_.halo, kernels_.lanes)) {
    const int64_t height = planner.node().type.shape[1];
    const int64_t planes = input_.shape[3];
    const int64_t phases = std::ssize(columns_.samplers);
    const int64_t fitting = (kBandBytes / (phases * pitch_ * kWord) - rows_.reach()) / rows_.stride;
    bands_ = Split(height, ceil_div(height, std::max(fitting + 1, 2 * rows_.reach())), kWindowRows);
    slab_bytes_ =
        round_up(checked_mul(rows_.inputs_for(bands_.longest()), pitch_ * kWord) + kScratchSlack,
                 kCacheLine);

    const int64_t workers = useful_threads(
        planes * height * ceil_div(width_, kernels_.lanes) * window.taps(), planner.threads());
    const int64_t together = std::max<int64_t>(kBandBytes / phases / slab_bytes_, 1);
    planes_ = Split(planes, std::max(ceil_div(planes, together), workers));

    for (int64_t row = 0; row < rows_.size; ++row) {
      for (const Phases::Tap& tap : columns_.taps) {
        offsets_.push_back(tap.phase * slab_bytes_ +
                           (row * rows_.dilation * pitch_ + tap.shift) * kWord);
      }
    }
  }

  const View& input() const { return input_; }

  int64_t tasks() const final { return input_.shape[0] * bands_.pieces() * planes_.pieces(); }
  int64_t scratch_bytes() const final { return planes_.longest() * plane_bytes(); }

  void run(int64_t task, const Workspace& workspace) const final {
    const int64_t share = task % planes_.pieces();
    const int64_t band = task / planes_.pieces() % bands_.pieces();
    const int64_t height = bands_.length(band);
    const Tile tile{.image = task / planes_.pieces() / bands_.pieces(),
                    .plane = planes_.begin(share),
                    .planes = planes_.length(share),
                    .pixel = bands_.begin(band) * width_,
                    .pixels = height * width_};

    PackArgs pack{.source = locate(input_, {tile.image, tile.plane}, workspace).rows,
                  .source_row = input_.strides[1],
                  .target = {workspace.scratch, plane_bytes()},
                  .planes = tile.planes,
                  .y = {input_.shape[1], rows_.source(bands_.begin(band), 0)},
                  .width = pitch_,
                  .end = rows_.inputs_for(height) * pitch_,
                  .padding = padding_};
    for (const Sampler& phase : columns_.samplers) {
      pack.x = phase;
      kernels_.pack(pack);
      pack.target.data += slab_bytes_;
    }
    compute({.input = {workspace.scratch, plane_bytes()},
             .input_row = pitch_ * kWord,
             .stride = rows_.stride,
             .dilation = rows_.dilation,
             .tap_rows = rows_.size,
             .tap_columns = std::ssize(columns_.taps),
             .columns = offsets_.data(),
             .planes = tile.planes,
             .height = height,
             .width = width_},
            tile, workspace);
  }

 protected:
  /// Of each tap in a packed plane, row by row.
  const std::vector<int64_t>& offsets() const { return offsets_; }

  /// Completes `args` with the weights and the output, and calls the kernel.
  virtual void compute(WindowArgs args, const Tile& tile, const Workspace& workspace) const = 0;

 private:
  int64_t plane_bytes() const { return checked_mul(std::ssize(columns_.samplers), slab_bytes_); }

  const Kernels& kernels_;
  Slide rows_;
  View input_;  ///< With a plane as one channel.
  uint32_t padding_;
  Phases columns_;
  int64_t width_;
  int64_t pitch_;
  Split bands_;
  Split planes_;
  int64_t slab_bytes_ = 0;
  std::vector<int64_t> offsets_;
};

class DepthwiseStep final : public WindowStep {
 public:
  DepthwiseStep(Planner& planner, const FusedConv& op)
      : WindowStep(planner, op.conv.window, 0),
        kernel_(op.conv_result.quantized() ? planner.kernels().depthwise_i8
                                           : planner.kernels().depthwise_f32),
        weights_(planner.packed<DepthwiseWeights>(planner.input_node(1).constant.value(), offsets(),
                                                  planner.kernels().weight_limit)),
        epilogue_(planner, op, weights_->sums, kWord) {}

  const Epilogue& epilogue() const { return epilogue_; }

 private:
  void compute(WindowArgs args, const Tile& tile, const Workspace& workspace) const override {
    if (weights_->floats.empty()) {
      args.groups = weights_->groups.data();
      args.group_bounds = &weights_->group_bounds[tile.plane];
    } else {
      args.weights = weights_->floats.data() + tile.plane * std::ssize(offsets());
    }
    args.finish = epilogue_.finish(tile.plane * epilogue_.output().blocking.size);
    args.output = locate(epilogue_.output(), tile, workspace).rows;
    kernel_(args);
    epilogue_.apply(tile, workspace);
  }

  Kernel<WindowArgs> kernel_;
  std::shared_ptr<const DepthwiseWeights> weights_;
  Epilogue epilogue_;
};

class MaxPoolStep final : public WindowStep {
 public:
  MaxPoolStep(Planner& planner, const Pool& op)
      : WindowStep(planner, op.window, -std::numeric_limits<double>::infinity()),
        output_(planner.allocate_planes()),
        kernel_(output_.blocking ? planner.kernels().max_pool_i8 : planner.kernels().max_pool_f32) {
  }

  const View& output() const { return output_; }

 private:
  void compute(WindowArgs args, const Tile& tile, const Workspace& workspace) const override {
    args.output = locate(output_, tile, workspace).rows;
    kernel_(args);
  }

  View output_;
  Kernel<WindowArgs> kernel_;
};

}  // namespace

void plan_depthwise(Planner& planner, const FusedConv& op) {
  auto step = std::make_unique<DepthwiseStep>(planner, op);
  const DepthwiseStep& conv = *step;
  conv.epilogue().add_step(planner, std::move(step), "depthwise", op, {conv.input()});
}

void plan_max_pool(Planner& planner, const Pool& op) {
  auto step = std::make_unique<MaxPoolStep>(planner, op);
  const MaxPoolStep& pool = *step;
  planner.add_step(std::move(step),
                   fmt::format("max_pool{}x{}", op.window.y.size, op.window.x.size), pool.output(),
                   {pool.input()});
}

}  // namespace ferrule::cpu
