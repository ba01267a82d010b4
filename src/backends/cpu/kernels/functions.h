#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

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

/// 1 / (1 + e^-x) within 5e-7. The exponential is a quotient too, so it shares the one division.
HWY_INLINE F32 sigmoid(F32 x) {
  const F32 rounder = splat(0x1.8p23F + 127);
  x = clamp(x, splat(-89), splat(80));
  const F32 biased = hn::MulAdd(x, splat(-1.44269504F), rounder);
  const F32 rest = hn::MulAdd(biased - rounder, splat(0.693147181F), x);
  const F32 power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, biased)));
  // e^-rest is (even - rest) / (even + rest).
  const F32 even = polynomial(rest * rest, 2.00001251F, 0.16625049F);
  return (even + rest) / hn::MulAdd(power, even - rest, even + rest);
}

/// The same within 1%, with no division: a parabola between powers of two, and the estimate of a
/// reciprocal.
HWY_INLINE F32 rough_sigmoid(F32 x) {
  const F32 rounder = splat(0x1.8p23F + 127);
  const F32 exponent = clamp(x, splat(-89), splat(80)) * splat(-1.44269504F);
  const F32 biased = exponent + rounder;
  const F32 power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, biased)));
  const F32 rest =
      polynomial(exponent - (biased - rounder), 1.00044314F, 0.703448006F, 0.238428936F);
  return hn::ApproximateReciprocal(hn::MulAdd(power, rest, splat(1)));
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

/// x times the normal distribution, whose tail's logarithm a polynomial follows within 3e-5.
HWY_INLINE F32 gelu(F32 x) {
  const F32 t = hn::Abs(x);
  const F32 tail =
      quick_exp(polynomial(t, -0.693144184F, -0.797977677F, -0.317821651F, -0.0373463946F,
                           0.00586146978F, -6.33910427e-4F, 4.10659549e-5F, -1.18057239e-6F));
  // Beyond the range that it was fitted on, the polynomial only falls.
  return x * hn::IfThenElse(x < hn::Zero(kF32), tail, splat(1) - tail);
}

/// For the rare functions, which the C library computes a lane at a time.
HWY_NOINLINE inline F32 by_lanes(float (*function)(float), F32 x) {
  float lanes[kLanes];
  hn::StoreU(x, kF32, lanes);
  for (float& lane : lanes) lane = function(lane);
  return hn::LoadU(kF32, lanes);
}

HWY_NOINLINE inline F32 by_lanes(float (*function)(float, float), F32 a, F32 b) {
  float first[kLanes];
  float second[kLanes];
  hn::StoreU(a, kF32, first);
  hn::StoreU(b, kF32, second);
  for (int i = 0; i < kLanes; ++i) first[i] = function(first[i], second[i]);
  return hn::LoadU(kF32, first);
}

/// `quick(x)` in the lanes that lie between `low` and `high`, and `exact(x)` in any others.
template <class Quick>
HWY_INLINE F32 between(float low, float high, F32 x, Quick quick, float (*exact)(float)) {
  const auto inside = hn::And(x > splat(low), x < splat(high));
  const F32 result = quick(hn::IfThenElseZero(inside, x));
  return hn::AllTrue(kF32, inside) ? result : hn::IfThenElse(inside, result, by_lanes(exact, x));
}

HWY_INLINE F32 log_one_plus(F32 x) {
  return between(
      -0.999F, 1e30F, x, [](F32 v) HWY_ATTR { return hn::Log1p(kF32, v); }, ::log1pf);
}

HWY_INLINE F32 largest_of(F32 a, F32 b) {
  return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), a + b, hn::Max(a, b));
}

HWY_INLINE F32 log_add_exp(F32 a, F32 b) {
  // Equal infinities have no difference.
  const F32 distance = hn::IfThenZeroElse(a == b, hn::Abs(a - b));
  return largest_of(a, b) + log_one_plus(quick_exp(hn::Neg(distance)));
}

HWY_INLINE F32 floor_mod(F32 a, F32 b) {
  const F32 zero = hn::Zero(kF32);
  const F32 rest = by_lanes(::fmodf, a, b);
  const F32 moved = hn::IfThenElse(hn::Xor(rest < zero, b < zero), rest + b, rest);
  return hn::IfThenElse(rest == zero, hn::CopySign(zero, b), moved);
}

template <UnaryKind kKind>
HWY_INLINE F32 apply(F32 x, F32 alpha, F32 beta) {
  const F32 zero = hn::Zero(kF32);
  const F32 one = splat(1);
  switch (kKind) {
    case UnaryKind::kClamp: return clamp(x, alpha, beta);
    case UnaryKind::kLeakyRelu: return hn::IfThenElse(x < zero, x * alpha, x);
    // The product is rounded first, as it is in the two layers that this stands for.
    case UnaryKind::kAffine: return hn::MulAdd(x, alpha, splat(-0.0F)) + beta;
    case UnaryKind::kHardSigmoid: return clamp(hn::MulAdd(x, alpha, beta), zero, one);
    case UnaryKind::kHardSwish:
      return x * clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), zero, one);
    case UnaryKind::kSigmoid: return sigmoid(x);
    case UnaryKind::kSilu: return x * sigmoid(x);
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
    case UnaryKind::kGelu: return gelu(x);
    case UnaryKind::kGeluTanh:
      return x * sigmoid(x * polynomial(x * x, 1.595769122F, 0.0713548163F));
    case UnaryKind::kRound: return hn::Round(x);
    case UnaryKind::kSign: return hn::IfThenElse(hn::Abs(x) > zero, hn::CopySign(one, x), x);
    case UnaryKind::kSin:
      return between(
          -3e4F, 3e4F, x, [](F32 v) HWY_ATTR { return hn::Sin(kF32, v); }, ::sinf);
    case UnaryKind::kCos:
      return between(
          -3e4F, 3e4F, x, [](F32 v) HWY_ATTR { return hn::Cos(kF32, v); }, ::cosf);
    case UnaryKind::kTan: return by_lanes(::tanf, x);
    case UnaryKind::kAsin: return by_lanes(::asinf, x);
    case UnaryKind::kAcos: return by_lanes(::acosf, x);
    case UnaryKind::kAtan: return by_lanes(::atanf, x);
    case UnaryKind::kSinh: return by_lanes(::sinhf, x);
    case UnaryKind::kCosh: return by_lanes(::coshf, x);
    case UnaryKind::kAsinh: return by_lanes(::asinhf, x);
    case UnaryKind::kAcosh: return by_lanes(::acoshf, x);
    case UnaryKind::kAtanh: return by_lanes(::atanhf, x);
    case UnaryKind::kLog1p: return log_one_plus(x);
    case UnaryKind::kExpm1:
      return between(
          -80, 80, x, [](F32 v) HWY_ATTR { return hn::Expm1(kF32, v); }, ::expm1f);
  }
  return x;
}

template <BinaryKind kKind>
HWY_INLINE F32 apply(F32 a, F32 b) {
  const F32 one = splat(1);
  switch (kKind) {
    case BinaryKind::kAdd: return a + b;
    case BinaryKind::kSub: return a - b;
    case BinaryKind::kMul: return a * b;
    case BinaryKind::kDiv: return a / b;
    case BinaryKind::kMin:
      return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), a + b, hn::Min(a, b));
    case BinaryKind::kMax: return largest_of(a, b);
    case BinaryKind::kPrelu: return hn::IfThenElse(a < hn::Zero(kF32), a * b, a);
    case BinaryKind::kPow: return by_lanes(::powf, a, b);
    case BinaryKind::kFloorDiv: return hn::Floor(a / b);
    case BinaryKind::kFloorMod: return floor_mod(a, b);
    case BinaryKind::kRemainder: return by_lanes(::fmodf, a, b);
    case BinaryKind::kAtan2: return by_lanes(::atan2f, a, b);
    case BinaryKind::kLogAddExp: return log_add_exp(a, b);
    case BinaryKind::kEqual: return hn::IfThenElseZero(a == b, one);
    case BinaryKind::kNotEqual: return hn::IfThenZeroElse(a == b, one);
    case BinaryKind::kLess: return hn::IfThenElseZero(a < b, one);
    case BinaryKind::kLessEqual: return hn::IfThenElseZero(a <= b, one);
    case BinaryKind::kGreater: return hn::IfThenElseZero(a > b, one);
    case BinaryKind::kGreaterEqual: return hn::IfThenElseZero(a >= b, one);
    default: return a;  // Bitwise: no floats.
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
