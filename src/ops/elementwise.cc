#include "ops/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/common.h"

namespace ferrule {
namespace {

/// Dequantizes to float32, as the formats do. A Floor or a cast can tell that from the exact value.
std::vector<double> operand_values(const Tensor& tensor) {
  std::vector<double> values = tensor.reals();
  if (!tensor.type().element.quantized()) return values;
  for (double& value : values) value = static_cast<float>(value);
  return values;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Unlike std::clamp, it allows `low` > `high`, and then gives `high`, as ONNX specifies.
double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }

double apply(const Unary& op, double x) {
  switch (op.kind) {
    case UnaryKind::kClamp: return clip(x, op.alpha, op.beta);
    case UnaryKind::kLeakyRelu: return x < 0 ? x * op.alpha : x;
    case UnaryKind::kHardSigmoid: return clip(op.alpha * x + op.beta, 0, 1);
    case UnaryKind::kHardSwish: return x * clip(x / 6 + 0.5, 0, 1);
    case UnaryKind::kSigmoid: return sigmoid(x);
    case UnaryKind::kSilu: return x * sigmoid(x);
    case UnaryKind::kTanh: return std::tanh(x);
    case UnaryKind::kExp: return std::exp(x);
    case UnaryKind::kLog: return std::log(x);
    case UnaryKind::kErf: return std::erf(x);
    case UnaryKind::kSqrt: return std::sqrt(x);
    case UnaryKind::kRsqrt: return 1 / std::sqrt(x);
    case UnaryKind::kSquare: return x * x;
    case UnaryKind::kNeg: return -x;
    case UnaryKind::kAbs: return std::fabs(x);
    case UnaryKind::kFloor: return std::floor(x);
    case UnaryKind::kCeil: return std::ceil(x);
  }
  fail("unknown unary operator");
}

double apply(BinaryKind kind, double a, double b) {
  switch (kind) {
    case BinaryKind::kAdd: return a + b;
    case BinaryKind::kSub: return a - b;
    case BinaryKind::kMul: return a * b;
    case BinaryKind::kDiv: return a / b;
    case BinaryKind::kMin: return std::isnan(b) ? b : std::min(a, b);
    case BinaryKind::kMax: return std::isnan(b) ? b : std::max(a, b);
    case BinaryKind::kPow: return std::pow(a, b);
    case BinaryKind::kPrelu: return a < 0 ? a * b : a;
  }
  fail("unknown binary operator");
}

}  // namespace

TensorType Convert::infer(Types inputs) const {
  require_inputs(inputs, 1);
  return {{}, inputs[0].shape};
}

Tensor Convert::evaluate(Tensors inputs, const TensorType& result) const {
  return Tensor::from_reals(result, operand_values(inputs[0]));
}

TensorType Reinterpret::infer(Types inputs) const {
  require_inputs(inputs, 1);
  return {{inputs[0].dtype(), quant}, inputs[0].shape};
}

Tensor Reinterpret::evaluate(Tensors inputs, const TensorType& result) const {
  return inputs[0].retyped(result);
}

TensorType Unary::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require(!std::isnan(alpha) && !std::isnan(beta), "a parameter of {} is NaN", name_of(kind));
  return {arithmetic_result(inputs), inputs[0].shape};
}

Tensor Unary::evaluate(Tensors inputs, const TensorType& result) const {
  std::vector<double> values = operand_values(inputs[0]);
  for (double& value : values) value = apply(*this, value);
  return Tensor::from_reals(result, values);
}

TensorType Binary::infer(Types inputs) const {
  require_inputs(inputs, 2);
  return {arithmetic_result(inputs), broadcast(inputs[0].shape, inputs[1].shape)};
}

Tensor Binary::evaluate(Tensors inputs, const TensorType& result) const {
  const std::vector<double> a = operand_values(inputs[0]);
  const std::vector<double> b = operand_values(inputs[1]);
  std::vector<double> values;
  values.reserve(result.count());
  for_each_index(result.shape, [&](const Shape& index) {
    values.push_back(apply(kind, a[flat_index(index, inputs[0].shape())],
                           b[flat_index(index, inputs[1].shape())]));
  });
  return Tensor::from_reals(result, values);
}

TensorType Lookup::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require(is_byte(inputs[0].dtype()) && is_byte(table.dtype()) && table.shape() == Shape{256},
          "a table maps 8 bits to 8 bits");
  return {table.type().element, inputs[0].shape};
}

Tensor Lookup::evaluate(Tensors inputs, const TensorType& result) const {
  Tensor output(result);
  std::ranges::transform(inputs[0].values<uint8_t>(), output.data(),
                         [entries = table.data()](uint8_t index) { return entries[index]; });
  return output;
}

std::string_view name_of(UnaryKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"clamp", "leaky_relu", "hard_sigmoid", "hard_swish", "sigmoid", "silu", "tanh", "exp", "log",
       "erf", "sqrt", "rsqrt", "square", "neg", "abs", "floor", "ceil"});
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view name_of(BinaryKind kind) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"add", "sub", "mul", "div", "min", "max", "pow", "prelu"});
  return kNames.at(static_cast<size_t>(kind));
}

bool is_pointwise(const Op& op) {
  return op.as<Convert>() || op.as<Unary>() || op.as<Binary>() || op.as<Lookup>();
}

}  // namespace ferrule
