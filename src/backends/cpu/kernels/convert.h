#pragma once

#include "backends/cpu/kernels/pointwise.h"
#include "graph/half.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

template <class T>
inline constexpr hn::Rebind<T, decltype(kF32)> kLanesOf;

/// Divides by `alpha`, as the formats specify, since a reciprocal would break ties another way.
template <class T>
struct Quantize {
  static void run(const StageArgs& args) {
    const F32 scale = splat(args.constants->alpha);
    const I32 zero = hn::Set(kI32, args.constants->zero);
    map(args, kF32, kLanesOf<T>, [&](F32 x) HWY_ATTR {
      const F32 steps = hn::IfThenZeroElse(hn::IsNaN(x), within_16_bits(x / scale));
      return saturate<T>(round_to_int(steps) + zero);
    });
  }
};

/// A cast to plain integers.
template <class T>
struct Truncate {
  static void run(const StageArgs& args) {
    if (sizeof(T) == 1 && args.constants->result_type == DType::kBool) {
      return map(args, kF32, kLanesOf<T>, [](F32 x) HWY_ATTR {
        return saturate<T>(round_to_int(hn::IfThenZeroElse(x == hn::Zero(kF32), splat(1))));
      });
    }
    map(args, kF32, kLanesOf<T>, [](F32 x) HWY_ATTR {
      return saturate<T>(hn::ConvertTo(kI32, hn::IfThenZeroElse(hn::IsNaN(x), x)));
    });
  }
};

template <class T>
struct Dequantize {
  static void run(const StageArgs& args) {
    const F32 scale = splat(args.constants->a_scale);
    const F32 zero = splat(args.constants->a_zero);
    map(args, kLanesOf<T>, kF32, [&](auto x) HWY_ATTR { return (to_float(x) - zero) * scale; });
  }
};

template <template <class> class Conversion>
Kernel<StageArgs> find_conversion(DType dtype) {
  switch (dtype) {
    case DType::kBool:
    case DType::kU8: return Conversion<uint8_t>::run;
    case DType::kI8: return Conversion<int8_t>::run;
    case DType::kU16: return Conversion<uint16_t>::run;
    case DType::kI16: return Conversion<int16_t>::run;
    case DType::kI32: return Conversion<int32_t>::run;
    default: return nullptr;
  }
}

inline constexpr hn::Rebind<uint16_t, decltype(kF32)> kHalfBits;
using HalfBits = hn::Vec<decltype(kHalfBits)>;

// Highway's emulation of float16 truncates, and has no infinity.
#if HWY_TARGET == HWY_EMU128
HWY_INLINE HalfBits narrow_to_half(F32 x) {
  HalfBits result;
  for (int i = 0; i < kLanes; ++i) result.raw[i] = Half(x.raw[i]).bits;
  return result;
}
HWY_INLINE F32 widen_half(HalfBits x) {
  F32 result;
  for (int i = 0; i < kLanes; ++i)
    result.raw[i] = static_cast<float>(std::bit_cast<Half>(x.raw[i]));
  return result;
}
#else
inline constexpr hn::Rebind<hwy::float16_t, decltype(kF32)> kHalves;
HWY_INLINE HalfBits narrow_to_half(F32 x) {
  return hn::BitCast(kHalfBits, hn::DemoteTo(kHalves, x));
}
HWY_INLINE F32 widen_half(HalfBits x) { return hn::PromoteTo(kF32, hn::BitCast(kHalves, x)); }
#endif

inline void to_half(const StageArgs& args) {
  map(args, kF32, kHalfBits, [](F32 x) HWY_ATTR { return narrow_to_half(x); });
}

inline void from_half(const StageArgs& args) {
  map(args, kHalfBits, kF32, [](HalfBits x) HWY_ATTR { return widen_half(x); });
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
