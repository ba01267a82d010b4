#include "base/error.h"
#include "formats/composite_math.h"
#include "formats/onnx/translation.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

/// From the scale at input `index` and the optional zero point after it. A list of scales lies
/// along `axis` of a tensor of `rank`.
Quantization quantization_at(const Translation& t, size_t index, int64_t axis, size_t rank) {
  const std::vector<double> scales = t.constant(index).reals();
  require(t.rank(index) <= 1 || scales.size() == 1, "blocked quantization is not supported");
  return make_quantization({scales.begin(), scales.end()},
                           t.has(index + 1) ? t.integers(index + 1) : Shape{},
                           scales.size() > 1 ? resolve_axis(axis, rank) : 0);
}

/// The integers at input `index`, meaning what the scale and zero point after them say.
NodeId operand(const Translation& t, size_t index, int64_t axis = 1) {
  return relabel(t.builder, t.node(index), quantization_at(t, index + 1, axis, t.rank(index)));
}

/// The type of an operator's result, whose scale is at input `index`.
Element result_at(const Translation& t, size_t index, DType otherwise) {
  require(element_count(t.shape(index)) == 1, "the result must have one scale");
  return {t.has(index + 1) ? t.element(index + 1).dtype : otherwise,
          quantization_at(t, index, 0, 0)};
}

/// Hands a quantized result to ONNX as integers, which may keep their scale only as a label.
Results as_integers(const Translation& t, NodeId node) {
  const bool label = !t.builder[node].constant && !t.builder.type(node).quant().per_channel();
  return {label ? node : relabel(t.builder, node, {})};
}

Results quantize(Translation& t) {
  constexpr int64_t kUint8 = 2;
  t.ignore({"saturate"});  // It is for 8-bit floats.
  t.require_default("block_size", 0);
  t.require_default("precision", 0);
  const int64_t declared = t.int_attribute("output_dtype", 0);
  const Element element{t.has(2) ? t.element(2).dtype : dtype_of(declared != 0 ? declared : kUint8),
                        quantization_at(t, 1, t.int_attribute("axis", 1), t.rank(0))};
  return as_integers(t, t.builder.convert(t.value(0), element));
}

Results dequantize(Translation& t) {
  t.ignore({"output_dtype"});  // Every float is held as float32.
  t.require_default("block_size", 0);
  const NodeId x = operand(t, 0, t.int_attribute("axis", 1));
  return {t.is_constant(0) ? x : t.builder.convert(x, {})};
}

Results conv(Translation& t) {
  const NodeId x = operand(t, 0);
  const NodeId weights = operand(t, 3, 0);
  const int64_t count = t.shape(3)[resolve_axis(0, t.rank(3))];
  const NodeId bias = product_bias(t.builder, x, weights, t.optional(8), count);
  return as_integers(t, convolve(t, x, weights, bias, result_at(t, 6, t.element(0).dtype)));
}

Results matmul(Translation& t) {
  const NodeId a = operand(t, 0, -2);
  const NodeId b = operand(t, 3, -1);
  return as_integers(t, multiply(t.builder, a, b, result_at(t, 6, t.element(0).dtype)));
}

/// For ONNX Runtime's own operators, whose inputs are `count` operands and then the result's scale.
Results apply(Translation& t, const Op& op, size_t count) {
  std::vector<NodeId> operands;
  for (size_t i = 0; i < count; ++i) operands.push_back(operand(t, 3 * i));
  return as_integers(t, t.builder.add(op, operands, result_at(t, 3 * count, t.element(0).dtype)));
}

Results add(Translation& t) { return apply(t, Binary{BinaryKind::kAdd}, 2); }

Results mul(Translation& t) { return apply(t, Binary{BinaryKind::kMul}, 2); }

Results sigmoid(Translation& t) { return apply(t, Unary{UnaryKind::kSigmoid}, 1); }

Results leaky_relu(Translation& t) {
  return apply(t, Unary{UnaryKind::kLeakyRelu, t.real_attribute("alpha", 0.01F)}, 1);
}

Results global_average_pool(Translation& t) {
  t.require_default("channels_last", 0);
  return as_integers(t, as_image(t.builder, operand(t, 0), [&](NodeId image) {
                       return t.builder.add(Reduce{ReduceKind::kMean, {1, 2}}, {image},
                                            result_at(t, 3, t.element(0).dtype));
                     }));
}

Results concat(Translation& t) {
  std::vector<NodeId> parts;
  for (size_t i = 2; i < t.input_count(); i += 3) parts.push_back(operand(t, i));
  const Concat op{resolve_axis(t.int_attribute("axis"), t.rank(2))};
  return as_integers(t, t.builder.add(op, parts, result_at(t, 0, t.element(2).dtype)));
}

}  // namespace

Mappings quantized_mappings() {
  return {
      {"DequantizeLinear", dequantize},
      {"QLinearConv", conv},
      {"QLinearMatMul", matmul},
      {"QuantizeLinear", quantize},
      {"com.microsoft:QLinearAdd", add},
      {"com.microsoft:QLinearConcat", concat},
      {"com.microsoft:QLinearGlobalAveragePool", global_average_pool},
      {"com.microsoft:QLinearLeakyRelu", leaky_relu},
      {"com.microsoft:QLinearMul", mul},
      {"com.microsoft:QLinearSigmoid", sigmoid},
  };
}

}  // namespace ferrule::onnx
