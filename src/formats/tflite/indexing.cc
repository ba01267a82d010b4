#include <algorithm>
#include <limits>

#include "formats/composite_indexing.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/movement.h"

namespace ferrule::tflite {
namespace {

/// An input's stored integers, without their quantization.
NodeId stored(const Translation& t, size_t index) { return relabel(t.builder, t.node(index), {}); }

NodeId filled_like(const Translation& t, NodeId like, const Shape& shape, double value) {
  return t.builder.add(Broadcast{shape}, {scalar_like(t.builder, like, value)});
}

Results gather(const Translation& t) {
  Builder& builder = t.builder;
  const int axis = resolve_axis(t.options.axis, t.rank(0));
  const std::span data(t.shape(0));
  const std::span indices(t.shape(1));
  const int64_t batch = t.options.batch_dims + (t.options.batch_dims < 0 ? std::ssize(indices) : 0);
  if (batch == 0) return {builder.add(Gather{axis}, t.nodes())};
  require(batch > 0 && batch <= axis && batch <= std::ssize(indices) &&
              std::ranges::equal(data.first(batch), indices.first(batch)),
          "{} and {} do not share {} batch axes before axis {}", to_string(t.shape(0)),
          to_string(t.shape(1)), batch, axis);

  const int64_t batches = element_count(data.first(batch));
  const NodeId blocks =
      builder.reshape(t.node(0), {batches, element_count(data.subspan(batch, axis - batch)),
                                  data[axis], element_count(data.subspan(axis + 1))});
  const NodeId lists =
      builder.reshape(t.node(1), {batches, element_count(indices.subspan(batch)), 1});
  const NodeId picked = gather_nd(builder, move_axis(builder, blocks, 2, 1), lists, 1);
  Shape shape(data.begin(), data.begin() + axis);
  shape.insert(shape.end(), indices.begin() + batch, indices.end());
  shape.insert(shape.end(), data.begin() + axis + 1, data.end());
  return {builder.reshape(move_axis(builder, picked, 1, 2), shape)};
}

Results gather_nd_op(const Translation& t) { return {gather_nd(t.builder, t.node(0), t.node(1))}; }

Results embedding_lookup(const Translation& t) {
  Builder& builder = t.builder;
  const auto look_up = [&](NodeId table) { return builder.add(Gather{0}, {table, t.node(0)}); };
  if (!is_float(t.result().dtype)) return {look_up(t.node(1))};
  const NodeId table = t.weights(1);
  const Quantization& quant = builder.type(table).quant();
  const bool symmetric = std::ranges::all_of(quant.zero_points, [](int32_t z) { return z == 0; });
  if (!quant.per_channel() || quant.axis != 0 || !symmetric) return t.rounded(look_up(table));

  // Scales the rows that are picked, so that the table stays small.
  Shape column(t.rank(1), 1);
  column[0] = t.shape(1)[0];
  const std::vector<double> scales(quant.scales.begin(), quant.scales.end());
  const NodeId rows = look_up(relabel(builder, table, Quantization::per_tensor(1, 0)));
  const NodeId factors = look_up(builder.constant(Tensor::from_reals({{}, column}, scales)));
  return {t.compute(Binary{BinaryKind::kMul}, {builder.convert(rows, {}), factors})};
}

Results scatter_nd_op(const Translation& t) {
  const NodeId zeros = filled_like(t, t.node(1), t.integers(2), 0);
  return t.rounded(scatter_nd(t.builder, zeros, t.node(0), t.node(1), BinaryKind::kAdd));
}

Results sparse_to_dense(const Translation& t) {
  Builder& builder = t.builder;
  const NodeId indices = t.rank(0) == 2 ? t.node(0) : reshape_open(builder, t.node(0), {-1, 1});
  const NodeId values = builder.add(Broadcast{{builder.shape(indices)[0]}}, {stored(t, 2)});
  const NodeId blank = builder.add(Broadcast{t.integers(1)}, {builder.reshape(stored(t, 3), {})});
  return {scatter_nd(builder, blank, indices, values)};
}

template <BinaryKind Kind>
Results unsorted_segments(const Translation& t) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  double neutral = Kind == BinaryKind::kMul ? 1 : 0;
  if (Kind == BinaryKind::kMin) neutral = kLargest;
  if (Kind == BinaryKind::kMax) neutral = -kLargest;

  Builder& builder = t.builder;
  const int64_t count = t.integer(2);
  require(count >= 0 && count < kMaxElements && t.rank(1) <= t.rank(0),
          "cannot make {} segments of {} with ids of {}", count, to_string(t.shape(0)),
          to_string(t.shape(1)));
  // A spare row at the end takes what has a negative id.
  Shape shape(t.shape(0).begin() + std::ssize(t.shape(1)), t.shape(0).end());
  shape.insert(shape.begin(), count + 1);
  const NodeId ids =
      binary(builder, BinaryKind::kMax, t.node(1), scalar_like(builder, t.node(1), -1));
  const NodeId totals = scatter_nd(builder, filled_like(t, t.node(0), shape, neutral),
                                   unsqueeze(builder, ids, Shape{-1}), t.node(0), Kind);
  return {narrow(builder, totals, 0, 0, count)};
}

/// The start is clamped so that the update fits.
Results dynamic_update_slice(const Translation& t) {
  Builder& builder = t.builder;
  const Shape& whole = t.shape(0);
  const Shape& part = t.shape(1);
  require(whole.size() == part.size() && std::ranges::equal(part, whole, std::less_equal{}) &&
              t.shape(2) == Shape{std::ssize(whole)},
          "an update of {} with a start of {} does not fit {}", to_string(part),
          to_string(t.shape(2)), to_string(whole));
  if (part == whole) return {t.node(1)};

  // Trailing axes that the update spans need no coordinates.
  Shape rows = part;
  while (rows.back() == whole[rows.size() - 1]) rows.pop_back();
  Shape slack(rows.size());
  for (size_t axis = 0; axis < rows.size(); ++axis) slack[axis] = whole[axis] - part[axis];
  Shape grid_shape = rows;
  grid_shape.push_back(std::ssize(rows));
  const Tensor grid({{DType::kI64}, grid_shape});
  auto next = grid.values<int64_t>().begin();
  for_each_index(rows, [&](const Shape& index) { next = std::ranges::copy(index, next).out; });

  NodeId start = builder.convert(narrow(builder, t.node(2), 0, 0, std::ssize(rows)), {DType::kI64});
  start = binary(builder, BinaryKind::kMax, start, scalar_like(builder, start, 0));
  start = binary(builder, BinaryKind::kMin, start,
                 builder.constant(Tensor::from_integers({std::ssize(slack)}, slack)));
  const NodeId coordinates = binary(builder, BinaryKind::kAdd, builder.constant(grid), start);
  return {scatter_nd(builder, stored(t, 0), coordinates, stored(t, 1))};
}

Results one_hot_op(const Translation& t) {
  require(t.integer(1) >= 0, "the depth {} is negative", t.integer(1));
  return {one_hot(t.builder, t.node(0), t.integer(1), t.options.axis, t.node(2), t.node(3))};
}

Results reverse_sequence_op(const Translation& t) {
  return {reverse_sequence(t.builder, t.node(0), t.node(1), t.options.axis, t.options.batch_dims)};
}

template <bool Smallest>
Results arg_best(const Translation& t) {
  const int axis = resolve_axis(t.integer(1), t.rank(0));
  return {squeeze(t.builder, t.compute(TopK{axis, 1, Smallest}, {t.node(0)}), {axis})};
}

Results top_k(const Translation& t) {
  const int axis = resolve_axis(-1, t.rank(0));
  const NodeId indices = t.builder.add(TopK{axis, t.integer(1)}, {t.node(0)});
  return {gather_elements(t.builder, t.node(0), indices, axis),
          t.builder.convert(indices, {t.outputs.back().dtype})};
}

}  // namespace

Mappings indexing_mappings() {
  return {
      {"ARG_MAX", arg_best<false>},
      {"ARG_MIN", arg_best<true>},
      {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
      {"EMBEDDING_LOOKUP", embedding_lookup},
      {"GATHER", gather},
      {"GATHER_ND", gather_nd_op},
      {"ONE_HOT", one_hot_op},
      {"REVERSE_SEQUENCE", reverse_sequence_op},
      {"SCATTER_ND", scatter_nd_op},
      {"SPARSE_TO_DENSE", sparse_to_dense},
      {"TOPK_V2", top_k},
      {"UNSORTED_SEGMENT_MAX", unsorted_segments<BinaryKind::kMax>},
      {"UNSORTED_SEGMENT_MIN", unsorted_segments<BinaryKind::kMin>},
      {"UNSORTED_SEGMENT_PROD", unsorted_segments<BinaryKind::kMul>},
      {"UNSORTED_SEGMENT_SUM", unsorted_segments<BinaryKind::kAdd>},
  };
}

}  // namespace ferrule::tflite
