#include "base/error.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/onnx/translation.h"
#include "ops/common.h"
#include "ops/matmul.h"

namespace ferrule::onnx {
namespace {

using enum BinaryKind;

Results apply(Translation& t, const Unary& op) { return {t.builder.add(op, {t.value(0)})}; }

template <UnaryKind Kind>
Results unary_op(Translation& t) {
  return apply(t, {Kind});
}

template <BinaryKind Kind>
Results binary_op(Translation& t) {
  return {t.builder.add(Binary{Kind}, {t.value(0), t.value(1)}, t.value_element(0))};
}

template <BinaryKind Kind>
Results variadic_op(Translation& t) {
  NodeId result = t.value(0);
  for (size_t i = 1; i < t.input_count(); ++i) result = binary(t.builder, Kind, result, t.value(i));
  return {result};
}

Results mean(Translation& t) {
  const NodeId sum = variadic_op<kAdd>(t).front();
  return {times(t.builder, sum, 1 / static_cast<double>(t.input_count()))};
}

Results reciprocal(Translation& t) {
  return {binary(t.builder, kDiv, t.builder.filled({}, 1), t.value(0))};
}

Results cast(Translation& t) {
  t.ignore({"saturate", "round_mode"});  // Both are for 8-bit floats.
  const Element element =
      t.has(1) ? t.value_element(1) : computed_as({dtype_of(t.int_attribute("to"))});
  return {t.builder.convert(t.value(0), element)};
}

Results relu(Translation& t) { return apply(t, Unary::clamp(0)); }

Results leaky_relu(Translation& t) {
  return apply(t, {UnaryKind::kLeakyRelu, t.real_attribute("alpha", 0.01F)});
}

Results hard_sigmoid(Translation& t) {
  return apply(t, {UnaryKind::kHardSigmoid, t.real_attribute("alpha", 0.2F),
                   t.real_attribute("beta", 0.5F)});
}

Results clip(Translation& t) {
  const auto known = [&](size_t index) { return !t.has(index) || t.is_constant(index); };
  // Unary holds its bounds as floats, which cannot hold every integer.
  if (t.value_element(0).real() && known(1) && known(2)) {
    const auto bound = [&](std::string_view name, size_t index, float otherwise) {
      return t.has(index) ? static_cast<float>(t.real(index)) : t.real_attribute(name, otherwise);
    };
    return apply(
        t, Unary::clamp(bound("min", 1, -Unary::kInfinity), bound("max", 2, Unary::kInfinity)));
  }
  NodeId x = t.value(0);
  if (t.has(1)) x = binary(t.builder, kMax, x, t.value(1));
  if (t.has(2)) x = binary(t.builder, kMin, x, t.value(2));
  return {x};
}

Results elu_op(Translation& t) {
  return {elu(t.builder, t.value(0), t.real_attribute("alpha", 1))};
}

Results gelu_op(Translation& t) {
  const std::string_view form = t.text_attribute("approximate", "none");
  require(form == "none" || form == "tanh", "the approximation '{}' is not supported", form);
  return {gelu(t.builder, t.value(0), form == "tanh")};
}

/// As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
Results softplus(Translation& t) {
  Builder& builder = t.builder;
  const NodeId x = t.value(0);
  const NodeId decay =
      unary(builder, UnaryKind::kExp, times(builder, unary(builder, UnaryKind::kAbs, x), -1));
  const NodeId excess = unary(builder, UnaryKind::kLog, plus(builder, decay, 1));
  return {binary(builder, kAdd, builder.add(Unary::clamp(0), {x}), excess)};
}

Results mish(Translation& t) {
  const NodeId gate = unary(t.builder, UnaryKind::kTanh, softplus(t).front());
  return {binary(t.builder, kMul, t.value(0), gate)};
}

template <bool Logarithm>
Results softmax(Translation& t) {
  // Before opset 13, it spans the axis and all those after it.
  const bool flat = t.opset() < 13;
  int axis = resolve_axis(t.int_attribute("axis", flat ? 1 : -1), t.rank(0));
  NodeId x = t.value(0);
  if (flat && axis + 1 < std::ssize(t.shape(0))) {
    x = flatten(t.builder, x, axis);
    axis = 1;
  }
  x = Logarithm ? log_softmax(t.builder, x, axis) : t.builder.add(Softmax{axis}, {x});
  return {t.builder.reshape(x, t.shape(0))};
}

template <ReduceKind Kind>
Results reduce_op(Translation& t) {
  const bool keep_axes = t.int_attribute("keepdims", 1) != 0;
  const bool none_means_none = t.int_attribute("noop_with_empty_axes", 0) != 0;
  Axes axes = resolve_axes(t.ints_operand("axes", 1), t.rank(0));
  if (axes.empty() && none_means_none) return {t.node(0)};
  if (axes.empty()) axes = identity_axes(t.rank(0));
  return {reduce(t.builder, {Kind, axes}, t.value(0), keep_axes)};
}

/// An input with one number for each channel, shaped to broadcast against the first.
NodeId per_channel(Translation& t, size_t index) {
  require(t.rank(0) >= 2, "the input {} has no axis of channels", to_string(t.shape(0)));
  Shape shape(t.rank(0) - 1, 1);
  shape[0] = t.shape(0)[1];
  return t.builder.reshape(t.value(index), shape);
}

NodeId inverse_deviation(Translation& t, NodeId variance) {
  const NodeId padded = plus(t.builder, variance, t.real_attribute("epsilon", 1e-5F));
  return unary(t.builder, UnaryKind::kRsqrt, padded);
}

/// The first input with mean 0 and variance 1 over the axes from `first` on, times `scale`.
NodeId normalize(Translation& t, int first, NodeId scale) {
  Builder& builder = t.builder;
  Reduce average{ReduceKind::kMean, identity_axes(t.rank(0))};
  std::erase_if(average.axes, [&](int axis) { return axis < first; });
  const NodeId centered = binary(builder, kSub, t.value(0), builder.add(average, {t.value(0)}));
  const NodeId variance = builder.add(average, {unary(builder, UnaryKind::kSquare, centered)});
  return binary(builder, kMul, binary(builder, kMul, centered, inverse_deviation(t, variance)),
                scale);
}

Results batch_normalization(Translation& t) {
  t.ignore({"momentum"});
  t.require_default("spatial", 1);
  t.require_default("training_mode", 0);
  require(t.output_count() == 1, "training mode is not supported");
  Builder& builder = t.builder;
  const NodeId deviation = inverse_deviation(t, per_channel(t, 4));
  const NodeId scale = binary(builder, kMul, per_channel(t, 1), deviation);
  const NodeId offset = binary(builder, kMul, per_channel(t, 3), scale);
  const NodeId shift = binary(builder, kSub, per_channel(t, 2), offset);
  return {binary(builder, kAdd, binary(builder, kMul, t.value(0), scale), shift)};
}

Results instance_normalization(Translation& t) {
  const NodeId scaled = normalize(t, 2, per_channel(t, 1));
  return {binary(t.builder, kAdd, scaled, per_channel(t, 2))};
}

Results layer_normalization(Translation& t) {
  t.require_default("stash_type", 1);
  const int axis = resolve_axis(t.int_attribute("axis", -1), t.rank(0));
  const NodeId scaled = normalize(t, axis, t.value(1));
  return {t.has(2) ? binary(t.builder, kAdd, scaled, t.value(2)) : scaled};
}

Results matmul(Translation& t) {
  return {multiply(t.builder, t.value(0), t.value(1), t.value_element(0))};
}

Results gemm(Translation& t) {
  Builder& builder = t.builder;
  const auto matrix = [&](size_t index, std::string_view transposed) {
    const NodeId x = t.value(index);
    require_rank(builder.type(x), 2, "matrix");
    return t.int_attribute(transposed, 0) != 0 ? transpose_matrices(builder, x) : x;
  };
  const NodeId a = matrix(0, "transA");
  const NodeId b = matrix(1, "transB");
  const float alpha = t.real_attribute("alpha", 1);
  const float beta = t.real_attribute("beta", 1);
  const auto product = [&] { return times(builder, builder.add(MatMul{}, {a, b}), alpha); };
  if (!t.has(2)) return {product()};

  const NodeId bias = times(builder, t.value(2), beta);
  const int64_t columns = builder.shape(b)[1];
  if (alpha == 1 && with_rank(t.shape(2), 2) == Shape{1, columns}) {
    return {builder.add(MatMul{}, {a, b, builder.reshape(bias, {columns})})};
  }
  return {binary(builder, kAdd, product(), bias)};
}

}  // namespace

NodeId multiply(Builder& builder, NodeId a, NodeId b, const Element& result) {
  const bool row = builder.type(a).rank() == 1;
  const bool column = builder.type(b).rank() == 1;
  if (row) a = unsqueeze(builder, a, Shape{0});
  if (column) b = unsqueeze(builder, b, Shape{1});
  const NodeId product = builder.add(MatMul{}, {a, b}, result);
  const int last = resolve_axis(-1, builder.type(product).rank());
  Axes added;
  if (row) added.push_back(last - 1);
  if (column) added.push_back(last);
  return squeeze(builder, product, added);
}

Mappings arithmetic_mappings() {
  return {
      {"Abs", unary_op<UnaryKind::kAbs>},
      {"Add", binary_op<kAdd>},
      {"BatchNormalization", batch_normalization},
      {"Cast", cast},
      {"CastLike", cast},
      {"Ceil", unary_op<UnaryKind::kCeil>},
      {"Clip", clip},
      {"Div", binary_op<kDiv>},
      {"Elu", elu_op},
      {"Erf", unary_op<UnaryKind::kErf>},
      {"Exp", unary_op<UnaryKind::kExp>},
      {"Floor", unary_op<UnaryKind::kFloor>},
      {"Gelu", gelu_op},
      {"Gemm", gemm},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", unary_op<UnaryKind::kHardSwish>},
      {"InstanceNormalization", instance_normalization},
      {"LayerNormalization", layer_normalization},
      {"LeakyRelu", leaky_relu},
      {"Log", unary_op<UnaryKind::kLog>},
      {"LogSoftmax", softmax<true>},
      {"MatMul", matmul},
      {"Max", variadic_op<kMax>},
      {"Mean", mean},
      {"Min", variadic_op<kMin>},
      {"Mish", mish},
      {"Mul", binary_op<kMul>},
      {"Neg", unary_op<UnaryKind::kNeg>},
      {"PRelu", binary_op<kPrelu>},
      {"Pow", binary_op<kPow>},
      {"Reciprocal", reciprocal},
      {"ReduceMax", reduce_op<ReduceKind::kMax>},
      {"ReduceMean", reduce_op<ReduceKind::kMean>},
      {"ReduceMin", reduce_op<ReduceKind::kMin>},
      {"ReduceSum", reduce_op<ReduceKind::kSum>},
      {"Relu", relu},
      {"Sigmoid", unary_op<UnaryKind::kSigmoid>},
      {"Softmax", softmax<false>},
      {"Softplus", softplus},
      {"Sqrt", unary_op<UnaryKind::kSqrt>},
      {"Sub", binary_op<kSub>},
      {"Sum", variadic_op<kAdd>},
      {"Tanh", unary_op<UnaryKind::kTanh>},
  };
}

}  // namespace ferrule::onnx
