#pragma once

#include "backends/cpu/kernels/products.h"

// The multiplier's peak rate: products on registers alone. Each sum is also an operand of its next
// product, so that the compiler can hoist nothing, and there are enough sums to hide the latency.

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Advances each sum `rounds` times, and returns how many lanes that made in all.
template <class D, class Advance>
HWY_INLINE int64_t advance_sums(D d, int64_t rounds, Advance advance) {
  using T = hn::TFromD<D>;
  constexpr int kSums = kHas32Registers ? 24 : 12;
  hn::Vec<D> sums[kSums];
  FERRULE_UNROLL for (int i = 0; i < kSums; ++i) sums[i] = hn::Iota(d, static_cast<T>(rounds + i));
  for (int64_t round = 0; round < rounds; ++round) {
    FERRULE_UNROLL for (auto& sum : sums) sum = advance(sum);
  }
  [[maybe_unused]] volatile T used = 0;
  FERRULE_UNROLL for (const auto& sum : sums) used = hn::GetLane(hn::SumOfLanes(d, sum));
  return rounds * kSums * kLanes;
}

inline int64_t peak_f32(int64_t rounds) {
  const F32 growth = splat(1.0F / static_cast<float>(rounds));
  return advance_sums(kF32, rounds, [&](F32 sum) HWY_ATTR { return hn::MulAdd(sum, growth, sum); });
}

inline int64_t peak_i8(int64_t rounds) {
#if FERRULE_NEON && defined(__ARM_FEATURE_MATMUL_INT8)
  return 2 * kWord * advance_sums(kI32, rounds, [](I32 sum) HWY_ATTR {
           add_matrix_product(sum.raw, vreinterpretq_s8_s32(sum.raw), sum.raw);
           return sum;
         });
#elif FERRULE_NEON && !defined(__ARM_FEATURE_DOTPROD)
  return repeat_byte_pairs(rounds);
#else
  volatile int32_t unknown = 0x01ff01ff;
  const I32 weights = hn::Set(kI32, unknown);
  return kWord * advance_sums(kI32, rounds, [&](I32 sum) HWY_ATTR {
           return dot(sum, hn::BitCast(kBytes, sum), weights);
         });
#endif
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
