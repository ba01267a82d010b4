#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ferrule {

using Shape = std::vector<int64_t>;
/// A list of axes, counted from 0.
using Axes = std::vector<int>;

inline constexpr int kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 29;

/// The product of the extents. Throws if one is negative, or the shape is past the limits above.
int64_t element_count(std::span<const int64_t> shape);

/// Row-major strides, in elements.
Shape dense_strides(const Shape& shape);

/// Resolves an axis that may count from the end. Throws if it is out of range.
int resolve_axis(int64_t axis, size_t rank);

/// NumPy's broadcasting rule. Throws if the shapes do not fit.
Shape broadcast(const Shape& a, const Shape& b);

/// `shape` with leading ones, up to `rank`.
Shape with_rank(const Shape& shape, size_t rank);

Axes identity_axes(size_t rank);
Axes inverse(const Axes& permutation);

/// Element i of the result is `values[permutation[i]]`.
template <class T>
std::vector<T> permuted(const std::vector<T>& values, const Axes& permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const int axis : permutation) result.push_back(values[axis]);
  return result;
}

/// Calls `visit(index)` for every index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, Visit visit) {
  Shape index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(static_cast<const Shape&>(index));
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

/// Where `index` lies in a dense tensor of `shape`. Shapes broadcast: `index` may have more axes,
/// and any value along an axis of extent 1.
inline int64_t flat_index(const Shape& index, const Shape& shape) {
  const size_t skipped = index.size() - shape.size();
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) flat = flat * shape[axis] + index[skipped + axis];
  }
  return flat;
}

/// "1x3x224x224", or "scalar".
std::string to_string(const Shape& shape);

}  // namespace ferrule
