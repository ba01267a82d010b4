#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// From sums to outputs, as Finish specifies.

/// The bias comes last because a large one would otherwise cost every partial sum its low digits.
HWY_INLINE F32 finish_floats(F32 sums, F32 bias, const Finish& finish) {
  return clamp(sums + bias, splat(finish.low), splat(finish.high));
}

HWY_INLINE I32 requantize(I32 sums, F32 scale, F32 bias) {
  return round_to_int(hn::MulAdd(hn::ConvertTo(kF32, sums), scale, bias));
}

/// Takes requantized sums, and orders the bytes as `narrow` does.
HWY_INLINE Bytes finish_bytes(I32 a, I32 b, I32 c, I32 d, const Finish& finish) {
  const auto repeated = [](int32_t word)
                            HWY_ATTR { return hn::BitCast(kBytes, hn::Set(kI32, word)); };
  return hn::Clamp(narrow(a, b, c, d, hn::Set(kI32, finish.zeros)), repeated(finish.lows),
                   repeated(finish.highs));
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
