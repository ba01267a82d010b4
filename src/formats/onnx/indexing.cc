#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/onnx/translation.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

using enum BinaryKind;

Results gather(Translation& t) {
  const NodeId rows = t.builder.add(Gather{t.axis("axis", 0)}, {t.node(0), t.value(1)});
  // Rows of a quantized table are floats to ONNX, but no longer a constant.
  return {t.is_constant(0) ? t.builder.convert(rows, t.value_element(0)) : rows};
}

Results gather_elements_op(Translation& t) {
  const Expr data = t.expr(0);
  return {gather_elements(t.builder, data, t.value(1), t.axis("axis", 0))};
}

Results gather_nd_op(Translation& t) {
  const Expr data = t.expr(0);
  return {gather_nd(t.builder, data, t.value(1), t.int_attribute("batch_dims", 0))};
}

/// Applies the operator's reduction through `scatter(data, updates, reduction)`.
template <class Scatter>
Results scatter_with(Translation& t, Scatter scatter) {
  const std::string_view name = t.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const Expr data = t.expr(0);
  const Expr updates = t.expr(2);
  for (const BinaryKind kind : {kAdd, kMul, kMax, kMin}) {
    if (name == name_of(kind)) return {scatter(data, updates, kind)};
  }
  if (name == "none") return {scatter(data, updates, std::nullopt)};

  const DType dtype = t.value_element(0).dtype;
  const DType wide = is_float(dtype) || dtype == DType::kU64 ? dtype : DType::kI64;
  const auto ones = [&](Expr x) { return x.like(1).as(wide).apply(Broadcast{x.shape()}); };
  const Expr sums = data.with(scatter(data.as(wide), updates.as(wide), kAdd));
  const Expr counts = data.with(scatter(ones(data), ones(updates), kAdd));
  return {sums.apply(is_float(dtype) ? kDiv : kFloorDiv, counts).as(dtype)};
}

Results scatter_elements_op(Translation& t) {
  return scatter_with(t, [&](NodeId data, NodeId updates, std::optional<BinaryKind> reduction) {
    return scatter_elements(t.builder, data, t.value(1), updates, t.axis("axis", 0), reduction);
  });
}

Results scatter_nd_op(Translation& t) {
  return scatter_with(t, [&](NodeId data, NodeId updates, std::optional<BinaryKind> reduction) {
    return scatter_nd(t.builder, data, t.value(1), updates, reduction);
  });
}

/// Writes new entries into a cache, from a position of each sequence's own.
Results tensor_scatter(Translation& t) {
  const int axis = t.axis("axis", -2);
  const Shape& update = t.shape(1);
  require(update.size() == t.rank(0), "the update {} does not fit the cache {}", to_string(update),
          to_string(t.shape(0)));
  Expr places(t.builder, positions(t.builder, update[axis], axis, update.size()));
  if (t.has(2)) {
    Shape per_batch(update.size(), 1);
    per_batch[0] = update[0];
    places = places + t.expr(2).reshape(per_batch);
  }
  if (t.choice("mode", {"linear", "circular"}) == "circular")
    places = places.apply(kFloorMod, static_cast<double>(t.shape(0)[axis]));
  return {scatter_elements(t.builder, t.expr(0), places.apply(Broadcast{update}), t.expr(1), axis)};
}

Results one_hot_op(Translation& t) {
  const double depth = t.real(1);
  require(depth >= 0 && depth <= kMaxElements, "the depth {} is out of range", depth);
  const Expr given = t.expr(0).as(DType::kI64);
  const Expr indices = given.apply(kLess, 0.0).select(given + depth, given);
  const std::vector<NodeId> off_and_on = split(t.builder, t.expr(2).reshape({2}), 0, {1, 1});
  return {one_hot(t.builder, indices, static_cast<int64_t>(depth), t.int_attribute("axis", -1),
                  off_and_on[1], off_and_on[0])};
}

Results reverse_sequence_op(Translation& t) {
  return {reverse_sequence(t.builder, t.expr(0), t.value(1), t.axis("time_axis", 0),
                           t.axis("batch_axis", 1))};
}

/// For the matrices of `shape`: how far each element lies above the diagonal.
Expr diagonals(Builder& builder, const Shape& shape) {
  require(shape.size() >= 2, "the shape {} is not that of a matrix", to_string(shape));
  const Expr columns(builder, positions(builder, shape.back(), 1, 2));
  return columns - columns.with(positions(builder, shape[shape.size() - 2], 0, 2));
}

Results trilu(Translation& t) {
  const Expr above = diagonals(t.builder, t.shape(0));
  const Expr kept = above.apply(t.flag("upper", true) ? kGreaterEqual : kLessEqual,
                                t.has(1) ? t.expr(1).reshape({}) : above.like(0));
  const Expr x = t.expr(0);
  return {kept.select(x, x.like(0))};
}

Results eye_like(Translation& t) {
  const Expr ones =
      diagonals(t.builder, t.shape(0)).apply(kEqual, static_cast<double>(t.int_attribute("k", 0)));
  return {ones.as(
      (t.has_attribute("dtype") ? computed_element(t.int_attribute("dtype")) : t.value_element(0))
          .dtype)};
}

}  // namespace

Mappings indexing_mappings() {
  return {
      {"EyeLike", eye_like},
      {"Gather", gather},
      {"GatherElements", gather_elements_op},
      {"GatherND", gather_nd_op},
      {"OneHot", one_hot_op},
      {"ReverseSequence", reverse_sequence_op},
      {"Scatter", scatter_elements_op},
      {"ScatterElements", scatter_elements_op},
      {"ScatterND", scatter_nd_op},
      {"TensorScatter", tensor_scatter},
      {"Trilu", trilu},
  };
}

}  // namespace ferrule::onnx
