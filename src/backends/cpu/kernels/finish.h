#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// From sums to outputs, as Finish specifies.

template <int kCount>
HWY_INLINE void clamp_floats(F32 (&sums)[kCount], const Finish& finish) {
  if (finish.raises) {
    FERRULE_UNROLL
    for (F32& sum : sums) sum = at_least(sum, splat(finish.low));
  }
  if (finish.lowers) {
    FERRULE_UNROLL
    for (F32& sum : sums) sum = at_most(sum, splat(finish.high));
  }
}

/// The bias comes last because a large one would otherwise cost every partial sum its low digits.
/// `bias(i)` is that of sum i.
template <int kCount, class Bias>
HWY_INLINE void finish_floats(F32 (&sums)[kCount], Bias bias, const Finish& finish) {
  FERRULE_UNROLL
  for (int i = 0; i < kCount; ++i) sums[i] = sums[i] + bias(i);
  clamp_floats(sums, finish);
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

HWY_NOINLINE inline void store_ragged(const I32* words, int64_t vectors, Rows to, int64_t rows,
                                      int64_t lanes, int64_t fewer) {
  for (int64_t row = 0; row < rows; ++row, to.data += to.stride, lanes -= fewer) {
    for (int64_t v = 0; v + 1 < vectors; ++v) store(*words++, kI32, to.data + v * kVectorBytes);
    store(*words++, kI32, to.data + (vectors - 1) * kVectorBytes, lanes);
  }
}

/// Stores `words`, [row][vector]: at most so many `rows`, and `lanes` of the last vector of each.
/// With each row, `lanes` falls by `fewer`.
template <int kRows, int kVectors>
HWY_INLINE void store_tile(const I32 (&words)[kRows * kVectors], Rows to, int64_t rows,
                           int64_t lanes, int64_t fewer = 0) {
  if (HWY_LIKELY(rows >= kRows && lanes - (kRows - 1) * fewer >= kLanes)) {
    FERRULE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      store(words[i], kI32, to.data + i / kVectors * to.stride + i % kVectors * kVectorBytes);
    return;
  }
  // A copy, so that the usual path keeps the words in registers.
  I32 copy[kRows * kVectors];
  FERRULE_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) copy[i] = words[i];
  store_ragged(copy, kVectors, to, least(rows, kRows), lanes, fewer);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
