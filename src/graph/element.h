#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/shape.h"

namespace ferrule {

enum class DType : uint8_t {
  kF32,
  kF16,
  kF64,
  kI8,
  kU8,
  kI16,
  kI32,
  kI64,
  kBool,
  kU16,
  kU32,
  kU64
};

int64_t size_of(DType dtype);
/// NumPy's name: "float32", "uint8".
std::string_view name_of(DType dtype);

constexpr bool is_float(DType dtype) {
  return dtype == DType::kF32 || dtype == DType::kF16 || dtype == DType::kF64;
}
constexpr bool is_byte(DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; }

/// A stored integer q means (q - zero_point) * scale. There is one pair for the whole tensor, or
/// one for each index along `axis`; with none, the tensor is not quantized.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int axis = 0;  ///< 0 unless per channel.

  static Quantization per_tensor(float scale, int32_t zero_point) {
    return {{scale}, {zero_point}};
  }

  bool per_channel() const { return scales.size() > 1; }
  float scale(int64_t channel = 0) const {
    return scales.empty() ? 1.0F : scales[per_channel() ? channel : 0];
  }
  int32_t zero_point(int64_t channel = 0) const {
    return scales.empty() ? 0 : zero_points[per_channel() ? channel : 0];
  }
  bool operator==(const Quantization&) const = default;
};

/// How the elements of a tensor are stored, and what they mean.
struct Element {
  // Not an aggregate: if `shape` throws in `{{dtype, quant}, shape}`, GCC 12 would then destroy the
  // quantization twice.
  Element() = default;
  Element(DType type, Quantization scales = {}) : dtype(type), quant(std::move(scales)) {}

  DType dtype = DType::kF32;
  Quantization quant;

  bool quantized() const { return !quant.scales.empty(); }
  /// Whether it stands for real numbers, as opposed to plain integers or booleans.
  bool real() const { return quantized() || is_float(dtype); }
  /// Eight bits with one scale: the activations of a quantized model.
  bool quantized_byte() const { return is_byte(dtype) && quant.scales.size() == 1; }
  bool operator==(const Element&) const = default;
};

struct TensorType {
  Element element;
  Shape shape;

  DType dtype() const { return element.dtype; }
  const Quantization& quant() const { return element.quant; }
  size_t rank() const { return shape.size(); }
  int64_t count() const { return element_count(shape); }
  int64_t bytes() const { return count() * size_of(dtype()); }
  bool operator==(const TensorType&) const = default;
};

/// Throws unless the shape is within the limits and the quantization fits the dtype and shape.
void validate(const TensorType& type);

/// "int8 1x640x640x3".
std::string to_string(const TensorType& type);

}  // namespace ferrule
