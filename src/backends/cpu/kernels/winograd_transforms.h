#pragma once

#include "backends/cpu/kernels/products.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// Winograd's algorithm along one axis, at the points 0, a, -a, b, -b and infinity. Six products
// then give 7 - r outputs of a filter of r taps. Applied to both axes, it gives a square of them.

/// Points nearer to 1 than the usual 1 and 2 keep two more bits.
struct FloatDomain {
  using Products = FloatProducts;
  using Number = float;
  using Stored = float;  ///< A weight, before its transform.
  static constexpr auto kOperands = kF32;
  static constexpr auto kSums = kF32;
  static constexpr Number kA = 0.625F;
  static constexpr Number kB = 1.5F;
  /// Lagrange's divisors, which go into the weights; and what the sums at infinity still lack.
  static constexpr Number kAtZero = 1 / (kA * kA * kB * kB);
  static constexpr Number kAtA = 1 / (2 * kA * kA * (kA * kA - kB * kB));
  static constexpr Number kAtB = 1 / (2 * kB * kB * (kB * kB - kA * kA));
  static constexpr Number kAtInfinity = 1;
  static constexpr Number kLacking = 1;

  static HWY_INLINE F32 pixels(const std::byte* from) { return load(kF32, from); }
  static HWY_INLINE F32 weights(const std::byte* from) { return load(kF32, from); }
};

/// The divisors are 4, -6, 24 and 1, so each axis is scaled by 24 to keep to integers. Pixels then
/// reach 100 x 255, and weights of up to three taps 144 x 128, which both fit int16. The sums wrap
/// around, which is why the lanes are unsigned.
struct IntegerDomain {
  using Products = ShortProducts;
  using Number = int32_t;
  using Stored = int8_t;
  static constexpr hn::ScalableTag<uint16_t> kOperands{};
  static constexpr hn::ScalableTag<uint32_t> kSums{};
  static constexpr Number kA = 1;
  static constexpr Number kB = 2;
  static constexpr Number kAtZero = 6;
  static constexpr Number kAtA = -4;
  static constexpr Number kAtB = 1;
  static constexpr Number kAtInfinity = 6;
  static constexpr Number kLacking = 4;

  template <class T>
  static HWY_INLINE auto widened(const std::byte* from) {
    constexpr hn::ScalableTag<int16_t> kI16;
    return hn::BitCast(kOperands, hn::PromoteTo(kI16, load(hn::Rebind<T, decltype(kI16)>(), from)));
  }
  static HWY_INLINE auto pixels(const std::byte* from) { return widened<Byte>(from); }
  static HWY_INLINE auto weights(const std::byte* from) { return widened<Stored>(from); }

  /// From 576 times a sum of less than 2^25, modulo 2^32, to the sum: 576 is 9 x 64.
  static HWY_INLINE I32 unscaled(hn::Vec<hn::ScalableTag<uint32_t>> sums) {
    constexpr uint32_t kInverseOf9 = 0x38e38e39;
    return hn::ShiftRight<6>(hn::BitCast(kI32, sums * hn::Set(kSums, kInverseOf9)));
  }
};

template <class V, class Number>
HWY_INLINE V times(Number factor, V x) {
  return x * hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(factor));
}

/// `y + factor * x`.
template <class V, class Number>
HWY_INLINE V add_times(V y, Number factor, V x) {
  if constexpr (hwy::IsFloat<Number>()) {
    return hn::MulAdd(x, splat(factor), y);
  } else {
    return y + times(factor, x);
  }
}

/// `y - factor * x`, which needs no constant of its own.
template <class V, class Number>
HWY_INLINE V less_times(V y, Number factor, V x) {
  if constexpr (hwy::IsFloat<Number>()) {
    return hn::NegMulAdd(x, splat(factor), y);
  } else {
    return y - times(factor, x);
  }
}

template <class Domain, class V>
HWY_INLINE void transform_pixels(const V (&d)[kPoints], V (&v)[kPoints]) {
  constexpr auto kA2 = Domain::kA * Domain::kA;
  constexpr auto kB2 = Domain::kB * Domain::kB;
  const V even_a = less_times(d[4], kB2, d[2]);
  const V odd_a = less_times(d[3], kB2, d[1]);
  const V even_b = less_times(d[4], kA2, d[2]);
  const V odd_b = less_times(d[3], kA2, d[1]);
  v[0] = less_times(even_b, kB2, less_times(d[2], kA2, d[0]));
  v[1] = add_times(even_a, Domain::kA, odd_a);
  v[2] = less_times(even_a, Domain::kA, odd_a);
  v[3] = add_times(even_b, Domain::kB, odd_b);
  v[4] = less_times(even_b, Domain::kB, odd_b);
  v[5] = less_times(less_times(d[5], kA2, d[3]), kB2, odd_b);
}

template <class Number>
HWY_INLINE constexpr Number power(Number base, int exponent) {
  Number result = 1;
  for (int i = 0; i < exponent; ++i) result *= base;
  return result;
}

/// What tap `tap` of `taps` adds to the weight at a point.
template <class Domain>
HWY_INLINE constexpr auto tap_factor(int point, int tap, int taps) {
  using Number = typename Domain::Number;
  if (point == kInfinity) return tap == taps - 1 ? Domain::kAtInfinity : Number{0};
  const Number places[] = {0, Domain::kA, -Domain::kA, Domain::kB, -Domain::kB};
  const Number divided[] = {Domain::kAtZero, Domain::kAtA, Domain::kAtB};
  return divided[(point + 1) / 2] * power(places[point], tap);
}

/// The weights at all the points: tap_factor, with the work of each opposite pair shared.
template <class Domain, int kTaps, class V>
HWY_INLINE void transform_taps(const V (&g)[kTaps], V (&u)[kPoints]) {
  u[0] = times(Domain::kAtZero, g[0]);
  FERRULE_UNROLL
  for (int point = 1; point < kInfinity; point += 2) {
    V halves[2];
    FERRULE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const auto factor = tap_factor<Domain>(point, tap, kTaps);
      halves[tap % 2] =
          tap < 2 ? times(factor, g[tap]) : add_times(halves[tap % 2], factor, g[tap]);
    }
    u[point] = halves[0] + halves[1];
    u[point + 1] = halves[0] - halves[1];
  }
  u[kInfinity] = times(Domain::kAtInfinity, g[kTaps - 1]);
}

template <class Domain, int kOutputs, class V>
HWY_INLINE void transform_sums(const V (&m)[kPoints], V (&y)[kOutputs]) {
  const V at_a[] = {m[1] + m[2], m[1] - m[2]};
  const V at_b[] = {m[3] + m[4], m[3] - m[4]};
  y[0] = m[0] + at_a[0] + at_b[0];
  FERRULE_UNROLL
  for (int i = 1; i < kOutputs; ++i) {
    const auto a = power(Domain::kA, i);
    const V near = i + 1 < kOutputs
                       ? times(a, at_a[i % 2])
                       : add_times(times(Domain::kLacking, m[kInfinity]), a, at_a[i % 2]);
    y[i] = add_times(near, power(Domain::kB, i), at_b[i % 2]);
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
