#include "formats/composite_indexing.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/tflite/translation.h"

namespace ferrule::tflite {
namespace {

Results logical_not_op(const Translation& t) { return {logical_not(t.builder, t.node(0))}; }

Results select_by(const Translation& t, NodeId condition) {
  return {t.compute(Select{}, {t.node(1), t.node(2), condition})};
}

/// A condition with one axis picks along the first.
Results select_v1(const Translation& t) {
  Shape shape = t.shape(0);
  if (shape.size() == 1 && t.rank(1) > 1) shape.resize(t.rank(1), 1);
  return select_by(t, t.builder.reshape(t.node(0), shape));
}

Results select_v2(const Translation& t) { return select_by(t, t.node(0)); }

/// Whether each element of a matrix of `rows` and `columns` is on its diagonal.
NodeId diagonal(Builder& builder, int64_t rows, int64_t columns) {
  return binary(builder, BinaryKind::kEqual, positions(builder, rows, 0, 2),
                positions(builder, columns, 1, 2));
}

Results matrix_diag(const Translation& t) {
  const int64_t size = t.shape(0)[resolve_axis(-1, t.rank(0))];
  const NodeId column = unsqueeze(t.builder, t.node(0), Shape{-1});
  return {select(t.builder, diagonal(t.builder, size, size), column,
                 scalar_like(t.builder, column, 0))};
}

Results matrix_set_diag(const Translation& t) {
  const int64_t rows = t.shape(0)[resolve_axis(-2, t.rank(0))];
  const int64_t columns = t.shape(0).back();
  // The new values lie along the shorter side, and are broadcast along the longer.
  const NodeId values = unsqueeze(t.builder, t.node(1), Shape{rows <= columns ? -1 : -2});
  return {t.compute(Select{}, {values, t.node(0), diagonal(t.builder, rows, columns)})};
}

Results bucketize(const Translation& t) {
  Builder& builder = t.builder;
  const std::vector<double> bounds(t.options.bounds.begin(), t.options.bounds.end());
  const NodeId passed =
      binary(builder, BinaryKind::kGreaterEqual, unsqueeze(builder, t.node(0), Shape{-1}),
             builder.constant(Tensor::from_reals({{}, {std::ssize(bounds)}}, bounds)));
  const Reduce count{ReduceKind::kSum, {static_cast<int>(t.rank(0))}};
  return {reduce(builder, count, builder.convert(passed, {DType::kI32}), false)};
}

}  // namespace

Mappings logic_mappings() {
  return {
      {"BITWISE_XOR", binary_op<BinaryKind::kXor>},
      {"BUCKETIZE", bucketize},
      {"EQUAL", binary_op<BinaryKind::kEqual>},
      {"GREATER", binary_op<BinaryKind::kGreater>},
      {"GREATER_EQUAL", binary_op<BinaryKind::kGreaterEqual>},
      {"LESS", binary_op<BinaryKind::kLess>},
      {"LESS_EQUAL", binary_op<BinaryKind::kLessEqual>},
      {"LOGICAL_AND", binary_op<BinaryKind::kAnd>},
      {"LOGICAL_NOT", logical_not_op},
      {"LOGICAL_OR", binary_op<BinaryKind::kOr>},
      {"MATRIX_DIAG", matrix_diag},
      {"MATRIX_SET_DIAG", matrix_set_diag},
      {"NOT_EQUAL", binary_op<BinaryKind::kNotEqual>},
      {"RIGHT_SHIFT", binary_op<BinaryKind::kShiftRight>},
      {"SELECT", select_v1},
      {"SELECT_V2", select_v2},
  };
}

}  // namespace ferrule::tflite
