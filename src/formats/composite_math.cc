#include "formats/composite_math.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "base/error.h"
#include "formats/composite_movement.h"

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

NodeId elu(Builder& builder, NodeId x, double alpha) {
  const NodeId below = builder.add(Unary::clamp(-Unary::kInfinity, 0), {x});
  const NodeId curve = plus(builder, unary(builder, UnaryKind::kExp, below), -1);
  const NodeId above = builder.add(Unary::clamp(0), {x});
  return binary(builder, BinaryKind::kAdd, above, times(builder, curve, alpha));
}

NodeId gelu(Builder& builder, NodeId x, bool approximate) {
  NodeId curve = 0;
  if (approximate) {
    const double slope = std::sqrt(2 / std::numbers::pi);
    const NodeId square = unary(builder, UnaryKind::kSquare, x);
    const NodeId factor = plus(builder, times(builder, square, 0.044715 * slope), slope);
    curve = unary(builder, UnaryKind::kTanh, binary(builder, BinaryKind::kMul, x, factor));
  } else {
    curve = unary(builder, UnaryKind::kErf, times(builder, x, 1 / std::numbers::sqrt2));
  }
  return binary(builder, BinaryKind::kMul, x, plus(builder, times(builder, curve, 0.5), 0.5));
}

NodeId log_softmax(Builder& builder, NodeId x, int axis) {
  const NodeId largest = builder.add(Reduce{ReduceKind::kMax, {axis}}, {x});
  const NodeId shifted = binary(builder, BinaryKind::kSub, x, largest);
  const NodeId total =
      builder.add(Reduce{ReduceKind::kSum, {axis}}, {unary(builder, UnaryKind::kExp, shifted)});
  return binary(builder, BinaryKind::kSub, shifted, unary(builder, UnaryKind::kLog, total));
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
