#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/matmul.h"

namespace ferrule::tflite {
namespace {

template <UnaryKind Kind>
Results unary_op(const Translation& t) {
  return {t.compute(Unary{Kind}, {t.node(0)})};
}

template <ReduceKind Kind>
Results reduce_op(const Translation& t) {
  const Reduce op{Kind, resolve_axes(t.integers(1), t.rank(0))};
  return {reduce(t.builder, op, t.node(0), t.options.keep_dims, t.result())};
}

Results clamp(const Translation& t, float low, float high) {
  return {t.compute(Unary::clamp(low, high), {t.node(0)})};
}

Results leaky_relu(const Translation& t) {
  return {t.compute(Unary{UnaryKind::kLeakyRelu, t.options.factor}, {t.node(0)})};
}

Results convert(const Translation& t) { return t.rounded(t.node(0)); }

Results cast(const Translation& t) {
  return {t.builder.convert(relabel(t.builder, t.node(0), {}), {t.result().dtype})};
}

Results add_n(const Translation& t) {
  NodeId sum = t.node(0);
  for (size_t i = 1; i < t.input_count(); ++i) sum = t.compute(Binary{}, {sum, t.node(i)});
  return {sum};
}

Results squared_difference(const Translation& t) {
  const NodeId difference = binary(t.builder, BinaryKind::kSub, t.node(0), t.node(1));
  return {t.compute(Unary{UnaryKind::kSquare}, {difference})};
}

Results softmax(const Translation& t) {
  return {t.compute(Softmax{resolve_axis(-1, t.rank(0)), t.options.factor}, {t.node(0)})};
}

Results log_softmax_op(const Translation& t) {
  return t.rounded(log_softmax(t.builder, t.node(0), resolve_axis(-1, t.rank(0))));
}

Results elu_op(const Translation& t) { return t.rounded(elu(t.builder, t.node(0), 1)); }

Results gelu_op(const Translation& t) {
  return t.rounded(gelu(t.builder, t.node(0), t.options.approximate));
}

Results l2_normalization(const Translation& t) {
  constexpr float kLeastNorm = 1e-6F;
  Builder& builder = t.builder;
  const NodeId squares = unary(builder, UnaryKind::kSquare, t.node(0));
  const NodeId sum =
      builder.add(Reduce{ReduceKind::kSum, {resolve_axis(-1, t.rank(0))}}, {squares});
  const NodeId norm =
      builder.add(Unary::clamp(kLeastNorm), {unary(builder, UnaryKind::kSqrt, sum)});
  return {t.compute(Binary{BinaryKind::kDiv}, {t.node(0), norm})};
}

Results fully_connected(const Translation& t) {
  if (t.options.shuffled_weights) fail(Fault::kUnsupported, "shuffled weights are not supported");
  require_rank(t.builder.type(t.node(1)), 2, "filter");
  const int64_t count = t.shape(1)[0];
  const NodeId rows = t.options.keep_dims && t.rank(0) >= 2
                          ? t.node(0)
                          : reshape_open(t.builder, t.node(0), {-1, t.shape(1)[1]});
  const NodeId weights = t.weights(1);
  const NodeId product =
      t.compute(MatMul{}, {rows, transpose_matrices(t.builder, weights),
                           product_bias(t.builder, rows, weights, t.optional(2), count)});
  return {t.options.keep_dims && t.rank(0) == 1 ? t.builder.reshape(product, {count}) : product};
}

Results batch_matmul(const Translation& t) {
  const auto operand = [&](size_t index, bool transposed) {
    return transposed ? transpose_matrices(t.builder, t.node(index)) : t.node(index);
  };
  return {
      t.compute(MatMul{}, {operand(0, t.options.transpose_a), operand(1, t.options.transpose_b)})};
}

Results local_response_normalization(const Translation& t) {
  const Options& options = t.options;
  const LocalResponse op{resolve_axis(-1, t.rank(0)),
                         options.radius,
                         options.radius,
                         options.bias,
                         options.factor,
                         options.exponent};
  return t.rounded(local_response(t.builder, op, t.node(0)));
}

Results cumsum(const Translation& t) {
  const Accumulate op{BinaryKind::kAdd, resolve_axis(t.integer(1), t.rank(0))};
  return t.rounded(cumulative(t.builder, op, t.node(0), t.options.reverse, t.options.exclusive));
}

/// Rounds to evenly spaced levels, which are moved so that one of them is zero.
Results fake_quant(const Translation& t) {
  const Options& options = t.options;
  require(options.bounds.size() == 2 && options.bounds[0] < options.bounds[1] &&
              options.bits >= 2 && options.bits <= 16,
          "needs a range that is not empty, and 2 to 16 bits");
  const auto steps = static_cast<float>((1 << options.bits) - (options.narrow_range ? 2 : 1));
  const float scale = (options.bounds[1] - options.bounds[0]) / steps;
  const float low = -std::clamp(std::round(-options.bounds[0] / scale), 0.0F, steps) * scale;

  Builder& builder = t.builder;
  const NodeId position = times(builder, plus(builder, t.node(0), -low), 1 / scale);
  const NodeId level = builder.add(
      Unary::clamp(0, steps), {unary(builder, UnaryKind::kFloor, plus(builder, position, 0.5))});
  return t.rounded(plus(builder, times(builder, level, scale), low));
}

Results range(const Translation& t) {
  return {sequence(t.builder, t.result().dtype, t.real(0), t.real(1), t.real(2))};
}

}  // namespace

Mappings arithmetic_mappings() {
  return {
      {"ABS", unary_op<UnaryKind::kAbs>},
      {"ADD", binary_op<BinaryKind::kAdd>},
      {"ADD_N", add_n},
      {"ATAN2", binary_op<BinaryKind::kAtan2>},
      {"BATCH_MATMUL", batch_matmul},
      {"CAST", cast},
      {"CEIL", unary_op<UnaryKind::kCeil>},
      {"COS", unary_op<UnaryKind::kCos>},
      {"CUMSUM", cumsum},
      {"DEQUANTIZE", convert},
      {"DIV", binary_op<BinaryKind::kDiv>},
      {"ELU", elu_op},
      {"EXP", unary_op<UnaryKind::kExp>},
      {"FAKE_QUANT", fake_quant},
      {"FLOOR", unary_op<UnaryKind::kFloor>},
      {"FLOOR_DIV", binary_op<BinaryKind::kFloorDiv>},
      {"FLOOR_MOD", binary_op<BinaryKind::kFloorMod>},
      {"FULLY_CONNECTED", {fully_connected, "No shuffled weights."}},
      {"GELU", gelu_op},
      {"HARD_SWISH", unary_op<UnaryKind::kHardSwish>},
      {"L2_NORMALIZATION", l2_normalization},
      {"LEAKY_RELU", leaky_relu},
      {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization},
      {"LOG", unary_op<UnaryKind::kLog>},
      {"LOGISTIC", unary_op<UnaryKind::kSigmoid>},
      {"LOG_SOFTMAX", log_softmax_op},
      {"MAXIMUM", binary_op<BinaryKind::kMax>},
      {"MEAN", reduce_op<ReduceKind::kMean>},
      {"MINIMUM", binary_op<BinaryKind::kMin>},
      {"MUL", binary_op<BinaryKind::kMul>},
      {"NEG", unary_op<UnaryKind::kNeg>},
      {"POW", binary_op<BinaryKind::kPow>},
      {"PRELU", binary_op<BinaryKind::kPrelu>},
      {"QUANTIZE", convert},
      {"RANGE", range},
      {"REDUCE_ALL", reduce_op<ReduceKind::kMin>},
      {"REDUCE_ANY", reduce_op<ReduceKind::kMax>},
      {"REDUCE_MAX", reduce_op<ReduceKind::kMax>},
      {"REDUCE_MIN", reduce_op<ReduceKind::kMin>},
      {"REDUCE_PROD", reduce_op<ReduceKind::kProduct>},
      {"RELU", [](const Translation& t) { return clamp(t, 0, Unary::kInfinity); }},
      {"RELU6", [](const Translation& t) { return clamp(t, 0, 6); }},
      {"RELU_0_TO_1", [](const Translation& t) { return clamp(t, 0, 1); }},
      {"RELU_N1_TO_1", [](const Translation& t) { return clamp(t, -1, 1); }},
      {"ROUND", unary_op<UnaryKind::kRound>},
      {"RSQRT", unary_op<UnaryKind::kRsqrt>},
      {"SIGN", unary_op<UnaryKind::kSign>},
      {"SIN", unary_op<UnaryKind::kSin>},
      {"SOFTMAX", softmax},
      {"SQRT", unary_op<UnaryKind::kSqrt>},
      {"SQUARE", unary_op<UnaryKind::kSquare>},
      {"SQUARED_DIFFERENCE", squared_difference},
      {"SUB", binary_op<BinaryKind::kSub>},
      {"SUM", reduce_op<ReduceKind::kSum>},
      {"TANH", unary_op<UnaryKind::kTanh>},
  };
}

}  // namespace ferrule::tflite
