#pragma once

#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// c0 + c1 x + c2 x^2 and so on.
template <class... Floats>
HWY_INLINE F32 polynomial(F32 x, float c0, Floats... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(c0));
  }
}

/// e^x within 5e-7, in half the steps of hn::Exp. It gives zero below
/// -87.7 and infinity above 88.4, a little early, which suits the quotients that it is used in.
HWY_INLINE F32 quick_exp(F32 x) {
  // Adding this leaves the rounded number, biased as an exponent, in the low bits.
  const F32 rounder = splat(0x1.8p23F + 127);
  x = clamp(x, splat(-88), splat(89));
  const F32 biased = hn::MulAdd(x, splat(1.44269504F), rounder);
  const F32 rest = hn::NegMulAdd(biased - rounder, splat(0.693147181F), x);
  const F32 power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, biased)));
  return power * polynomial(rest, 1.0F, 0.999999707F, 0.499991495F, 0.166676362F, 0.0418979311F,
                            0.00829031476F);
}

/// Highway's Exp and Tanh take no NaN, and are flat or undefined beyond these bounds.
HWY_INLINE F32 in_domain(F32 x) {
  return hn::IfThenZeroElse(hn::IsNaN(x), clamp(x, splat(-104), splat(104)));
}

HWY_INLINE F32 natural_log(F32 x) {
  const F32 zero = hn::Zero(kF32);
  const F32 special = hn::IfThenElse(x == zero, hn::Neg(hn::Inf(kF32)), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(x > zero, hn::IsFinite(x)), hn::Log(kF32, x), special);
}

/// Abramowitz and Stegun's formula 7.1.26; near zero, where that loses its digits, Taylor's series.
HWY_INLINE F32 error_function(F32 x) {
  const F32 square = x * x;
  const F32 t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.3275911F), splat(1));
  const F32 tail =
      polynomial(t, 0.0F, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  const F32 far = hn::CopySign(hn::NegMulAdd(tail, quick_exp(hn::Neg(square)), splat(1)), x);
  const F32 near = x * polynomial(square, 1.128379167F, -0.376126389F, 0.112837917F, -0.02686617F);
  return hn::IfThenElse(square < splat(0.0625F), near, far);
}

template <UnaryKind kKind>
HWY_INLINE F32 apply(F32 x, F32 alpha, F32 beta) {
  const F32 zero = hn::Zero(kF32);
  const F32 one = splat(1);
  switch (kKind) {
    case UnaryKind::kClamp: return clamp(x, alpha, beta);
    case UnaryKind::kLeakyRelu: return hn::IfThenElse(x < zero, x * alpha, x);
    case UnaryKind::kHardSigmoid: return clamp(hn::MulAdd(x, alpha, beta), zero, one);
    case UnaryKind::kHardSwish:
      return x * clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), zero, one);
    case UnaryKind::kSigmoid: return one / (one + quick_exp(hn::Neg(x)));
    case UnaryKind::kSilu: return x / (one + quick_exp(hn::Neg(x)));
    case UnaryKind::kTanh: return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(kF32, in_domain(x)));
    case UnaryKind::kExp: return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kF32, in_domain(x)));
    case UnaryKind::kLog: return natural_log(x);
    case UnaryKind::kErf: return error_function(x);
    case UnaryKind::kSqrt: return hn::Sqrt(x);
    case UnaryKind::kRsqrt: return one / hn::Sqrt(x);
    case UnaryKind::kSquare: return x * x;
    case UnaryKind::kNeg: return hn::Neg(x);
    case UnaryKind::kAbs: return hn::Abs(x);
    case UnaryKind::kFloor: return hn::Floor(x);
    case UnaryKind::kCeil: return hn::Ceil(x);
  }
  return x;
}

template <BinaryKind kKind>
HWY_INLINE F32 apply(F32 a, F32 b) {
  switch (kKind) {
    case BinaryKind::kAdd: return a + b;
    case BinaryKind::kSub: return a - b;
    case BinaryKind::kMul: return a * b;
    case BinaryKind::kDiv: return a / b;
    case BinaryKind::kMin:
      return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), a + b, hn::Min(a, b));
    case BinaryKind::kMax:
      return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), a + b, hn::Max(a, b));
    case BinaryKind::kPrelu: return hn::IfThenElse(a < hn::Zero(kF32), a * b, a);
    case BinaryKind::kPow: break;
  }
  return a;
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
