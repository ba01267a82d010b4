#include "ops/selection.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "ops/common.h"
#include "ops/movement.h"
#include "ops/numbers.h"

namespace ferrule {
namespace {

/// For each index along the first axis of `x`, how many distinct slices are less than its own.
std::vector<int64_t> ranks_of(const Tensor& x) {
  const int64_t count = x.shape()[0];
  const int64_t width = x.type().count() / std::max<int64_t>(count, 1);
  return with_number_type({&x, 1}, [&]<class T>(T) {
    const std::vector<T> values = numbers<T>(x);
    const auto less = [&](int64_t i, int64_t j) {
      return std::ranges::lexicographical_compare(
          std::span(values).subspan(i * width, width), std::span(values).subspan(j * width, width),
          [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
    };
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, less);
    std::vector<int64_t> ranks(count);
    for (int64_t i = 1; i < count; ++i)
      ranks[order[i]] = ranks[order[i - 1]] + (less(order[i - 1], order[i]) ? 1 : 0);
    return ranks;
  });
}

}  // namespace

Tensor evaluate(const Op& op, const std::vector<Tensor>& inputs) {
  std::vector<TensorType> types;
  types.reserve(inputs.size());
  for (const Tensor& input : inputs) types.push_back(input.type());
  const TensorType result = op.infer(types);
  validate(result);
  return result.count() == 0 ? Tensor(result) : op.evaluate(inputs, result);
}

Tensor list_of(std::span<const int64_t> integers) {
  return Tensor::from_integers({std::ssize(integers)}, integers);
}

Tensor non_zero(const Tensor& x) {
  const std::vector<double> values = x.reals();
  const Shape& shape = x.shape();
  const int64_t count = std::ranges::count_if(values, [](double value) { return value != 0; });
  Tensor result({{DType::kI64}, {std::ssize(shape), count}});
  const std::span coordinates = result.values<int64_t>();
  auto value = values.begin();
  int64_t found = 0;
  for_each_index(shape, [&](const Shape& index) {
    if (*value++ == 0) return;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      coordinates[axis * count + found] = index[axis];
    ++found;
  });
  return result;
}

std::vector<Tensor> unique(const Tensor& x, int axis, bool sorted) {
  require_axis(axis, x.type().rank());
  Axes order = identity_axes(x.type().rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  std::vector<int64_t> groups = ranks_of(evaluate(Transpose{order}, {x}));
  if (!sorted) {
    std::map<int64_t, int64_t> renumbered;
    for (int64_t& group : groups)
      group = renumbered.try_emplace(group, std::ssize(renumbered)).first->second;
  }
  std::vector<int64_t> firsts(groups.empty() ? 0 : std::ranges::max(groups) + 1);
  std::vector<int64_t> counts(firsts.size());
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    if (counts[groups[i]]++ == 0) firsts[groups[i]] = i;
  }
  return {evaluate(Gather{axis}, {x, list_of(firsts)}), list_of(firsts), list_of(groups),
          list_of(counts)};
}

}  // namespace ferrule
