#include "graph/element.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace ferrule {
namespace {

struct DTypeFacts {
  std::string_view name;
  int64_t size;
};

constexpr std::array<DTypeFacts, 12> kFacts{{{"float32", 4},
                                             {"float16", 2},
                                             {"float64", 8},
                                             {"int8", 1},
                                             {"uint8", 1},
                                             {"int16", 2},
                                             {"int32", 4},
                                             {"int64", 8},
                                             {"bool", 1},
                                             {"uint16", 2},
                                             {"uint32", 4},
                                             {"uint64", 8}}};

bool holds(DType dtype, int32_t value) {
  if (dtype == DType::kU8) return value >= 0 && value <= 255;
  if (dtype == DType::kI8) return value >= -128 && value <= 127;
  if (dtype == DType::kU16) return value >= 0 && value <= 65535;
  return dtype != DType::kI16 || (value >= -32768 && value <= 32767);
}

}  // namespace

int64_t size_of(DType dtype) { return kFacts[static_cast<size_t>(dtype)].size; }

std::string_view name_of(DType dtype) { return kFacts[static_cast<size_t>(dtype)].name; }

void validate(const TensorType& type) {
  element_count(type.shape);
  if (!type.element.quantized()) return;

  const Quantization& quant = type.quant();
  const DType dtype = type.dtype();
  require(!is_float(dtype) && dtype != DType::kBool, "{} cannot be quantized", name_of(dtype));
  require(quant.zero_points.size() == quant.scales.size(), "{} scales come with {} zero points",
          quant.scales.size(), quant.zero_points.size());
  if (quant.per_channel()) {
    require(quant.axis >= 0 && quant.axis < std::ssize(type.shape) &&
                type.shape[quant.axis] == std::ssize(quant.scales),
            "{} scales do not fit axis {} of {}", quant.scales.size(), quant.axis,
            to_string(type.shape));
  }
  for (const float scale : quant.scales) {
    require(std::isfinite(scale) && scale > 0, "the scale {} is not a positive number", scale);
  }
  for (const int32_t zero_point : quant.zero_points) {
    require(holds(dtype, zero_point), "the zero point {} is outside {}", zero_point,
            name_of(dtype));
  }
}

std::string to_string(const TensorType& type) {
  return fmt::format("{} {}", name_of(type.dtype()), to_string(type.shape));
}

}  // namespace ferrule
