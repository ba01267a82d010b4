#include "graph/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace ferrule {

int64_t element_count(std::span<const int64_t> shape) {
  require(shape.size() <= kMaxRank, "rank {} is over the limit of {}", shape.size(), kMaxRank);
  // Zeros are left out of the bound, so that an empty tensor's strides cannot overflow either.
  int64_t bound = 1;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    require(extent >= 0, "the shape {} has a negative extent", fmt::join(shape, "x"));
    require(extent <= kMaxElements / bound, "the shape {} is over the limit of {} elements",
            fmt::join(shape, "x"), kMaxElements);
    bound *= std::max<int64_t>(extent, 1);
    count *= extent;
  }
  return count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies{});
  return strides;
}

int resolve_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Shape broadcast(const Shape& a, const Shape& b) {
  const size_t rank = std::max(a.size(), b.size());
  Shape result = with_rank(a, rank);
  const Shape other = with_rank(b, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis]) {
      fail("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

Shape with_rank(const Shape& shape, size_t rank) {
  Shape result = shape;
  if (rank > shape.size()) result.insert(result.begin(), rank - shape.size(), 1);
  return result;
}

Axes identity_axes(size_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes inverse(const Axes& permutation) {
  Axes result(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) result[permutation[i]] = static_cast<int>(i);
  return result;
}

std::string to_string(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

}  // namespace ferrule
