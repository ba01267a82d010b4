#include <limits>
#include <utility>

#include "backends/cpu/steps/depthwise_weights.h"
#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/phases.h"
#include "backends/cpu/steps/row_step.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

/// The output of one call of a kernel, which should stay in the first-level cache for the epilogue.
constexpr int64_t kWindowTileBytes = 16 << 10;

WindowAxis axis_of(const Slide& slide, int64_t extent) {
  return {extent, slide.source(0, 0), slide.size, slide.stride, slide.dilation};
}

/// A row of `width` words that are `within`, between margins that are `around`.
std::vector<uint32_t> row_with_margins(int64_t width, uint32_t within, uint32_t around) {
  std::vector<uint32_t> row(width + 2 * kMargin / kWord, around);
  std::fill_n(row.begin() + kMargin / kWord, width, within);
  return row;
}

/// The part that depthwise convolution and pooling share. A task takes a band of rows of a few
/// planes, which it reads in place.
class WindowStep : public RowStep {
 public:
  WindowStep(Planner& planner, const Window& window, double padding)
      : window_(window),
        input_(planner.input_planes_with_margins(0).grouped()),
        width_(planner.node().type.shape[2]),
        shared_(planner.shares_result()),
        inside_(row_with_margins(input_.shape[2], ~0U, 0)),
        padding_(inside_.size(), word_of(planner.input_node(0).type.element, padding)) {
    const int64_t height = planner.node().type.shape[1];
    const int64_t planes = input_.shape[3];
    const int64_t workers =
        useful_threads(planes * height * ceil_div(width_, planner.kernels().lanes) * window.taps(),
                       planner.threads());
    // Threads take rows of their own where there are enough, as they do in the layers around.
    const int64_t unit = window_unit(height);
    const bool by_rows = height % (unit * workers) == 0 || height >= 4 * unit * workers;
    const int64_t bands = ceil_div(height * width_ * kWord, kWindowTileBytes);
    bands_ = Split(height, round_up(bands, by_rows ? workers : 1), unit);
    const int64_t shares = ceil_div(planes, planes_together(bands_.longest()));
    planes_ = Split(planes, round_up(shares, by_rows ? 1 : workers));
  }

  const View& input() const { return input_; }

  int64_t tasks() const final { return input_.shape[0] * bands_.pieces() * planes_.pieces(); }

  void run(int64_t task, const Workspace& workspace) const final {
    const Range planes = planes_.take(task);
    const Range rows = bands_.take(task);
    slide(task, rows, planes, workspace);
  }

  void run_rows(int64_t image, Range rows, const Workspace& workspace) const final {
    const int64_t together = planes_together(rows.count);
    for (int64_t plane = 0; plane < input_.shape[3]; plane += together)
      slide(image, rows, {plane, std::min(together, input_.shape[3] - plane)}, workspace);
  }

 protected:
  /// Completes `args` with the weights and the output, and calls the kernel.
  virtual void compute(WindowArgs& args, const Tile& tile, const Workspace& workspace) const = 0;

 private:
  int64_t planes_together(int64_t rows) const {
    return std::max<int64_t>(kWindowTileBytes / (rows * width_ * kWord), 1);
  }

  void slide(int64_t image, Range rows, Range planes, const Workspace& workspace) const {
    const auto start = [](const std::vector<uint32_t>& row) {
      return reinterpret_cast<const std::byte*>(row.data()) + kMargin;
    };
    WindowArgs args{.input = locate(input_, {image, planes.start}, workspace).rows,
                    .input_row = input_.strides[1],
                    .y = axis_of(window_.y, input_.shape[1]),
                    .x = axis_of(window_.x, input_.shape[2]),
                    .inside = start(inside_),
                    .padding_row = start(padding_),
                    .shared = shared_,
                    .planes = planes.count,
                    .height = rows.count,
                    .width = width_};
    args.y.first = window_.y.source(rows.start, 0);
    // A kernel works on whole blocks of rows, but those beyond the band's need not exist yet.
    args.y.extent =
        std::clamp<int64_t>(args.y.first + window_.y.inputs_for(rows.count), 0, args.y.extent);
    compute(args, {image, planes.start, planes.count, rows.start * width_, rows.count * width_},
            workspace);
  }

  Window window_;
  View input_;  ///< With a plane as one channel.
  int64_t width_;
  bool shared_;
  std::vector<uint32_t> inside_;
  std::vector<uint32_t> padding_;
  Split bands_;
  Split planes_;
};

class DepthwiseStep final : public WindowStep {
 public:
  DepthwiseStep(Planner& planner, const FusedConv& op)
      : WindowStep(planner, op.conv.window, 0),
        kernel_(op.conv_result.quantized() ? planner.kernels().depthwise_i8
                                           : planner.kernels().depthwise_f32),
        weights_(planner.packed<DepthwiseWeights>(planner.input_node(1).constant.value(),
                                                  op.conv.window.x.dilation,
                                                  planner.kernels().weight_limit)),
        epilogue_(planner, op, weights_->sums, kWord) {}

  const Epilogue& epilogue() const { return epilogue_; }

 private:
  void compute(WindowArgs& args, const Tile& tile, const Workspace& workspace) const override {
    if (weights_->floats.empty()) {
      args.groups = weights_->groups.data();
      args.group_bounds = &weights_->group_bounds[tile.plane];
    } else {
      args.weights = weights_->floats.data() + tile.plane * args.y.size * args.x.size;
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
  void compute(WindowArgs& args, const Tile& tile, const Workspace& workspace) const override {
    args.output = locate(output_, tile, workspace).rows;
    kernel_(args);
  }

  View output_;
  Kernel<WindowArgs> kernel_;
};

}  // namespace

bool is_depthwise(const Graph& graph, const Node& node) {
  const Conv& conv = node.op.as<FusedConv>()->conv;
  return conv.groups > 1 && conv.groups == node.type.shape[3] &&
         conv.groups == graph[node.inputs[0]].type.shape[3] &&
         (is_float(node.type.dtype()) || conv.window.x.stride <= 2);
}

void plan_depthwise(Planner& planner, const FusedConv& op) {
  auto step = std::make_unique<DepthwiseStep>(planner, op);
  const DepthwiseStep& conv = *step;
  conv.epilogue().add_step(planner, std::move(step), "depthwise", op, conv.input());
}

int64_t window_unit(int64_t height) { return height % kWindowRows == 0 ? kWindowRows : 8; }

void plan_max_pool(Planner& planner, const Pool& op) {
  auto step = std::make_unique<MaxPoolStep>(planner, op);
  const MaxPoolStep& pool = *step;
  planner.add_row_step(std::move(step),
                       fmt::format("max_pool{}x{}", op.window.y.size, op.window.x.size),
                       pool.output(), {pool.input()});
}

}  // namespace ferrule::cpu
