#include "ops/numbers.h"

#include <cmath>
#include <utility>

#include "base/error.h"

namespace ferrule {
namespace {

using enum BinaryKind;

template <class T>
bool compare(BinaryKind kind, T a, T b) {
  switch (kind) {
    case kEqual: return a == b;
    case kNotEqual: return a != b;
    case kLess: return a < b;
    case kLessEqual: return a <= b;
    case kGreater: return a > b;
    case kGreaterEqual: return a >= b;
    default: fail("'{}' is not defined for these types", name_of(kind));
  }
}

double floor_mod(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

double log_add_exp(double a, double b) {
  if (a == b) return a + std::log(2.0);  // Equal infinities have no difference.
  return std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
}

template <class T>
bool negative(T value) {
  return std::cmp_less(value, 0);
}

template <class T>
T power(T base, T exponent) {
  if (negative(exponent) && base != 1 && base != static_cast<T>(-1)) return 0;
  uint64_t result = 1;
  uint64_t square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <class T>
T divide(BinaryKind kind, T a, T b) {
  const bool wants_quotient = kind == kDiv || kind == kFloorDiv;
  if (b == 0) return 0;
  if (std::cmp_equal(b, -1)) return wants_quotient ? combine(kSub, T{0}, a) : 0;  // Could trap.
  const bool lower =
      (kind == kFloorDiv || kind == kFloorMod) && a % b != 0 && negative(a) != negative(b);
  return wants_quotient ? a / b - (lower ? 1 : 0) : a % b + (lower ? b : 0);
}

template <class T>
T combine_integers(BinaryKind kind, T a, T b) {
  // Unsigned arithmetic wraps around, where signed would be undefined.
  const uint64_t x = a;
  const uint64_t y = b;
  switch (kind) {
    case kAdd: return x + y;
    case kSub: return x - y;
    case kMul: return x * y;
    case kDiv:
    case kFloorDiv:
    case kFloorMod:
    case kRemainder: return divide(kind, a, b);
    case kMin: return std::min(a, b);
    case kMax: return std::max(a, b);
    case kPow: return power(a, b);
    case kPrelu: return negative(a) ? x * y : x;
    case kAnd: return x & y;
    case kOr: return x | y;
    case kXor: return x ^ y;
    case kShiftLeft: return y < 64 ? x << y : 0;
    case kShiftRight: return y < 64 ? a >> y : a >> 63 >> 1;
    default: return compare(kind, a, b);
  }
}

}  // namespace

double combine(BinaryKind kind, double a, double b) {
  switch (kind) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kMin: return std::isnan(b) ? b : std::min(a, b);
    case kMax: return std::isnan(b) ? b : std::max(a, b);
    case kPow: return std::pow(a, b);
    case kPrelu: return a < 0 ? a * b : a;
    case kFloorDiv: return std::floor(static_cast<float>(a / b));  // The quotient rounds first.
    case kFloorMod: return floor_mod(a, b);
    case kRemainder: return std::fmod(a, b);
    case kAtan2: return std::atan2(a, b);
    case kLogAddExp: return log_add_exp(a, b);
    default: return compare(kind, a, b) ? 1 : 0;
  }
}

int64_t combine(BinaryKind kind, int64_t a, int64_t b) { return combine_integers(kind, a, b); }

uint64_t combine(BinaryKind kind, uint64_t a, uint64_t b) { return combine_integers(kind, a, b); }

}  // namespace ferrule
