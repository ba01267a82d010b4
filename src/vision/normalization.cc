#include "vision/normalization.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "base/error.h"

namespace ferrule {
namespace {

struct Convention {
  PixelNormalization normalization;
  std::string_view name;
};

constexpr Convention kRaw{kRawPixels, "in [0, 255]"};
constexpr Convention kUnit{{}, "in [0, 1]"};
constexpr Convention kSigned{{.scale = 2.0 / 255, .mean = {1, 1, 1}}, "in [-1, 1]"};
constexpr Convention kTorch{{.mean = {0.485, 0.456, 0.406}, .deviation = {0.229, 0.224, 0.225}},
                            "normalized by ImageNet's mean and std"};
constexpr Convention kCentred{{.scale = 1, .mean = {128, 128, 128}}, "in [-128, 127]"};

/// Calibration fits an input's quantization to the values that it saw, which gives them away.
Convention nearest_convention(const Element& element) {
  const double step = element.quant.scale();
  const double low = ((element.dtype == DType::kI8 ? -128 : 0) - element.quant.zero_point()) * step;
  const double high = low + 255 * step;
  return std::ranges::min({kUnit, kSigned, kTorch, kRaw}, {}, [&](const Convention& convention) {
    return std::abs(convention.normalization(0, 0) - low) +
           std::abs(convention.normalization(255, 0) - high);
  });
}

}  // namespace

std::string describe(const PixelNormalization& normalization) {
  const auto& [scale, mean, deviation] = normalization;
  if (std::ranges::count(mean, mean[0]) == 3 && std::ranges::count(deviation, deviation[0]) == 3) {
    return fmt::format("in [{:.3g}, {:.3g}]", normalization(0, 0), normalization(255, 0));
  }
  return fmt::format("times {:g}, less {:g}, over {:g}", scale, fmt::join(mean, "/"),
                     fmt::join(deviation, "/"));
}

ChosenNormalization choose_normalization(const std::optional<PixelNormalization>& stated,
                                         const Element& element, bool channels_first) {
  const auto choose = [&](const Convention& convention, std::string_view because) {
    return ChosenNormalization{convention.normalization,
                               stated == convention.normalization
                                   ? ""
                                   : fmt::format("feeding pixels {}, as the input is {} {}",
                                                 convention.name, name_of(element.dtype), because)};
  };
  if (is_byte(element.dtype) && !element.quantized()) {
    return choose(element.dtype == DType::kU8 ? kRaw : kCentred, "with no quantization");
  }
  require(element.dtype == DType::kF32 || element.dtype == DType::kF16 || element.quantized_byte(),
          "images need an input of float32, float16, or 8 bits with at most one scale");
  if (stated) return {*stated};
  if (element.quantized()) return choose(nearest_convention(element), "quantized to that range");
  return channels_first
             ? choose(kTorch, "NCHW, like PyTorch's; a preset file can say otherwise")
             : choose(kSigned, "NHWC, like TensorFlow's; a preset file can say otherwise");
}

}  // namespace ferrule
