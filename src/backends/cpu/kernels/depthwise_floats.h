#pragma once

#include "backends/cpu/kernels/window.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// A convolution of one plane, for slide_rows.
struct WeightedSum {
  static constexpr auto kTag = kF32;
  const float* weights;
  const float* bias;

  WeightedSum(const WindowArgs& args, int64_t plane)
      : weights(args.weights + plane * args.y.size * args.x.size), bias(args.finish.bias + plane) {}
  static HWY_INLINE F32 start() { return hn::Zero(kF32); }
  static HWY_INLINE F32 padded(I32 words, I32 inside) {
    return hn::BitCast(kF32, hn::And(words, inside));
  }
  HWY_INLINE F32 add(F32 sum, F32 x, int64_t tap) const {
    return hn::MulAdd(x, splat(weights[tap]), sum);
  }
  template <int kRows>
  HWY_INLINE void end(F32 (&sums)[kRows], const Finish& finish) const {
    finish_floats(
        sums, [all = splat(*bias)](int /*row*/) HWY_ATTR { return all; }, finish);
  }
};

/// What one vector of columns needs of a square window of stride 1. Loads that straddle cache lines
/// are what limits it, so each row takes two, four pixels apart, and shifts give the taps between.
template <int kSize>
struct SquareStrip {
  HWY_INLINE SquareStrip(const WindowArgs& args, int64_t x)
      : column(column_of(args, x, 0)),
        inside{load(kI32, args.inside + column), load(kI32, args.inside + column + 4 * kWord)} {}

  /// Adds a row to the sums of the outputs that see it, the lowest first, and moves them on by one.
  HWY_INLINE void add(const std::byte* row, const F32 (&weights)[kSize][kSize],
                      F32 (&sums)[kSize]) const {
    const F32 left = WeightedSum::padded(load(kI32, row + column), inside[0]);
    const F32 right = WeightedSum::padded(load(kI32, row + column + 4 * kWord), inside[1]);
    const F32 taps[] = {left, hn::CombineShiftRightBytes<4>(kF32, right, left),
                        hn::CombineShiftRightBytes<8>(kF32, right, left),
                        hn::CombineShiftRightBytes<12>(kF32, right, left), right};
    FERRULE_UNROLL
    for (int y = kSize - 1; y >= 0; --y) {
      F32 sum = taps[0] * weights[y][0];
      FERRULE_UNROLL
      for (int x = 1; x < kSize; ++x) sum = hn::MulAdd(taps[x], weights[y][x], sum);
      sums[y] = y == 0 ? sum : sums[y - 1] + sum;
    }
  }

  static HWY_INLINE void skip(F32 (&sums)[kSize]) {
    FERRULE_UNROLL
    for (int y = kSize - 1; y > 0; --y) sums[y] = sums[y - 1];
    sums[0] = hn::Zero(kF32);
  }

  int64_t column;
  I32 inside[2];
};

/// Goes down each strip with the weights in registers.
template <int kSize>
HWY_NOINLINE HWY_FLATTEN void slide_square(const WindowArgs args) {
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    const WeightedSum convolution(args, plane);
    F32 weights[kSize][kSize];
    FERRULE_UNROLL
    for (int i = 0; i < kSize * kSize; ++i)
      weights[i / kSize][i % kSize] = splat(convolution.weights[i]);
    const std::byte* const input = args.input.data + plane * args.input.stride;
    std::byte* const output = args.output.data + plane * args.output.stride;
    const int64_t pixels = args.height * args.width;
    // The hardware does not foresee a walk down strips, so each step fetches some of the next
    // plane.
    uintptr_t upcoming = address_of(input) + args.input.stride + args.y.first * args.input_row;

    for (int64_t next = 0; next < args.width; next += kLanes) {
      const int64_t x = strip_start(next, args.width);
      const SquareStrip<kSize> strip(args, x);
      F32 sums[kSize];
      FERRULE_UNROLL
      for (F32& sum : sums) sum = hn::Zero(kF32);
      int64_t y = args.y.first;
      for (int64_t pixel = x - (kSize - 1) * args.width; pixel < pixels; pixel += args.width, ++y) {
        if (HWY_LIKELY(is_row(args, y))) {
          strip.add(input + y * args.input_row, weights, sums);
        } else {
          strip.skip(sums);
        }
        prefetch(upcoming += kVectorBytes);
        if (pixel < 0) continue;
        if (args.shared) prefetch<true>(address_of(output) + args.output.stride + pixel * kWord);
        F32 done[] = {sums[kSize - 1]};
        convolution.end(done, args.finish);
        store(done[0], kF32, output + pixel * kWord, pixels - pixel);
      }
    }
  }
}

/// Each form adds in an order of its own, so the choice must not depend on the band.
inline void depthwise_f32(const WindowArgs& args) {
  if constexpr (kRealVectors) {
    const bool square = args.x.size == args.y.size && args.x.dilation == 1;
    if (square && has_form(args, 3, 1)) return slide_square<3>(args);
    if (square && has_form(args, 5, 1)) return slide_square<5>(args);
    if (has_form(args, 7, 1)) return slide_planes<WeightedSum, kWindowRows, 7, 1, 1>(args);
    if (has_form(args, 3, 2)) return slide_halving<WeightedSum, 3>(args);
    if (has_form(args, 5, 2)) return slide_halving<WeightedSum, 5>(args);
  }
  slide<WeightedSum>(args);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
