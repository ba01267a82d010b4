#include "formats/composite_movement.h"
#include "formats/onnx/scaling.h"
#include "formats/onnx/spatial.h"
#include "ops/movement.h"

// QuantizeLinear, DequantizeLinear, and the operators that have both built in.

namespace ferrule::onnx {
namespace {

/// The integers at input `index`, meaning what the scale and zero point after them say.
NodeId operand(const Translation& t, size_t index, int64_t axis = 1) {
  return Scaling::at(t, index + 1, axis).numbers(t.node(index));
}

/// An operator's result, whose one scale is at input `index`. Without a zero point, it has the type
/// of input `like`.
struct Result {
  Result(const Translation& t, size_t index, size_t like = 0)
      : scaling(Scaling::at(t, index)),
        dtype(t.element(t.has(index + 1) ? index + 1 : like).dtype) {
    require(element_count(t.shape(index)) == 1, "the result must have one scale");
  }

  Element element() const { return scaling.element(dtype); }
  Results from(NodeId numbers) const { return {scaling.integers(numbers, dtype)}; }

  Scaling scaling;
  DType dtype;
};

Scaling linear_scaling(Translation& t) {
  const int64_t block = t.int_attribute("block_size", 0);
  require(block >= 0, "the block size {} is negative", block);
  return Scaling::at(t, 1, t.int_attribute("axis", 1), block);
}

Results quantize(Translation& t) {
  constexpr int64_t kUint8 = 2;
  t.ignore({"saturate", "precision"});  // For 8-bit floats, and for dividing in fewer bits.
  const Scaling scaling = linear_scaling(t);
  const int64_t declared = t.int_attribute("output_dtype", 0);
  const std::optional<Packing> packing = packing_of(declared);
  if (!packing)
    return {scaling.integers(
        t.value(0), t.has(2) ? t.element(2).dtype : dtype_of(declared != 0 ? declared : kUint8))};

  // Narrow integers are held in bytes, so they need bounds of their own.
  const NodeId bytes = relabel(t.builder, scaling.integers(t.value(0), packing->dtype()), {});
  const int lowest = packing->is_signed ? -(1 << (packing->bits - 1)) : 0;
  return {t.builder.add(Unary::clamp(static_cast<float>(lowest),
                                     static_cast<float>(lowest + (1 << packing->bits) - 1)),
                        {bytes})};
}

Results dequantize(Translation& t) {
  t.ignore({"output_dtype"});  // Every float is held as float32.
  const NodeId x = linear_scaling(t).numbers(t.node(0));
  return {t.builder[x].constant ? x : t.builder.convert(x, {})};
}

/// The optional bias at input `index`, which counts steps of the product of inputs 0 and 3.
NodeId bias_at(const Translation& t, size_t index, NodeId x, NodeId weights, int64_t count) {
  Builder& builder = t.builder;
  const bool typed =
      builder.type(x).element.quantized() && builder.type(weights).element.quantized();
  if (!t.has(index) || (typed && t.shape(index) == Shape{count}))
    return product_bias(builder, x, weights, t.optional(index), count);
  return t.expr(index).as(DType::kF32) * (t.expr(1).reshape({}) * t.expr(4));
}

Results qlinear_conv(Translation& t) {
  const NodeId x = operand(t, 0);
  const NodeId weights = operand(t, 3, 0);
  const NodeId bias = bias_at(t, 8, x, weights, t.shape(3)[resolve_axis(0, t.rank(3))]);
  const Result result(t, 6);
  return result.from(convolve(t, x, weights, bias, result.element()));
}

Results qlinear_matmul(Translation& t) {
  const NodeId a = operand(t, 0, -2);
  const NodeId b = operand(t, 3, -1);
  const Result result(t, 6);
  return result.from(multiply(t.builder, a, b, result.element()));
}

Results qgemm(Translation& t) {
  const int columns = resolve_axis(t.flag("transB") ? 0 : 1, t.rank(3));
  const NodeId a = operand(t, 0);
  const NodeId b = operand(t, 3, columns);
  const NodeId bias =
      times(t.builder, bias_at(t, 6, a, b, t.shape(3)[columns]), t.real_attribute("alpha", 1));
  const NodeId product = gemm(t, a, b, bias);
  return t.has(7) ? Result(t, 7).from(product) : Results{product};
}

/// For ONNX Runtime's own operators, whose inputs are `count` operands and then the result's scale.
Results apply(Translation& t, const Op& op, size_t count) {
  std::vector<NodeId> operands;
  for (size_t i = 0; i < count; ++i) operands.push_back(operand(t, 3 * i));
  const Result result(t, 3 * count);
  return result.from(t.builder.add(op, operands, result.element()));
}

Results qlinear_add(Translation& t) { return apply(t, Binary{BinaryKind::kAdd}, 2); }

Results qlinear_mul(Translation& t) { return apply(t, Binary{BinaryKind::kMul}, 2); }

Results qlinear_sigmoid(Translation& t) { return apply(t, Unary{UnaryKind::kSigmoid}, 1); }

Results qlinear_leaky_relu(Translation& t) {
  return apply(t, Unary{UnaryKind::kLeakyRelu, t.real_attribute("alpha", 0.01F)}, 1);
}

Results qlinear_softmax(Translation& t) {
  const auto plain = [](Builder& builder, NodeId x, int axis) {
    return builder.add(Softmax{axis}, {x});
  };
  return Result(t, 3).from(apply_softmax(t, operand(t, 0), t.int_attribute("opset"), plain));
}

Results qlinear_reduce_mean(Translation& t) {
  const Reduce op{ReduceKind::kMean, resolve_axes(t.ints_attribute("axes"), t.rank(0))};
  return Result(t, 3).from(reduce(t.builder, op, operand(t, 0), t.flag("keepdims", true)));
}

/// Runs `body` on the operand with its channels first, wherever the file has them.
Results with_channels_first(Translation& t, const std::function<NodeId(NodeId)>& body) {
  const int channels = t.flag("channels_last") ? resolve_axis(-1, t.rank(0)) : 1;
  const NodeId pooled = body(move_axis(t.builder, operand(t, 0), channels, 1));
  return Result(t, 3).from(move_axis(t.builder, pooled, 1, channels));
}

Results qlinear_average_pool(Translation& t) {
  return with_channels_first(t, [&](NodeId x) { return pool(t, PoolKind::kAverage, x); });
}

Results qlinear_global_average_pool(Translation& t) {
  return with_channels_first(
      t, [&](NodeId x) { return pool_globally(t.builder, ReduceKind::kMean, x); });
}

Results qlinear_concat(Translation& t) {
  std::vector<NodeId> parts;
  for (size_t i = 2; i < t.input_count(); i += 3) parts.push_back(operand(t, i));
  const Concat op{resolve_axis(t.int_attribute("axis"), t.rank(2))};
  const Result result(t, 0, 2);
  return result.from(t.builder.add(op, parts, result.element()));
}

Results qlinear_where(Translation& t) {
  const Result result(t, 7, 1);
  return result.from(
      t.builder.add(Select{}, {operand(t, 1), operand(t, 4), t.value(0)}, result.element()));
}

}  // namespace

Mappings quantized_mappings() {
  constexpr std::string_view kForms =
      "Per tensor, axis or block; integers of 2 to 32 bits. Blocks, and scales computed at run "
      "time, compute in float32";
  return {
      {"DequantizeLinear", {dequantize, kForms}},
      {"QLinearConv", {qlinear_conv, kSpatialAxes}},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", {quantize, kForms}},
      {"com.microsoft:DequantizeLinear", dequantize},
      {"com.microsoft:QGemm", qgemm},
      {"com.microsoft:QLinearAdd", qlinear_add},
      {"com.microsoft:QLinearAveragePool", qlinear_average_pool},
      {"com.microsoft:QLinearConcat", qlinear_concat},
      {"com.microsoft:QLinearGlobalAveragePool", qlinear_global_average_pool},
      {"com.microsoft:QLinearLeakyRelu", qlinear_leaky_relu},
      {"com.microsoft:QLinearMul", qlinear_mul},
      {"com.microsoft:QLinearReduceMean", qlinear_reduce_mean},
      {"com.microsoft:QLinearSigmoid", qlinear_sigmoid},
      {"com.microsoft:QLinearSoftmax", qlinear_softmax},
      {"com.microsoft:QLinearWhere", qlinear_where},
      {"com.microsoft:QuantizeLinear", quantize},
  };
}

}  // namespace ferrule::onnx
