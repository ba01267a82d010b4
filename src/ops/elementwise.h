#pragma once

#include <limits>

#include "graph/op.h"

namespace ferrule {

/// The same numbers in the result's element type: quantize, dequantize, requantize or cast. A cast
/// between plain integers keeps the low bits.
struct Convert {
  static constexpr std::string_view kName = "Convert";
  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// The same stored integers under another quantization, or under none.
struct Reinterpret {
  static constexpr std::string_view kName = "Reinterpret";
  Quantization quant;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// The same bytes as another dtype and shape.
struct Bitcast {
  static constexpr std::string_view kName = "Bitcast";
  TensorType type;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

enum class UnaryKind : uint8_t {
  kClamp,        ///< Into [alpha, beta]: the ReLU family.
  kLeakyRelu,    ///< Slope alpha below zero.
  kAffine,       ///< alpha * x + beta.
  kHardSigmoid,  ///< The same, clamped into [0, 1].
  kHardSwish,
  kSigmoid,
  kSilu,
  kTanh,
  kExp,
  kLog,
  kErf,
  kSqrt,
  kRsqrt,
  kSquare,
  kNeg,
  kAbs,
  kFloor,
  kCeil,
  kGelu,
  kGeluTanh,  ///< GELU's approximation by tanh.
  kRound,     ///< Ties go to even.
  kSign,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kLog1p,
  kExpm1,
};

struct Unary {
  static constexpr std::string_view kName = "Unary";
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  UnaryKind kind = UnaryKind::kClamp;
  float alpha = 0;
  float beta = 0;

  static Unary clamp(float low, float high = kInfinity) { return {UnaryKind::kClamp, low, high}; }

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

enum class BinaryKind : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,  ///< Truncates, for plain integers.
  kMin,
  kMax,
  kPow,
  kPrelu,  ///< The second input is the slope below zero.
  kFloorDiv,
  kFloorMod,   ///< Has the sign of the divisor, as in Python.
  kRemainder,  ///< Has the sign of the dividend, as in C.
  kAtan2,
  kLogAddExp,  ///< log(exp(a) + exp(b)).
  // These are bitwise, and take plain integers or bool.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  // These give bool.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
};

constexpr bool is_bitwise(BinaryKind kind) {
  return kind >= BinaryKind::kAnd && kind <= BinaryKind::kShiftRight;
}
constexpr bool is_comparison(BinaryKind kind) { return kind >= BinaryKind::kEqual; }

/// Broadcasts its two inputs against each other. Arithmetic on plain integers is exact and wraps
/// around, and their division by zero gives zero.
struct Binary {
  static constexpr std::string_view kName = "Binary";
  BinaryKind kind = BinaryKind::kAdd;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Broadcasts three inputs: the value if true, the value if false, and the condition.
struct Select {
  static constexpr std::string_view kName = "Select";
  static constexpr size_t kMovedInputs = 2;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Any function from 8 bits to 8 bits.
struct Lookup {
  static constexpr std::string_view kName = "Lookup";
  /// 256 results, indexed by the input's byte read as unsigned.
  Tensor table;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

std::string_view name_of(UnaryKind kind);
std::string_view name_of(BinaryKind kind);

/// Whether `op` computes each element of the result from one or two inputs at its own index alone.
bool is_pointwise(const Op& op);

}  // namespace ferrule
