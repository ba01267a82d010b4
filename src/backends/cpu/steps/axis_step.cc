#include <algorithm>
#include <utility>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kTaskElements = 8 << 10;
/// Fewer adjoining elements than this leave too many lanes empty.
constexpr int64_t kShortestRun = 8;
constexpr size_t kInput = 0;
constexpr size_t kOutput = 1;

/// The loops over either the `axes` of the views, or all their other axes.
std::vector<Loop> loops_over(std::vector<View> views, const Axes& axes, bool those) {
  for (int axis = 0; axis < std::ssize(views[0].shape); ++axis) {
    if ((std::ranges::count(axes, axis) > 0) != those) views[0].shape[axis] = 1;
  }
  return nest(views);
}

/// The input, in a layout where `axes` form one loop, and where that loop or the next fills
/// vectors.
View arranged_input(Planner& planner, const Axes& axes) {
  View input = planner.input(0);
  const std::vector<Loop> along = loops_over({input}, axes, true);
  const std::vector<Loop> across = loops_over({input}, axes, false);
  const auto fills_vectors = [](const std::vector<Loop>& loops) {
    return !loops.empty() && loops.back().strides[kInput] == kWord &&
           loops.back().count >= kShortestRun;
  };
  // Reversed and repeated axes would come in another order in the output.
  bool forwards = true;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    forwards &= input.shape[axis] == 1 || input.strides[axis] > 0;
  }
  if (forwards && along.size() <= 1 && (fills_vectors(along) || fills_vectors(across)))
    return input;

  const int64_t length = element_count(permuted(input.shape, axes));
  const bool innermost = length >= kShortestRun || length * length >= element_count(input.shape);
  Layout layout{input.layout().order};
  std::ranges::stable_partition(
      layout.order, [&](int axis) { return (std::ranges::count(axes, axis) > 0) != innermost; });
  return planner.input_as(0, layout);
}

/// A reduction or a softmax.
class AxisStep final : public Step {
 public:
  AxisStep(Kernel<AxisArgs> kernel, const View& input, const View& output, const Axes& axes,
           float scale)
      : kernel_(kernel),
        input_(input),
        output_(output),
        scale_(scale),
        along_(find_along(axes)),
        across_(tile_across(axes)) {}

  int64_t tasks() const override { return across_.tasks(); }

  void run(int64_t task, const Workspace& workspace) const override {
    const Offsets& strides = across_.columns().strides;
    across_.for_each_tile(task, [&](const Offsets& at, int64_t /*rows*/, int64_t columns) {
      kernel_({.input = input_.data(workspace) + at[kInput],
               .output = output_.data(workspace) + at[kOutput],
               .along = along_,
               .across = {columns, strides[kInput], strides[kOutput]},
               .scale = scale_});
    });
  }

 private:
  Extent find_along(const Axes& axes) const {
    View output = output_.broadcast(input_.shape);
    std::vector<Loop> loops = loops_over({input_, output}, axes, true);
    if (loops.empty()) return {1, kWord, kWord};
    return {loops[0].count, loops[0].strides[kInput], loops[0].strides[kOutput]};
  }

  TiledNest tile_across(const Axes& axes) const {
    std::vector<Loop> loops = loops_over({input_, output_}, axes, false);
    const Loop columns = take_innermost(loops);
    const int64_t lines =
        std::max<int64_t>(kTaskElements / along_.count, along_.input == kWord ? 1 : 64);
    return {std::move(loops), {}, columns, {lines, lines}};
  }

  Kernel<AxisArgs> kernel_;
  View input_;
  View output_;
  float scale_;
  Extent along_;
  TiledNest across_;
};

void plan_axis(Planner& planner, Kernel<AxisArgs> kernel, std::string name, const Axes& axes,
               float scale) {
  const View input = arranged_input(planner, axes);
  const View output = planner.allocate({input.layout().order}, planner.node().type.bytes());
  planner.add_step(std::make_unique<AxisStep>(kernel, input, output, axes, scale), std::move(name),
                   output, {input});
}

}  // namespace

void plan_softmax(Planner& planner, const Softmax& op) {
  plan_axis(planner, planner.kernels().softmax, "softmax", {op.axis}, op.beta);
}

void plan_reduce(Planner& planner, const Reduce& op) {
  const Kernels& kernels = planner.kernels();
  const int64_t length = planner.input_node(0).type.count() / planner.node().type.count();
  Axes axes = identity_axes(planner.node().type.rank());
  std::erase_if(axes, [&](int axis) { return std::ranges::count(op.axes, axis) == 0; });
  switch (op.kind) {
    case ReduceKind::kSum: return plan_axis(planner, kernels.reduce_sum, "sum", axes, 1);
    case ReduceKind::kMax: return plan_axis(planner, kernels.reduce_max, "max", axes, 1);
    case ReduceKind::kMin: return plan_axis(planner, kernels.reduce_min, "min", axes, 1);
    case ReduceKind::kMean:
      return plan_axis(planner, kernels.reduce_sum, "mean", axes, 1 / static_cast<float>(length));
  }
}

}  // namespace ferrule::cpu
