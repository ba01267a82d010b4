#include "formats/composite_math.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/error.h"
#include "formats/composite_movement.h"
#include "formats/expr.h"
#include "ops/conv.h"

namespace ferrule {

NodeId unary(Builder& builder, UnaryKind kind, NodeId x) { return builder.add(Unary{kind}, {x}); }

NodeId binary(Builder& builder, BinaryKind kind, NodeId a, NodeId b) {
  return builder.add(Binary{kind}, {a, b});
}

NodeId times(Builder& builder, NodeId x, double factor) {
  return factor == 1 ? x : binary(builder, BinaryKind::kMul, x, builder.filled({}, factor));
}

NodeId plus(Builder& builder, NodeId x, double term) {
  return term == 0 ? x : binary(builder, BinaryKind::kAdd, x, builder.filled({}, term));
}

NodeId reduce(Builder& builder, const Reduce& op, NodeId x, bool keep_axes,
              const std::optional<Element>& element) {
  const NodeId reduced = builder.add(op, {x}, element);
  return keep_axes ? reduced : squeeze(builder, reduced, op.axes);
}

NodeId scalar_like(Builder& builder, NodeId like, double value) {
  const Element& element = builder.type(like).element;
  return builder.constant(Tensor::from_reals({element.real() ? Element{} : element}, {&value, 1}));
}

NodeId logical_not(Builder& builder, NodeId x) {
  return binary(builder, BinaryKind::kEqual, x, scalar_like(builder, x, 0));
}

NodeId select(Builder& builder, NodeId condition, NodeId if_true, NodeId if_false) {
  return builder.add(Select{}, {if_true, if_false, condition});
}

NodeId cumulative(Builder& builder, const Accumulate& op, NodeId x, bool reverse, bool exclusive,
                  double neutral) {
  x = builder.add(op, {reverse ? flip(builder, x, op.axis) : x});
  if (exclusive) x = pad_axis(builder, x, op.axis, 1, -1, neutral);
  return reverse ? flip(builder, x, op.axis) : x;
}

NodeId local_response(Builder& builder, const LocalResponse& op, NodeId x) {
  require(op.before >= 0 && op.after >= 0, "the window's size is not positive");
  const std::span shape(builder.shape(x));
  const int64_t extent = shape[op.axis];
  if (builder.type(x).count() == 0) return x;
  // The sum is a convolution with ones, down an image of one channel whose rows are the axis.
  Slide slide{.pad_before = std::min(op.before, extent), .pad_after = std::min(op.after, extent)};
  slide.size = slide.pad_before + 1 + slide.pad_after;
  const NodeId squares = builder.reshape(
      unary(builder, UnaryKind::kSquare, x),
      {element_count(shape.first(op.axis)), extent, element_count(shape.subspan(op.axis + 1)), 1});
  const NodeId sums = builder.add(
      Conv{{.y = slide}},
      {squares, builder.filled({1, slide.size, 1, 1}, op.alpha), builder.filled({1}, op.bias)});
  const NodeId exponent = times(builder, unary(builder, UnaryKind::kLog, sums), -op.beta);
  const NodeId factor =
      builder.reshape(unary(builder, UnaryKind::kExp, exponent), builder.shape(x));
  return binary(builder, BinaryKind::kMul, x, factor);
}

NodeId elu(Builder& builder, NodeId x, double alpha) {
  const NodeId below = builder.add(Unary::clamp(-Unary::kInfinity, 0), {x});
  const NodeId curve = unary(builder, UnaryKind::kExpm1, below);
  const NodeId above = builder.add(Unary::clamp(0), {x});
  return binary(builder, BinaryKind::kAdd, above, times(builder, curve, alpha));
}

NodeId gelu(Builder& builder, NodeId x, bool approximate) {
  return unary(builder, approximate ? UnaryKind::kGeluTanh : UnaryKind::kGelu, x);
}

NodeId log_softmax(Builder& builder, NodeId x, int axis) {
  const Expr scores(builder, x);
  const Expr shifted = scores - scores.apply(Reduce{ReduceKind::kMax, {axis}});
  return shifted - scores.with(log_of_softmax_sum(builder, shifted.apply(UnaryKind::kExp), {axis}));
}

NodeId log_of_softmax_sum(Builder& builder, NodeId terms, const Axes& axes) {
  const Expr ones(builder, unary(builder, UnaryKind::kFloor, terms));
  const Reduce sum{ReduceKind::kSum, axes};
  const Expr rest = (ones.with(terms) - ones).apply(sum);
  return (ones.apply(sum) - 1.0 + rest).apply(UnaryKind::kLog1p);
}

NodeId sequence(Builder& builder, DType dtype, double start, double limit, double step) {
  const double count = std::ceil((limit - start) / step);
  require(std::isfinite(count) && count <= kMaxElements,
          "cannot count from {} to {} in steps of {}", start, limit, step);
  std::vector<double> values(static_cast<size_t>(std::max(count, 0.0)));
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
  return builder.constant(Tensor::from_reals({{dtype}, {std::ssize(values)}}, values));
}

NodeId relabel(Builder& builder, NodeId x, const Quantization& quant) {
  return builder.type(x).quant() == quant ? x : builder.add(Reinterpret{quant}, {x});
}

NodeId product_bias(Builder& builder, NodeId input, NodeId weights, std::optional<NodeId> bias,
                    int64_t count) {
  if (!bias) return builder.filled({count}, 0);
  const TensorType& type = builder.type(*bias);
  require(type.count() == count, "the bias is {}, for {} outputs", to_string(type.shape), count);
  const NodeId flat = builder.reshape(*bias, {count});
  if (is_float(type.dtype())) return flat;

  Quantization quant{builder.type(weights).quant().scales};
  for (float& scale : quant.scales) {
    scale = std::max(scale * builder.type(input).quant().scale(),
                     std::numeric_limits<float>::denorm_min());
  }
  quant.zero_points.resize(quant.scales.size());
  return relabel(builder, flat, quant);
}

}  // namespace ferrule
