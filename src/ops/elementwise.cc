#include "ops/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/common.h"
#include "ops/numbers.h"

namespace ferrule {
namespace {

/// Dequantizes to float32, as the formats do. A Floor or a cast can tell that from the exact value.
template <class T>
std::vector<T> operand_values(const Tensor& tensor) {
  std::vector<T> values = numbers<T>(tensor);
  if (!tensor.type().element.quantized()) return values;
  for (T& value : values) value = static_cast<T>(static_cast<float>(value));
  return values;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Unlike std::clamp, it allows `low` > `high`, and then gives `high`, as ONNX specifies.
double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }

double apply(const Unary& op, double x) {
  switch (op.kind) {
    case UnaryKind::kClamp: return clip(x, op.alpha, op.beta);
    case UnaryKind::kLeakyRelu: return x < 0 ? x * op.alpha : x;
    case UnaryKind::kAffine: return op.alpha * x + op.beta;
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
    case UnaryKind::kGelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case UnaryKind::kGeluTanh:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case UnaryKind::kRound: return std::rint(x);
    case UnaryKind::kSign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case UnaryKind::kSin: return std::sin(x);
    case UnaryKind::kCos: return std::cos(x);
    case UnaryKind::kTan: return std::tan(x);
    case UnaryKind::kAsin: return std::asin(x);
    case UnaryKind::kAcos: return std::acos(x);
    case UnaryKind::kAtan: return std::atan(x);
    case UnaryKind::kSinh: return std::sinh(x);
    case UnaryKind::kCosh: return std::cosh(x);
    case UnaryKind::kAsinh: return std::asinh(x);
    case UnaryKind::kAcosh: return std::acosh(x);
    case UnaryKind::kAtanh: return std::atanh(x);
    case UnaryKind::kLog1p: return std::log1p(x);
    case UnaryKind::kExpm1: return std::expm1(x);
  }
  fail("unknown unary operator");
}

/// The kinds whose integer results a double could round.
bool needs_all_bits(UnaryKind kind) {
  return kind == UnaryKind::kNeg || kind == UnaryKind::kAbs || kind == UnaryKind::kSquare;
}

template <std::integral T>
T apply(const Unary& op, T x) {
  if (op.kind == UnaryKind::kSquare) return combine(BinaryKind::kMul, x, x);
  return op.kind == UnaryKind::kAbs && x > 0 ? x : combine(BinaryKind::kSub, T{0}, x);
}

/// A broadcast of two operands as runs, along which each of them either advances or stays.
struct Runs {
  Shape starts;  ///< The result's shape, with ones for the axes that a run covers.
  int64_t length = 1;
  std::array<int64_t, 2> steps{};
};

Runs runs_of(const Shape& result, Tensors operands) {
  const Shape a = with_rank(operands[0].shape(), result.size());
  const Shape b = with_rank(operands[1].shape(), result.size());
  Runs runs{result};
  for (size_t axis = result.size(); axis-- > 0;) {
    if (result[axis] == 1) continue;
    const std::array<int64_t, 2> steps{a[axis] > 1, b[axis] > 1};
    if (runs.length > 1 && steps != runs.steps) break;
    runs.steps = steps;
    runs.length *= std::exchange(runs.starts[axis], 1);
  }
  return runs;
}

}  // namespace

TensorType Convert::infer(Types inputs) const {
  require_inputs(inputs, 1);
  return {{}, inputs[0].shape};
}

Tensor Convert::evaluate(Tensors inputs, const TensorType& result) const {
  if (result.dtype() == DType::kF32) return inputs[0].floats();
  return compute(inputs, result, [&]<class T>(T) { return operand_values<T>(inputs[0]); });
}

TensorType Reinterpret::infer(Types inputs) const {
  require_inputs(inputs, 1);
  return {{inputs[0].dtype(), quant}, inputs[0].shape};
}

Tensor Reinterpret::evaluate(Tensors inputs, const TensorType& result) const {
  return inputs[0].retyped(result);
}

TensorType Bitcast::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require(type.bytes() == inputs[0].bytes(), "cannot read {} as {}", to_string(inputs[0]),
          to_string(type));
  return type;
}

Tensor Bitcast::evaluate(Tensors inputs, const TensorType& result) const {
  const Tensor same = inputs[0].retyped(type);
  return Convert{}.evaluate({&same, 1}, result);
}

TensorType Unary::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require(!std::isnan(alpha) && !std::isnan(beta), "a parameter of {} is NaN", name_of(kind));
  return {arithmetic_result(inputs), inputs[0].shape};
}

Tensor Unary::evaluate(Tensors inputs, const TensorType& result) const {
  const auto map = [&]<class T>(T) {
    std::vector<T> values = operand_values<T>(inputs[0]);
    for (T& value : values) value = apply(*this, value);
    return values;
  };
  return needs_all_bits(kind) ? compute(inputs, result, map) : Tensor::from_reals(result, map(0.0));
}

TensorType Binary::infer(Types inputs) const {
  require_inputs(inputs, 2);
  const Element element = arithmetic_result(inputs);
  require(!is_bitwise(kind) || !element.real(), "'{}' takes integers, not real numbers",
          name_of(kind));
  return {is_comparison(kind) ? Element{DType::kBool} : element,
          broadcast(inputs[0].shape, inputs[1].shape)};
}

Tensor Binary::evaluate(Tensors inputs, const TensorType& result) const {
  if (result.count() == 0) return Tensor(result);
  const Runs runs = runs_of(result.shape, inputs);
  const auto zip = [&]<class T>(T) {
    const std::vector<T> a = operand_values<T>(inputs[0]);
    const std::vector<T> b = operand_values<T>(inputs[1]);
    std::vector<T> values(result.count());
    auto value = values.begin();
    for_each_index(runs.starts, [&](const Shape& index) {
      const T* x = &a[flat_index(index, inputs[0].shape())];
      const T* y = &b[flat_index(index, inputs[1].shape())];
      for (int64_t i = 0; i < runs.length; ++i) {
        *value++ = combine(kind, x[i * runs.steps[0]], y[i * runs.steps[1]]);
      }
    });
    return values;
  };
  return compute(inputs, result, zip);
}

TensorType Select::infer(Types inputs) const {
  require_inputs(inputs, 3);
  require(inputs[2].dtype() == DType::kBool, "the condition is {}, not bool",
          name_of(inputs[2].dtype()));
  return {common_element(inputs.first(2)),
          broadcast(broadcast(inputs[0].shape, inputs[1].shape), inputs[2].shape)};
}

Tensor Select::evaluate(Tensors inputs, const TensorType& result) const {
  const std::span condition = inputs[2].values<uint8_t>();
  const int64_t size = size_of(result.dtype());
  Tensor output(result);
  std::byte* next = output.data();
  for_each_index(result.shape, [&](const Shape& index) {
    const Tensor& source = inputs[condition[flat_index(index, inputs[2].shape())] != 0 ? 0 : 1];
    next = std::copy_n(source.data() + flat_index(index, source.shape()) * size, size, next);
  });
  return output;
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
      {"clamp", "leaky_relu", "affine", "hard_sigmoid", "hard_swish", "sigmoid",   "silu",
       "tanh",  "exp",        "log",    "erf",          "sqrt",       "rsqrt",     "square",
       "neg",   "abs",        "floor",  "ceil",         "gelu",       "gelu_tanh", "round",
       "sign",  "sin",        "cos",    "tan",          "asin",       "acos",      "atan",
       "sinh",  "cosh",       "asinh",  "acosh",        "atanh",      "log1p",     "expm1"});
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view name_of(BinaryKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"add",         "sub",       "mul",       "div",        "min",        "max",
       "pow",         "prelu",     "floor_div", "floor_mod",  "remainder",  "atan2",
       "log_add_exp", "and",       "or",        "xor",        "shift_left", "shift_right",
       "equal",       "not_equal", "less",      "less_equal", "greater",    "greater_equal"});
  return kNames.at(static_cast<size_t>(kind));
}

bool is_pointwise(const Op& op) {
  return op.as<Convert>() || op.as<Unary>() || op.as<Binary>() || op.as<Lookup>();
}

}  // namespace ferrule
