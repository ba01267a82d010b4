#include "backends/cpu/view.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "backends/cpu/kernels.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace ferrule::cpu {
namespace {

/// Slices smaller than this are not worth the gaps of Layout::spaced_axis.
constexpr int64_t kLeastSpacedBytes = 2 * kCacheLine;

/// The axes of `shape` that have more than one index.
Axes long_axes(const Shape& shape) {
  Axes axes = identity_axes(shape.size());
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes;
}

/// Gives the axes `to` of `result` the strides that make them cover the axes `from` of `view`.
bool regroup(const View& view, std::span<const int> from, std::span<const int> to, View& result) {
  const View groups = view.grouped();
  for (size_t i = 0; i + 1 < from.size(); ++i) {
    const int inner = from[i + 1];
    if (from[i] == view.blocking.axis) return false;
    if (view.strides[from[i]] != view.strides[inner] * groups.shape[inner]) return false;
  }
  int64_t block = 1;
  if (from.back() == view.blocking.axis) {
    block = view.blocking.size;
    const bool whole_groups =
        view.shape[from.back()] % block == 0 && result.shape[to.back()] % block == 0;
    if (!whole_groups && from.size() + to.size() > 2) return false;
    result.blocking = {to.back(), block};
  }
  int64_t stride = view.strides[from.back()];
  for (size_t i = to.size(); i-- > 0; block = 1) {
    result.strides[to[i]] = stride;
    stride *= result.shape[to[i]] / block;
  }
  return true;
}

}  // namespace

int64_t spaced(int64_t bytes) { return (ceil_div(bytes, kCacheLine) | 1) * kCacheLine; }

Layout Layout::planes(DType dtype) {
  constexpr int kChannels = 3;
  return {{0, kChannels, 1, 2},
          size_of(dtype) == 1 ? Blocking{kChannels, kWord} : Blocking{},
          kChannels};
}

Layout Layout::transposed(const Axes& permutation) const {
  const Axes moved_to = inverse(permutation);
  const auto move = [&](int axis) { return axis < 0 ? axis : moved_to[axis]; };
  return {permuted(moved_to, order), {move(blocking.axis), blocking.size}, move(spaced_axis)};
}

View View::of(BufferId buffer, const Shape& shape, int64_t element_size, const Layout& layout) {
  View view{buffer, 0, element_size, shape, Shape(shape.size()), layout.blocking};
  const View groups = view.grouped();
  int64_t stride = groups.element_size;
  for (size_t i = shape.size(); i-- > 0;) {
    const int axis = layout.order[i];
    if (axis == layout.spaced_axis && stride >= kLeastSpacedBytes) stride = spaced(stride);
    view.strides[axis] = stride;
    stride *= groups.shape[axis];
  }
  return view;
}

int64_t View::span() const {
  const View groups = grouped();
  int64_t bytes = groups.element_size;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    bytes += (groups.shape[axis] - 1) * strides[axis];
  }
  return bytes;
}

Layout View::layout() const {
  const View groups = grouped();
  const auto distance = [&](int axis) {
    const bool moves = groups.shape[axis] > 1 && strides[axis] != 0;
    return moves ? std::abs(strides[axis]) : std::numeric_limits<int64_t>::max();
  };
  Layout result{identity_axes(shape.size()), blocking};
  std::ranges::stable_sort(result.order, std::greater{}, distance);

  int64_t run = groups.element_size;
  for (size_t i = shape.size(); i-- > 0 && result.spaced_axis < 0;) {
    const int axis = result.order[i];
    if (groups.shape[axis] > 1 && strides[axis] > run && strides[axis] % kCacheLine == 0 &&
        run >= kLeastSpacedBytes && strides[axis] < run + 2 * kCacheLine) {
      result.spaced_axis = axis;
    }
    run *= groups.shape[axis];
  }
  return result;
}

int64_t View::contiguous_bytes(const Axes& order) const {
  const View groups = grouped();
  int64_t bytes = groups.element_size;
  for (size_t i = order.size(); i-- > 0;) {
    if (groups.shape[order[i]] > 1 && strides[order[i]] != bytes) break;
    bytes *= groups.shape[order[i]];
  }
  return bytes;
}

bool View::is_dense() const {
  return !blocking &&
         contiguous_bytes(identity_axes(shape.size())) == element_count(shape) * element_size;
}

bool View::forwards() const {
  return std::ranges::all_of(long_axes(shape), [&](int axis) { return strides[axis] > 0; });
}

bool View::same_elements(const View& other) const {
  return buffer == other.buffer && offset == other.offset && shape == other.shape &&
         element_size == other.element_size && blocking == other.blocking &&
         permuted(strides, long_axes(shape)) == permuted(other.strides, long_axes(shape));
}

View View::transposed(const Axes& permutation) const {
  View result = *this;
  result.shape = permuted(shape, permutation);
  result.strides = permuted(strides, permutation);
  if (blocking) result.blocking.axis = inverse(permutation)[blocking.axis];
  return result;
}

View View::broadcast(const Shape& new_shape) const {
  const size_t added = new_shape.size() - shape.size();
  View result = *this;
  result.shape = new_shape;
  result.strides.insert(result.strides.begin(), added, 0);
  if (blocking) result.blocking.axis += static_cast<int>(added);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == new_shape[added + axis]) continue;
    result.strides[added + axis] = 0;
    if (axis == blocking.axis) result.blocking = {};
  }
  return result;
}

std::optional<View> View::sliced(const Slice& slice) const {
  View result = *this;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto [start, count, step] = slice.ranges[axis];
    const int64_t block = axis == blocking.axis ? blocking.size : 1;
    if (block > 1 && (start % block != 0 || step != 1)) {
      // Within one group, the elements are simply neighbours.
      if (start / block != (start + (count - 1) * step) / block) return {};
      result.blocking = {};
      result.strides[axis] = element_size;
    }
    result.offset += start / block * strides[axis] + start % block * element_size;
    result.strides[axis] *= step;
    result.shape[axis] = count;
  }
  return result;
}

// Pairs up the shortest runs of old and new axes that hold equally many elements.
std::optional<View> View::reshaped(const Shape& new_shape) const {
  View result{buffer, offset, element_size, new_shape, Shape(new_shape.size())};
  const Axes from = long_axes(shape);
  const Axes to = long_axes(new_shape);
  for (auto old_axis = from.begin(), new_axis = to.begin(); old_axis != from.end();) {
    const auto old_first = old_axis;
    const auto new_first = new_axis;
    int64_t old_count = shape[*old_axis++];
    int64_t new_count = new_shape[*new_axis++];
    while (old_count != new_count) {
      if (old_count < new_count) {
        old_count *= shape[*old_axis++];
      } else {
        new_count *= new_shape[*new_axis++];
      }
    }
    if (!regroup(*this, {old_first, old_axis}, {new_first, new_axis}, result)) return {};
  }
  return result;
}

View View::grouped() const {
  View result = *this;
  if (blocking) result.shape[blocking.axis] = ceil_div(shape[blocking.axis], blocking.size);
  result.element_size *= blocking.size;
  result.blocking = {};
  return result;
}

std::string to_string(const View& view) {
  if (view.shape.size() == 4) {
    const Layout planes = Layout::planes(view.element_size == 1 ? DType::kU8 : DType::kF32);
    if (view.blocking == planes.blocking && view.strides[2] == kWord && !view.is_dense()) {
      return view.blocking ? "NCHW4c" : "NCHW";
    }
  }
  if (view.is_dense()) return "dense";
  std::string order = fmt::format("axes {}", fmt::join(view.layout().order, ""));
  if (!view.blocking) return order;
  return fmt::format("{}, {} by {}", order, view.blocking.axis, view.blocking.size);
}

}  // namespace ferrule::cpu
