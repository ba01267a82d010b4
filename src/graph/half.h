#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace ferrule {

/// An IEEE 754 binary16 number, for storage alone.
struct Half {
  uint16_t bits = 0;

  Half() = default;

  /// Rounds to nearest, ties to even.
  explicit Half(float value) {
    const float magnitude = std::fabs(value);
    const auto wide = std::bit_cast<uint32_t>(magnitude);
    if (std::isnan(value)) {
      bits = 0x7e00;
    } else if (magnitude >= 65520.0F) {
      bits = 0x7c00;
    } else if (magnitude < 0x1p-14F) {
      bits = static_cast<uint16_t>(std::lrint(magnitude * 0x1p24F));
    } else {
      bits = static_cast<uint16_t>((wide - kBiasChange + 0xfff + ((wide >> 13) & 1)) >> 13);
    }
    if (std::signbit(value)) bits |= 0x8000;
  }

  explicit operator float() const {
    // With masks for branches, so that loops over it vectorize.
    const int32_t rest = bits & 0x7fff;
    const auto small = std::bit_cast<uint32_t>(static_cast<float>(rest) * 0x1p-24F);
    const uint32_t is_small = -static_cast<uint32_t>(rest < 0x0400);
    const uint32_t is_special = -static_cast<uint32_t>(rest >= 0x7c00);
    const uint32_t normal = ((rest << 13) + kBiasChange) | (is_special & 0x7f800000U);
    const uint32_t sign = (bits & 0x8000U) << 16;
    return std::bit_cast<float>((small & is_small) | (normal & ~is_small) | sign);
  }

 private:
  static constexpr uint32_t kBiasChange = (127U - 15U) << 23;
};

}  // namespace ferrule
