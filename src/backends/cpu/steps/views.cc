#include <algorithm>
#include <cstdlib>

#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

/// The layout for `shape` that keeps nearest together the elements that are nearest in `input`.
Layout similar_layout(const View& input, const Shape& shape) {
  const Shape old_units = dense_strides(input.shape);
  const Shape new_units = dense_strides(shape);
  const View groups = input.grouped();
  Layout layout = Layout::dense(shape.size());
  Shape nearest(shape.size(), INT64_MAX);
  for (int from = 0; from < std::ssize(input.shape); ++from) {
    for (int to = 0; to < std::ssize(shape); ++to) {
      const bool starts_within =
          old_units[from] >= new_units[to] && old_units[from] < new_units[to] * shape[to];
      if (!starts_within || input.shape[from] == 1) continue;
      if (from == input.blocking.axis) layout.blocking = {to, input.blocking.size};
      if (groups.shape[from] == 1 || input.strides[from] == 0) continue;
      nearest[to] = std::min(nearest[to], std::abs(input.strides[from]));
    }
  }
  std::ranges::stable_sort(layout.order, std::greater{}, [&](int axis) { return nearest[axis]; });
  return layout;
}

}  // namespace

void plan_reshape(Planner& planner) {
  const TensorType& type = planner.node().type;
  const View input = planner.input(0);
  if (const auto view = input.reshaped(type.shape)) return planner.alias(*view);
  // The elements move anyway, so they may as well go to their destination, whatever its layout.
  const Layout similar = similar_layout(input, type.shape);
  for (const Layout& layout : {similar, similar.unblocked()}) {
    if (!View::of(0, type.shape, input.element_size, layout).reshaped(input.shape)) continue;
    const auto target = planner.allocate(layout, 0).reshaped(input.shape);
    if (target) return planner.copy(input, *target);
  }
  const View output = planner.allocate(Layout::dense(type.rank()), type.bytes());
  planner.copy(input, output.reshaped(input.shape).value());
}

void plan_slice(Planner& planner, const Slice& op) {
  const View input = planner.input(0);
  if (const auto view = input.sliced(op)) return planner.alias(*view);
  planner.alias(planner.input_as(0, input.layout().unblocked()).sliced(op).value());
}

void plan_concat(Planner& planner, const Concat& op) {
  std::vector<View> inputs;
  for (size_t i = 0; i < planner.node().inputs.size(); ++i) inputs.push_back(planner.input(i));
  const auto weight = [&](const View& view) {
    return std::pair(!planner.is_constant(view), view.shape[op.axis]);
  };
  const View whole =
      planner.storage().concat(planner.id(), std::ranges::max(inputs, {}, weight).layout());
  planner.alias(whole);

  int64_t start = 0;
  for (const View& input : inputs) {
    const Range range{start, input.shape[op.axis]};
    if (range.count == 0) continue;
    planner.copy(input, whole.sliced(Slice::along(whole.shape, op.axis, range)).value());
    start += range.count;
  }
}

}  // namespace ferrule::cpu
