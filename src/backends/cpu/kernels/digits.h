#pragma once

#include "backends/cpu/kernels/pointwise.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// Wider integers are multiplied a byte at a time, and the sums of those digits are then joined.

template <int kShift>
void digit(const StageArgs& args) {
  constexpr hn::ScalableTag<uint16_t> kU16;
  constexpr hn::Rebind<uint8_t, decltype(kU16)> kDigits;
  const auto flipped = hn::Set(kU16, static_cast<uint16_t>(args.constants->zero));
  map(args, kU16, kDigits, [&](hn::Vec<decltype(kU16)> x) HWY_ATTR {
    const auto low = hn::And(hn::ShiftRight<kShift>(hn::Xor(x, flipped)), hn::Set(kU16, 0xff));
    return hn::DemoteTo(kDigits, hn::BitCast(hn::RebindToSigned<decltype(kU16)>(), low));
  });
}

/// Doubles hold the totals exactly, since they stay below 2^53.
inline void join_digits(const JoinArgs& shared) {
  constexpr hn::ScalableTag<double> kF64;
  constexpr hn::Half<decltype(kI32)> kHalfI32;
  constexpr hn::Half<decltype(kF32)> kHalfF32;
  const JoinArgs args = shared;
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    const auto half = [&](int64_t pixel) HWY_ATTR {
      const std::byte* sums = args.sums.data + plane * args.sums.stride + pixel * kWord;
      auto total = hn::Set(kF64, args.whole_bias[plane]);
      for (int64_t term = 0; term < args.terms; ++term, sums += args.term_stride) {
        total = hn::MulAdd(hn::PromoteTo(kF64, load(kHalfI32, sums)),
                           hn::Set(kF64, args.factors[term]), total);
      }
      return hn::DemoteTo(kHalfF32, hn::MulAdd(total, hn::Set(kF64, args.scale[plane]),
                                               hn::Set(kF64, args.bias[plane])));
    };
    for_each_vector(args.pixels, [&](int64_t pixel, int64_t lanes) HWY_ATTR {
      const auto low = half(pixel);
      const F32 both = hn::Combine(kF32, lanes > kLanes / 2 ? half(pixel + kLanes / 2) : low, low);
      store(clamp(both, splat(args.low), splat(args.high)), kF32,
            args.output.data + plane * args.output.stride + pixel * kWord, lanes);
    });
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
