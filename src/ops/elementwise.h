#pragma once

#include <limits>

#include "graph/op.h"

namespace ferrule {

/// The same numbers in the result's element type: quantize, dequantize, requantize or cast.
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

enum class UnaryKind : uint8_t {
  kClamp,        ///< Into [alpha, beta]: the ReLU family.
  kLeakyRelu,    ///< Slope alpha below zero.
  kHardSigmoid,  ///< alpha * x + beta, clamped into [0, 1].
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
};

/// Broadcasts its two inputs against each other.
struct Binary {
  static constexpr std::string_view kName = "Binary";
  BinaryKind kind = BinaryKind::kAdd;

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

/// Whether each element of the result depends on the inputs' elements at its own index alone.
bool is_pointwise(const Op& op);

}  // namespace ferrule
