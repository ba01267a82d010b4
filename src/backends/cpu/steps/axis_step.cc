#include <algorithm>
#include <utility>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kAxisTaskElements = 8 << 10;
/// Fewer adjoining elements than this leave too many lanes empty.
constexpr int64_t kFewestAdjoining = 8;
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
View arranged(Planner& planner, const View& input, const Axes& axes) {
  const std::vector<Loop> along = loops_over({input}, axes, true);
  const std::vector<Loop> across = loops_over({input}, axes, false);
  const auto fills_vectors = [](const std::vector<Loop>& loops) {
    return !loops.empty() && loops.back().strides[kInput] == kWord &&
           loops.back().count >= kFewestAdjoining;
  };
  // Reversed and repeated axes would come in another order in the output.
  if (input.forwards() && along.size() <= 1 && (fills_vectors(along) || fills_vectors(across))) {
    return input;
  }
  if (input.is_dense() &&
      element_count(input.shape) == element_count(permuted(input.shape, axes))) {
    return input;
  }

  const int64_t length = element_count(permuted(input.shape, axes));
  const bool innermost =
      length >= kFewestAdjoining || length * length >= element_count(input.shape);
  Layout layout{input.layout().order};
  std::ranges::stable_partition(
      layout.order, [&](int axis) { return (std::ranges::count(axes, axis) > 0) != innermost; });
  return planner.rearranged(input, layout);
}

/// Runs a kernel on every line along `axes`. `args` holds its constants.
class AxisStep final : public Step {
 public:
  AxisStep(Kernel<AxisArgs> kernel, const View& input, const View& output, const Axes& axes,
           const AxisArgs& args)
      : kernel_(kernel),
        input_(input),
        output_(output),
        args_(args),
        along_(find_along(axes)),
        across_(tile_across(axes)) {}

  int64_t tasks() const override { return across_.tasks(); }

  void run(int64_t task, const Workspace& workspace) const override {
    const Offsets& strides = across_.columns().strides;
    across_.for_each_tile(task, [&](const Offsets& at, int64_t /*rows*/, int64_t columns) {
      AxisArgs args = args_;
      args.input = input_.data(workspace) + at[kInput];
      args.output = output_.data(workspace) + at[kOutput];
      args.along = along_;
      args.across = {columns, strides[kInput], strides[kOutput]};
      kernel_(args);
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
        std::max<int64_t>(kAxisTaskElements / along_.count, along_.input == kWord ? 1 : 64);
    return {std::move(loops), {}, columns, {lines, lines}};
  }

  Kernel<AxisArgs> kernel_;
  View input_;
  View output_;
  AxisArgs args_;
  Extent along_;
  TiledNest across_;
};

/// Each sum waits for the one before, so vectors would gain little. Doubles keep long lines exact
/// enough.
void running_sum(const AxisArgs& args) {
  for (int64_t line = 0; line < args.across.count; ++line) {
    const std::byte* from = args.input + line * args.across.input;
    std::byte* to = args.output + line * args.across.output;
    double sum = 0;
    for (int64_t i = 0; i < args.along.count; ++i) {
      sum += *reinterpret_cast<const float*>(from + i * args.along.input);
      *reinterpret_cast<float*>(to + i * args.along.output) = static_cast<float>(sum);
    }
  }
}

void plan_axis(Planner& planner, View input, Kernel<AxisArgs> kernel, std::string name,
               const Axes& axes, const AxisArgs& args) {
  const TensorType& type = planner.node().type;
  input = arranged(planner, input, axes);
  Layout layout = input.layout();
  if (axes.size() > 1 || type.shape != input.shape) layout.spaced_axis = -1;
  const View output = planner.allocate(layout, type.bytes());
  planner.add_step(std::make_unique<AxisStep>(kernel, input, output, axes, args), std::move(name),
                   output, {input});
}

/// Those of `axes` to reduce first, if they leave others: the innermost, if they make long lines,
/// or else the next, across those lines. That needs no copy of an input with gaps, and gives
/// threads something to share.
Axes first_round(const View& input, const Axes& axes) {
  constexpr int64_t kShortestLine = 32;
  constexpr int64_t kLongLine = 1024;
  const Axes order = input.layout().order;
  Axes inner;
  int64_t length = 1;
  auto axis = order.rbegin();
  const auto reduced = [&] { return axis != order.rend() && std::ranges::count(axes, *axis) > 0; };
  for (; reduced() && length < kAxisTaskElements && input.strides[*axis] == length * kWord;
       ++axis) {
    inner.push_back(*axis);
    length *= input.shape[*axis];
  }
  const bool leaves_others = length < element_count(permuted(input.shape, axes));
  if (!input.forwards() || length < kShortestLine || !leaves_others) return {};
  return length < kLongLine && reduced() && input.shape[*axis] >= kShortestLine ? Axes{*axis}
                                                                                : inner;
}

}  // namespace

void plan_softmax(Planner& planner, const Softmax& op) {
  plan_axis(planner, planner.input(0), planner.kernels().softmax, "softmax", {op.axis},
            {.scale = op.beta});
}

void plan_normalize(Planner& planner, const Normalize& op) {
  Axes axes = identity_axes(planner.node().type.rank());
  axes.erase(axes.begin(), axes.begin() + op.axis);
  const Kernels& kernels = planner.kernels();
  plan_axis(planner, planner.input(0), op.centre ? kernels.normalize : kernels.normalize_rms,
            op.centre ? "normalize" : "normalize_rms", axes,
            {.epsilon = static_cast<float>(op.epsilon)});
}

void plan_running_sum(Planner& planner, const Accumulate& op) {
  plan_axis(planner, planner.input(0), running_sum, "running_sum", {op.axis}, {});
}

void plan_arg_best(Planner& planner, const TopK& op) {
  const Kernel<AxisArgs> kernel =
      op.smallest ? planner.kernels().arg_min : planner.kernels().arg_max;
  const std::string name = op.smallest ? "arg_min" : "arg_max";
  const DType dtype = planner.input_node(0).type.dtype();
  if (!is_byte(dtype)) return plan_axis(planner, planner.input(0), kernel, name, {op.axis}, {});

  View input = planner.input_planes(0);
  if (!input.forwards()) input = planner.rearranged(input, Layout::planes(dtype));
  const View output = planner.allocate_planes();
  planner.add_step(std::make_unique<AxisStep>(kernel, input.grouped(), output, Axes{op.axis},
                                              AxisArgs{.channels = input.shape[op.axis]}),
                   name + "_i8", output, {input});
}

void plan_reduce(Planner& planner, const Reduce& op) {
  const Kernels& kernels = planner.kernels();
  const auto [kernel, name] = op.kind == ReduceKind::kMax   ? std::pair(kernels.reduce_max, "max")
                              : op.kind == ReduceKind::kMin ? std::pair(kernels.reduce_min, "min")
                              : op.kind == ReduceKind::kSum ? std::pair(kernels.reduce_sum, "sum")
                                                            : std::pair(kernels.reduce_sum, "mean");
  Axes axes = identity_axes(planner.node().type.rank());
  std::erase_if(axes, [&](int axis) { return std::ranges::count(op.axes, axis) == 0; });
  View input = planner.input(0);
  const int64_t length = element_count(permuted(input.shape, axes));

  if (const Axes inner = first_round(input, axes); !inner.empty()) {
    Shape shape = input.shape;
    for (const int axis : inner) shape[axis] = 1;
    const View parts = planner.storage().temporary(shape, kWord, {input.layout().order});
    planner.add_helper(std::make_unique<AxisStep>(kernel, input, parts, inner, AxisArgs{}), name,
                       parts, {input});
    input = parts;
  }
  plan_axis(planner, input, kernel, name, axes,
            {.scale = op.kind == ReduceKind::kMean ? 1 / static_cast<float>(length) : 1});
}

}  // namespace ferrule::cpu
