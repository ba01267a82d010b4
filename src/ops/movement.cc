#include "ops/movement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "ops/common.h"

namespace ferrule {
namespace {

Element without_channels(const Element& element) {
  return element.quant.per_channel() ? Element{} : element;
}

/// Where the elements of a box lie in a dense tensor, counted in elements.
struct Walk {
  Shape strides;
  int64_t start = 0;
};

struct CopyLoop {
  int64_t count = 1;
  int64_t source_step = 0;
  int64_t target_step = 0;
};

/// As few loops as cover the box, outermost first. There are at least two.
std::vector<CopyLoop> loops_over(const Shape& box, const Walk& source, const Walk& target) {
  std::vector<CopyLoop> loops(2);
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (box[axis] == 1) continue;
    CopyLoop inner{box[axis], source.strides[axis], target.strides[axis]};
    if (loops.back().source_step == inner.count * inner.source_step &&
        loops.back().target_step == inner.count * inner.target_step) {
      inner.count *= loops.back().count;
      loops.back() = inner;
    } else {
      loops.push_back(inner);
    }
  }
  return loops;
}

template <class T>
void copy_loops(std::span<const CopyLoop> loops, const T* from, T* to) {
  const CopyLoop outer = loops.front();
  if (loops.size() > 2) {
    for (int64_t i = 0; i < outer.count; ++i) {
      copy_loops(loops.subspan(1), from + i * outer.source_step, to + i * outer.target_step);
    }
    return;
  }
  // In strips, so that a transpose finds the lines that it strides over still in the cache.
  const CopyLoop inner = loops.back();
  const int64_t strip = inner.source_step > 16 ? 16 : inner.count;
  for (int64_t first = 0; first < inner.count; first += strip) {
    const int64_t end = std::min(first + strip, inner.count);
    for (int64_t i = 0; i < outer.count; ++i) {
      const T* const source = from + i * outer.source_step;
      T* const target = to + i * outer.target_step;
      for (int64_t j = first; j < end; ++j) {
        target[j * inner.target_step] = source[j * inner.source_step];
      }
    }
  }
}

void copy_box(const Shape& box, const Tensor& from, const Walk& source, const Tensor& to,
              const Walk& target) {
  if (element_count(box) == 0) return;
  const auto copy_as = [&]<class T>(T) {
    copy_loops<T>(loops_over(box, source, target), from.values<T>().data() + source.start,
                  to.values<T>().data() + target.start);
  };
  switch (size_of(to.dtype())) {
    case 1: return copy_as(uint8_t{});
    case 2: return copy_as(uint16_t{});
    case 4: return copy_as(uint32_t{});
    default: return copy_as(uint64_t{});
  }
}

/// A new tensor that holds what `source` walks through.
Tensor read_box(const Tensor& from, const Walk& source, const TensorType& result) {
  Tensor output(result);
  copy_box(result.shape, from, source, output, {dense_strides(result.shape)});
  return output;
}

/// Puts all of `part` into `whole`, starting at the index `corner`.
void write_box(const Tensor& part, const Tensor& whole, const Shape& corner) {
  const Shape strides = dense_strides(whole.shape());
  copy_box(part.shape(), part, {dense_strides(part.shape())}, whole,
           {strides, std::inner_product(corner.begin(), corner.end(), strides.begin(), int64_t{})});
}

}  // namespace

TensorType Reshape::infer(Types inputs) const {
  require_inputs(inputs, 1);
  const TensorType& input = inputs[0];
  require(element_count(shape) == input.count(), "cannot reshape {} to {}", to_string(input.shape),
          to_string(shape));
  if (input.quant().per_channel()) {
    const int axis = input.quant().axis;
    const Shape strides = dense_strides(shape);
    for (int candidate = 0; candidate < std::ssize(shape); ++candidate) {
      if (shape[candidate] != input.shape[axis]) continue;
      if (strides[candidate] != dense_strides(input.shape)[axis]) continue;
      TensorType result{input.element, shape};
      result.element.quant.axis = candidate;
      return result;
    }
  }
  return {without_channels(input.element), shape};
}

Tensor Reshape::evaluate(Tensors inputs, const TensorType& result) const {
  return inputs[0].retyped(result);
}

TensorType Transpose::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require(std::ranges::is_permutation(permutation, identity_axes(inputs[0].rank())),
          "[{}] is not a permutation of {} axes", fmt::join(permutation, ", "), inputs[0].rank());
  TensorType result{inputs[0].element, permuted(inputs[0].shape, permutation)};
  Quantization& quant = result.element.quant;
  if (quant.per_channel()) quant.axis = inverse(permutation)[quant.axis];
  return result;
}

Tensor Transpose::evaluate(Tensors inputs, const TensorType& result) const {
  Axes moved = permutation;
  std::erase_if(moved, [&](int axis) { return inputs[0].shape()[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return inputs[0].retyped(result);
  return read_box(inputs[0], {permuted(dense_strides(inputs[0].shape()), permutation)}, result);
}

Range Range::clipped(int64_t start, int64_t stop, int64_t step, int64_t extent) {
  require(step != 0, "the step of a slice is 0");
  step = std::clamp(step, -kMaxElements, kMaxElements);
  const int64_t least = step > 0 ? 0 : -1;
  const auto clip = [&](int64_t index) {
    return std::clamp(index < 0 ? index + extent : index, least, least + extent);
  };
  const int64_t distance = step > 0 ? clip(stop) - clip(start) : clip(start) - clip(stop);
  if (distance <= 0) return {};
  const int64_t count = ceil_div(distance, std::abs(step));
  return {clip(start), count, count > 1 ? step : 1};
}

Slice Slice::whole(const Shape& shape) {
  Slice slice;
  for (const int64_t extent : shape) slice.ranges.push_back({0, extent});
  return slice;
}

Slice Slice::along(const Shape& shape, int axis, Range range) {
  require_axis(axis, shape.size());
  Slice slice = whole(shape);
  slice.ranges[axis] = range;
  return slice;
}

TensorType Slice::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_rank(inputs[0], ranges.size(), "input");
  Shape shape;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const auto [start, count, step] = ranges[axis];
    const int64_t extent = inputs[0].shape[axis];
    require(count >= 0 && std::abs(step) <= kMaxElements, "cannot take {} in steps of {}", count,
            step);
    const int64_t last = checked_add(start, checked_mul(count - 1, step));
    require(count == 0 ? start >= 0 && start <= extent
                       : std::min(start, last) >= 0 && std::max(start, last) < extent,
            "indices {} to {} are outside an axis of {}", start, last, extent);
    shape.push_back(count);
  }
  return {without_channels(inputs[0].element), shape};
}

Tensor Slice::evaluate(Tensors inputs, const TensorType& result) const {
  Walk source{dense_strides(inputs[0].shape())};
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    source.start += ranges[axis].start * source.strides[axis];
    source.strides[axis] *= ranges[axis].step;
  }
  return read_box(inputs[0], source, result);
}

TensorType Concat::infer(Types inputs) const {
  require(!inputs.empty(), "has no inputs");
  require_axis(axis, inputs[0].rank());
  TensorType result{common_element(inputs), inputs[0].shape};
  for (const TensorType& input : inputs.subspan(1)) {
    Shape rest = input.shape;
    if (rest.size() == result.rank()) rest[axis] = result.shape[axis];
    if (rest != result.shape) {
      fail("cannot join {} and {} along axis {}", to_string(inputs[0].shape),
           to_string(input.shape), axis);
    }
    result.shape[axis] += input.shape[axis];
  }
  return result;
}

Tensor Concat::evaluate(Tensors inputs, const TensorType& result) const {
  Tensor output(result);
  Shape corner(result.rank());
  for (const Tensor& input : inputs) {
    write_box(input, output, corner);
    corner[axis] += input.shape()[axis];
  }
  return output;
}

TensorType Pad::infer(Types inputs) const {
  require_inputs(inputs, 1);
  Shape shape = inputs[0].shape;
  require(before.size() == shape.size() && after.size() == shape.size(),
          "has padding for {} axes, but the input has {}", before.size(), shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    require(before[axis] >= 0 && after[axis] >= 0, "the padding of axis {} is negative", axis);
    shape[axis] = checked_add(shape[axis], checked_add(before[axis], after[axis]));
  }
  return {without_channels(inputs[0].element), shape};
}

Tensor Pad::evaluate(Tensors inputs, const TensorType& result) const {
  const Tensor filler = Tensor::from_reals({result.element, {}}, {&value, 1});
  Tensor output = read_box(filler, {Shape(result.rank())}, result);
  write_box(inputs[0], output, before);
  return output;
}

TensorType Gather::infer(Types inputs) const {
  require_inputs(inputs, 2);
  require_axis(axis, inputs[0].rank());
  require_indices(inputs[1]);
  Shape shape = inputs[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), inputs[1].shape.begin(), inputs[1].shape.end());
  return {without_channels(inputs[0].element), shape};
}

Tensor Gather::evaluate(Tensors inputs, const TensorType& result) const {
  const Shape& shape = inputs[0].shape();
  const int64_t extent = shape[axis];
  const int64_t run = dense_strides(shape)[axis] * size_of(result.dtype());
  const int64_t outer = element_count(std::span(shape).first(axis));
  const std::vector<int64_t> indices = inputs[1].integers();

  Tensor output(result);
  std::byte* next = output.data();
  for (int64_t i = 0; i < outer; ++i) {
    for (const int64_t index : indices) {
      std::memcpy(next, inputs[0].data() + (i * extent + resolve_index(index, extent)) * run, run);
      next += run;
    }
  }
  return output;
}

TensorType Broadcast::infer(Types inputs) const {
  require_inputs(inputs, 1);
  return {without_channels(inputs[0].element), broadcast(inputs[0].shape, shape)};
}

Tensor Broadcast::evaluate(Tensors inputs, const TensorType& result) const {
  const Shape from = with_rank(inputs[0].shape(), result.rank());
  Walk source{dense_strides(from)};
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) source.strides[axis] = 0;
  }
  return read_box(inputs[0], source, result);
}

}  // namespace ferrule
