#include "ops/movement.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/tflite/translation.h"

namespace ferrule::tflite {
namespace {

Results integer_constant(const Translation& t, const Shape& shape, const Shape& values) {
  return {t.builder.convert(t.builder.constant(Tensor::from_integers(shape, values)), t.result())};
}

Results shape(const Translation& t) {
  return integer_constant(t, {std::ssize(t.shape(0))}, t.shape(0));
}

Results rank(const Translation& t) { return integer_constant(t, {}, {std::ssize(t.shape(0))}); }

Results reshape(const Translation& t) {
  if (t.has(1) && t.rank(1) == 1) return {reshape_open(t.builder, t.node(0), t.integers(1))};
  // Older files have the shape in the options, where [0] stands for a scalar.
  return {
      reshape_open(t.builder, t.node(0), t.options.dims == Shape{0} ? Shape{} : t.options.dims)};
}

Results squeeze_op(const Translation& t) {
  return {squeeze_listed(t.builder, t.node(0), t.options.dims)};
}

Results expand_dims(const Translation& t) {
  return {unsqueeze(t.builder, t.node(0), Shape{t.integer(1)})};
}

Results transpose(const Translation& t) {
  return {t.builder.transpose(t.node(0), resolve_axes(t.integers(1), t.rank(0)))};
}

Results concatenation(const Translation& t) {
  return {t.compute(Concat{resolve_axis(t.options.axis, t.rank(0))}, t.nodes())};
}

Results pack(const Translation& t) {
  const int axis = resolve_axis(t.options.axis, t.rank(0) + 1);
  std::vector<NodeId> parts = t.nodes();
  for (NodeId& part : parts) part = unsqueeze(t.builder, part, Shape{axis});
  return {t.compute(Concat{axis}, parts)};
}

Results unpack(const Translation& t) {
  const int axis = resolve_axis(t.options.axis, t.rank(0));
  Results parts = split(t.builder, t.node(0), axis, Shape(t.outputs.size(), 1));
  for (NodeId& part : parts) part = squeeze(t.builder, part, {axis});
  return parts;
}

Results split_evenly(const Translation& t) {
  const int axis = resolve_axis(t.integer(0), t.rank(1));
  const int64_t size = t.shape(1)[axis] / std::ssize(t.outputs);
  return split(t.builder, t.node(1), axis, Shape(t.outputs.size(), size));
}

Results split_by_sizes(const Translation& t) {
  const int axis = resolve_axis(t.integer(2), t.rank(0));
  Shape sizes = t.integers(1);
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 0;
    const int64_t taken = std::accumulate(sizes.begin(), sizes.end(), int64_t{}, checked_add);
    *open = t.shape(0)[axis] - std::max<int64_t>(taken, 0);
  }
  return split(t.builder, t.node(0), axis, sizes);
}

Results slice(const Translation& t) {
  const Shape begin = t.integers(1);
  const Shape size = t.integers(2);
  require(begin.size() == t.rank(0) && size.size() == t.rank(0),
          "has {} starts and {} sizes for {} axes", begin.size(), size.size(), t.rank(0));
  Slice op;
  for (size_t axis = 0; axis < begin.size(); ++axis) {
    require(begin[axis] >= 0, "the start {} is negative", begin[axis]);
    op.ranges.push_back(
        {begin[axis], size[axis] == -1 ? t.shape(0)[axis] - begin[axis] : size[axis]});
  }
  return {t.builder.add(op, {t.node(0)})};
}

/// NumPy's indexing, in which each entry is a range, an index, a new axis or an ellipsis.
Results strided_slice(const Translation& t) {
  constexpr int64_t kFar = std::numeric_limits<int64_t>::max();
  const Options& options = t.options;
  const Shape& input = t.shape(0);
  const Shape begin = t.integers(1);
  const Shape end = t.integers(2);
  const Shape steps = t.integers(3);
  const size_t entries = begin.size();
  require(end.size() == entries && steps.size() == entries && entries <= size_t{2} * kMaxRank,
          "has {} starts, {} ends and {} strides", entries, end.size(), steps.size());

  Slice op = Slice::whole(input);
  Shape shape;
  int64_t axis = 0;
  const auto keep_all_but = [&](int64_t last) {
    while (axis < std::ssize(input) - last) shape.push_back(input[axis++]);
  };
  for (size_t i = 0; i < entries; ++i) {
    const auto in = [&](uint32_t mask) { return (mask >> i & 1) != 0; };
    if (in(options.ellipsis_mask)) {
      const uint32_t later = (1U << entries) - (2U << i);
      keep_all_but(std::popcount(later & ~options.new_axis_mask));
    } else if (in(options.new_axis_mask)) {
      shape.push_back(1);
    } else {
      require(axis < std::ssize(input), "has more indices than the input has axes");
      const int64_t far = steps[i] > 0 ? kFar : -kFar;
      const int64_t start = in(options.begin_mask) ? -far : begin[i];
      const int64_t stop = options.end_is_offset ? checked_add(begin[i], end[i]) : end[i];
      const bool open = in(options.end_mask) || in(options.shrink_mask);
      Range& range = op.ranges[axis] =
          Range::clipped(start, open ? far : stop, steps[i], input[axis]);
      if (in(options.shrink_mask)) {
        require(range.count > 0, "index {} is outside an axis of {}", start, input[axis]);
        range = {range.start, 1};
      } else {
        shape.push_back(range.count);
      }
      ++axis;
    }
  }
  keep_all_but(0);
  return {t.builder.reshape(t.builder.add(op, {t.node(0)}), shape)};
}

Results reverse(const Translation& t) {
  Slice op = Slice::whole(t.shape(0));
  for (const int axis : resolve_axes(t.integers(1), t.rank(0))) {
    op.ranges[axis] = {t.shape(0)[axis] - 1, t.shape(0)[axis], -1};
  }
  return {t.builder.add(op, {t.node(0)})};
}

Pad padding(const Translation& t) {
  const Shape amounts = t.integers(1);
  require(amounts.size() == 2 * t.rank(0), "has {} amounts of padding for {} axes", amounts.size(),
          t.rank(0));
  Pad op;
  for (size_t i = 0; i < amounts.size(); ++i)
    (i % 2 == 0 ? op.before : op.after).push_back(amounts[i]);
  return op;
}

Results pad(const Translation& t) {
  Pad op = padding(t);
  if (t.has(2)) op.value = t.real(2);
  return {t.builder.add(op, {relabel(t.builder, t.node(0), t.result().quant)})};
}

Results mirror_pad(const Translation& t) {
  const Pad op = padding(t);
  const Border border = t.options.symmetric ? Border::kSymmetric : Border::kReflect;
  return {extend(t.builder, t.node(0), op.before, op.after, border)};
}

/// The second and third inputs of SPACE_TO_BATCH_ND and its inverse.
struct BatchBlocks {
  Shape sizes;  ///< For the axes after the first.
  Pad margins;  ///< For all axes.

  explicit BatchBlocks(const Translation& t)
      : sizes(t.integers(1)), margins{Shape(t.rank(0)), Shape(t.rank(0))} {
    const Shape amounts = t.integers(2);
    require(
        sizes.size() < t.rank(0) && amounts.size() == 2 * sizes.size() && element_count(sizes) > 0,
        "blocks of {} with {} margins do not fit {}", to_string(sizes), amounts.size(),
        to_string(t.shape(0)));
    for (size_t i = 0; i < sizes.size(); ++i) {
      require(std::min(amounts[2 * i], amounts[2 * i + 1]) >= 0, "a margin is negative");
      margins.before[i + 1] = amounts[2 * i];
      margins.after[i + 1] = amounts[2 * i + 1];
    }
  }

  /// Takes [batch, rows, block's rows, columns, block's columns, rest] to [block's rows, block's
  /// columns, batch, rows, columns, rest].
  Axes to_batch() const {
    const auto count = static_cast<int>(sizes.size());
    Axes order;
    for (int i = 0; i < count; ++i) order.push_back(2 * i + 2);
    order.push_back(0);
    for (int i = 0; i <= count; ++i) order.push_back(2 * i + 1);
    return order;
  }

  /// The first of those shapes, for a tensor of `spatial`.
  Shape cut(const Shape& spatial) const {
    Shape shape{spatial[0]};
    for (size_t i = 0; i < sizes.size(); ++i)
      shape.insert(shape.end(), {spatial[i + 1] / sizes[i], sizes[i]});
    shape.push_back(element_count(std::span(spatial).subspan(sizes.size() + 1)));
    return shape;
  }
};

Results space_to_batch(const Translation& t) {
  const BatchBlocks blocks(t);
  const NodeId padded = t.builder.add(blocks.margins, {t.node(0)});
  Shape shape = t.builder.shape(padded);
  const NodeId cut = t.builder.reshape(padded, blocks.cut(shape));
  shape[0] *= element_count(blocks.sizes);
  for (size_t i = 0; i < blocks.sizes.size(); ++i) shape[i + 1] /= blocks.sizes[i];
  return {t.builder.reshape(t.builder.transpose(cut, blocks.to_batch()), shape)};
}

Results batch_to_space(const Translation& t) {
  const BatchBlocks blocks(t);
  Shape shape = t.shape(0);
  shape[0] /= element_count(blocks.sizes);
  for (size_t i = 0; i < blocks.sizes.size(); ++i) shape[i + 1] *= blocks.sizes[i];
  const NodeId cut = t.builder.reshape(t.node(0), permuted(blocks.cut(shape), blocks.to_batch()));
  const NodeId whole =
      t.builder.reshape(t.builder.transpose(cut, inverse(blocks.to_batch())), shape);
  Slice crop;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = blocks.margins.before[axis];
    crop.ranges.push_back({before, shape[axis] - checked_add(before, blocks.margins.after[axis])});
  }
  return {t.builder.add(crop, {whole})};
}

/// A narrower type adds a last axis, and a wider one takes it away.
Results bitcast(const Translation& t) {
  const int64_t from = size_of(t.element(0).dtype);
  const int64_t to = size_of(t.result().dtype);
  Shape shape = t.shape(0);
  if (to < from) shape.push_back(from / to);
  if (to > from && !shape.empty()) shape.pop_back();
  return {t.builder.add(Bitcast{{{t.result().dtype}, shape}}, {t.node(0)})};
}

Results broadcast_args(const Translation& t) {
  const Shape both = broadcast(t.integers(0), t.integers(1));
  return integer_constant(t, {std::ssize(both)}, both);
}

/// Sparse constants are dense once they are loaded.
Results densify(const Translation& t) { return {t.node(0)}; }

Results tile_op(const Translation& t) { return {tile(t.builder, t.node(0), t.integers(1))}; }

Results broadcast_to(const Translation& t) {
  return {t.builder.add(Broadcast{t.integers(1)}, {t.node(0)})};
}

Results fill(const Translation& t) {
  return {t.builder.add(Broadcast{t.integers(0)}, {t.node(1)})};
}

Results zeros_like(const Translation& t) {
  return {t.builder.constant(Tensor({t.result(), t.shape(0)}))};
}

}  // namespace

Mappings movement_mappings() {
  return {
      {"BATCH_TO_SPACE_ND", batch_to_space},
      {"BITCAST", bitcast},
      {"BROADCAST_ARGS", broadcast_args},
      {"BROADCAST_TO", broadcast_to},
      {"CONCATENATION", concatenation},
      {"DENSIFY", densify},
      {"EXPAND_DIMS", expand_dims},
      {"FILL", fill},
      {"MIRROR_PAD", mirror_pad},
      {"PACK", pack},
      {"PAD", pad},
      {"PADV2", pad},
      {"RANK", rank},
      {"RESHAPE", reshape},
      {"REVERSE_V2", reverse},
      {"SHAPE", shape},
      {"SLICE", slice},
      {"SPACE_TO_BATCH_ND", space_to_batch},
      {"SPLIT", split_evenly},
      {"SPLIT_V", split_by_sizes},
      {"SQUEEZE", squeeze_op},
      {"STRIDED_SLICE", strided_slice},
      {"TILE", tile_op},
      {"TRANSPOSE", transpose},
      {"UNPACK", unpack},
      {"ZEROS_LIKE", zeros_like},
  };
}

}  // namespace ferrule::tflite
