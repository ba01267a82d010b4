#include "formats/composite_movement.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/arithmetic.h"
#include "ops/common.h"
#include "ops/movement.h"

namespace ferrule {
namespace {

/// The index within an axis that stands in for `index`, which may lie outside it.
int64_t source_index(int64_t index, int64_t extent, Border border) {
  if (border == Border::kEdge || extent == 1) return std::clamp<int64_t>(index, 0, extent - 1);
  const auto wrapped = [&](int64_t period) { return (index % period + period) % period; };
  if (border == Border::kWrap) return wrapped(extent);
  const int64_t repeated = border == Border::kSymmetric ? 1 : 0;
  const int64_t period = 2 * (extent - 1 + repeated);
  return std::min(wrapped(period), period - repeated - wrapped(period));
}

const Shape& blocked_image(const Builder& builder, NodeId image, int64_t block) {
  require_rank(builder.type(image), 4, "input");
  require(block > 0 && block <= kMaxElements, "the block size {} is out of range", block);
  return builder.shape(image);
}

}  // namespace

Axes resolve_axes(std::span<const int64_t> axes, size_t rank) {
  Axes resolved;
  for (const int64_t axis : axes) resolved.push_back(resolve_axis(axis, rank));
  return resolved;
}

NodeId reshape_open(Builder& builder, NodeId x, Shape shape) {
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const std::string wanted = to_string(shape);
    *open = 1;
    const int64_t rest = element_count(shape);
    const int64_t count = builder.type(x).count();
    require(rest > 0 && count % rest == 0, "cannot reshape {} to {}", to_string(builder.shape(x)),
            wanted);
    *open = count / rest;
  }
  return builder.reshape(x, shape);
}

NodeId flatten(Builder& builder, NodeId x, int axis) {
  const std::span shape(builder.shape(x));
  return builder.reshape(x, {element_count(shape.first(axis)), element_count(shape.subspan(axis))});
}

NodeId squeeze(Builder& builder, NodeId x, const Axes& axes) {
  const Shape& shape = builder.shape(x);
  Shape kept;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) {
      kept.push_back(shape[axis]);
    } else {
      require(shape[axis] == 1, "cannot remove axis {} of {}", axis, to_string(shape));
    }
  }
  return builder.reshape(x, kept);
}

NodeId squeeze_listed(Builder& builder, NodeId x, std::span<const int64_t> axes) {
  Shape shape = builder.shape(x);
  if (!axes.empty()) return squeeze(builder, x, resolve_axes(axes, shape.size()));
  std::erase(shape, 1);
  return builder.reshape(x, shape);
}

NodeId unsqueeze(Builder& builder, NodeId x, std::span<const int64_t> axes) {
  Shape shape = builder.shape(x);
  Axes added = resolve_axes(axes, shape.size() + axes.size());
  std::ranges::sort(added);
  require(std::ranges::adjacent_find(added) == added.end(), "an axis is listed twice");
  for (const int axis : added) shape.insert(shape.begin() + axis, 1);
  return builder.reshape(x, shape);
}

NodeId transpose_matrices(Builder& builder, NodeId x) {
  Axes axes = identity_axes(builder.type(x).rank());
  require(axes.size() >= 2, "the shape {} is not that of a matrix", to_string(builder.shape(x)));
  std::swap(axes.back(), axes[axes.size() - 2]);
  return builder.transpose(x, axes);
}

NodeId move_axis(Builder& builder, NodeId x, int from, int to) {
  Axes axes = identity_axes(builder.type(x).rank());
  require_axis(from, axes.size());
  require_axis(to, axes.size());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return builder.transpose(x, axes);
}

NodeId flip(Builder& builder, NodeId x, int axis) {
  const Shape& shape = builder.shape(x);
  require_axis(axis, shape.size());
  if (shape[axis] <= 1) return x;
  return builder.add(Slice::along(shape, axis, {shape[axis] - 1, shape[axis], -1}), {x});
}

NodeId narrow(Builder& builder, NodeId x, int axis, int64_t start, int64_t count) {
  const Slice slice = Slice::along(builder.shape(x), axis, {start, count});
  return start == 0 && count == builder.shape(x)[axis] ? x : builder.add(slice, {x});
}

std::vector<NodeId> split(Builder& builder, NodeId x, int axis, const Shape& sizes) {
  const Shape& shape = builder.shape(x);
  std::vector<NodeId> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    pieces.push_back(builder.add(Slice::along(shape, axis, {start, size}), {x}));
    start += size;
  }
  require(start == shape[axis], "pieces of {} do not cover an axis of {}", fmt::join(sizes, ", "),
          shape[axis]);
  return pieces;
}

NodeId tile(Builder& builder, NodeId x, const Shape& repeats) {
  require_rank(builder.type(x), repeats.size(), "input");
  // One axis at a time, since doubling all of them could pass the limit on rank.
  for (int axis = 0; axis < std::ssize(repeats); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = builder.shape(x);
    shape[axis] = checked_mul(shape[axis], repeats[axis]);
    const NodeId rows = unsqueeze(builder, flatten(builder, x, axis), Shape{1});
    x = builder.reshape(builder.add(Broadcast{{repeats[axis], 1}}, {rows}), shape);
  }
  return x;
}

NodeId repeat(Builder& builder, NodeId x, int axis, int64_t times) {
  Shape shape = builder.shape(x);
  require_axis(axis, shape.size());
  if (times == 1) return x;
  shape[axis] = checked_mul(shape[axis], times);
  return builder.reshape(tile(builder, flatten(builder, x, axis + 1), {1, times}), shape);
}

NodeId pad_or_crop(Builder& builder, NodeId x, const Shape& before, const Shape& after,
                   double value) {
  const auto positive = [](Shape amounts) {
    for (int64_t& amount : amounts) amount = std::max<int64_t>(amount, 0);
    return amounts;
  };
  require_rank(builder.type(x), before.size(), "input");
  const Pad pad{positive(before), positive(after), value};
  const Shape none(before.size());
  if (pad.before != none || pad.after != none) x = builder.add(pad, {x});
  // Cropping comes second, as it may reach into the padding of the other end.
  for (int axis = 0; axis < std::ssize(before); ++axis) {
    const int64_t start = pad.before[axis] - std::max(before[axis], -kMaxElements - 1);
    const int64_t trimmed = pad.after[axis] - std::max(after[axis], -kMaxElements - 1);
    x = narrow(builder, x, axis, start, builder.shape(x)[axis] - start - trimmed);
  }
  return x;
}

NodeId pad_axis(Builder& builder, NodeId x, int axis, int64_t before, int64_t after, double value) {
  Pad pad{Shape(builder.type(x).rank()), Shape(builder.type(x).rank())};
  require_axis(axis, pad.before.size());
  pad.before[axis] = before;
  pad.after[axis] = after;
  return pad_or_crop(builder, x, pad.before, pad.after, value);
}

NodeId extend(Builder& builder, NodeId x, const Shape& before, const Shape& after, Border border) {
  const TensorType& input = builder.type(x);
  const TensorType padded = Pad{before, after}.infer({&input, 1});
  validate(padded);
  for (int axis = 0; axis < std::ssize(before); ++axis) {
    const int64_t extent = input.shape[axis];
    if (padded.shape[axis] == extent) continue;
    require(extent > 0, "cannot extend an empty axis");
    std::vector<int64_t> indices;
    for (int64_t i = -before[axis]; i < extent + after[axis]; ++i) {
      indices.push_back(source_index(i, extent, border));
    }
    const NodeId table = builder.constant(Tensor::from_integers({padded.shape[axis]}, indices));
    x = builder.add(Gather{axis}, {x, table});
  }
  return x;
}

NodeId space_to_depth(Builder& builder, NodeId image, int64_t block, bool blocks_last) {
  const Shape& shape = blocked_image(builder, image, block);
  const int64_t height = shape[1] / block;
  const int64_t width = shape[2] / block;
  // This also refuses sides that are not whole blocks.
  const NodeId cut = builder.reshape(image, {shape[0], height, block, width, block, shape[3]});
  // Slices move whole rows in any layout, where one transpose would move a block's row at a time.
  constexpr int64_t kLargestSlicedBlock = 4;
  if (!blocks_last && block <= kLargestSlicedBlock && element_count(shape) > 0) {
    std::vector<NodeId> phases;
    for_each_index({block, block}, [&](const Shape& phase) {
      Slice slice = Slice::whole(shape);
      slice.ranges[1] = {phase[0], height, block};
      slice.ranges[2] = {phase[1], width, block};
      phases.push_back(builder.add(slice, {image}));
    });
    return builder.add(Concat{3}, phases);
  }
  const Axes order = blocks_last ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 1, 3, 2, 4, 5};
  return builder.reshape(builder.transpose(cut, order),
                         {shape[0], height, width, block * block * shape[3]});
}

NodeId depth_to_space(Builder& builder, NodeId image, int64_t block, bool blocks_last) {
  const Shape& shape = blocked_image(builder, image, block);
  const int64_t channels = shape[3] / (block * block);
  Shape cut{shape[0], shape[1], shape[2], block, block, channels};
  if (blocks_last) std::swap(cut[3], cut[5]);
  const Axes order = blocks_last ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 1, 3, 2, 4, 5};
  return builder.reshape(builder.transpose(builder.reshape(image, cut), order),
                         {shape[0], shape[1] * block, shape[2] * block, channels});
}

}  // namespace ferrule
