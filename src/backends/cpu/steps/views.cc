#include <algorithm>

#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {

void plan_reshape(Planner& planner) {
  const TensorType& type = planner.node().type;
  const View input = planner.input(0);
  if (const auto view = input.reshaped(type.shape)) return planner.alias(*view);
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
