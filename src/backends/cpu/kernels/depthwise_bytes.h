#pragma once

#include "backends/cpu/kernels/window.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// Shuffling a block of four pixels puts a TapGroup's pixels of each channel in a word, ready for
// `dot`. That gives one output of each block, with the channels in its lanes. Four such vectors
// give all the outputs, and narrowing them restores the order of a plane.

/// For the output whose first tap is pixel `kFirst` of each block.
template <int kFirst>
HWY_INLINE Bytes taps_of(Bytes pixels) {
  constexpr Byte kA = 4 * kFirst;
  constexpr Byte kB = kA + 4;
  constexpr Byte kC = kA + 8;
  alignas(16) static constexpr Byte kOrder[16] = {kA,     kB,     kB,     kC,     kA + 1, kB + 1,
                                                  kB + 1, kC + 1, kA + 2, kB + 2, kB + 2, kC + 2,
                                                  kA + 3, kB + 3, kB + 3, kC + 3};
  return hn::TableLookupBytes(pixels, hn::LoadDup128(kBytes, kOrder));
}

/// The loads that a vector of outputs needs for a group of taps.
template <int kStride>
struct Strip {
  static constexpr int kLoads = 2 * kStride;
  static constexpr int64_t offset(int i) { return i % 2 * 2 * kWord + i / 2 * kVectorBytes; }

  HWY_INLINE Strip(const WindowArgs& args, int64_t x, int64_t tap)
      : column(column_of(args, x, tap)) {
    FERRULE_UNROLL
    for (int i = 0; i < kLoads; ++i) inside[i] = load(kI32, args.inside + column + offset(i));
  }

  /// Unless `kAtEdge`, all the taps are inside the row.
  template <bool kAtEdge>
  HWY_INLINE void add(I32 (&sums)[4], const std::byte* row, I32 weights, I32 padding) const {
    FERRULE_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      I32 words = load(kI32, row + column + offset(i));
      if constexpr (kAtEdge) words = hn::IfThenElse(hn::MaskFromVec(inside[i]), words, padding);
      const Bytes pixels = hn::BitCast(kBytes, words);
      if constexpr (kStride == 1) {
        sums[2 * i] = dot(sums[2 * i], taps_of<0>(pixels), weights);
        sums[2 * i + 1] = dot(sums[2 * i + 1], taps_of<1>(pixels), weights);
      } else {
        sums[i] = dot(sums[i], taps_of<0>(pixels), weights);
      }
    }
  }

  int64_t column;
  I32 inside[kLoads];
};

HWY_INLINE I32 weights_of(const TapGroup& group) {
  return hn::BitCast(kI32, hn::LoadDup128(hn::ScalableTag<int8_t>(), group.weights));
}

/// One vector of columns of one plane, from top to bottom.
template <int kStride, bool kAtEdge>
HWY_INLINE void depthwise_strip(const WindowArgs& args, int64_t plane, int64_t x) {
  const I32 initial = hn::LoadDup128(kI32, args.finish.initial + 4 * plane);
  const F32 scale = hn::LoadDup128(kF32, args.finish.scale + 4 * plane);
  const F32 bias = hn::LoadDup128(kF32, args.finish.bias + 4 * plane);
  const I32 padding = load(kI32, args.padding_row);
  const TapGroup* const begin = args.groups + args.group_bounds[plane];
  const TapGroup* const end = args.groups + args.group_bounds[plane + 1];
  const std::byte* const input = args.input.data + plane * args.input.stride;
  std::byte* const output = args.output.data + plane * args.output.stride;
  const int64_t pixels = args.height * args.width;
  const Strip<kStride> leftmost(args, x, 0);
  // The groups of a window of three rows start with the left ones, in order.
  const bool three = args.y.size == 3;

  int64_t top = args.y.first;
  for (int64_t pixel = x; pixel < pixels; pixel += args.width, top += args.y.stride) {
    I32 sums[4] = {initial, initial, initial, initial};
    const TapGroup* group = begin;
    if (three) {
      FERRULE_UNROLL
      for (int row = 0; row < 3; ++row, ++group) {
        leftmost.template add<kAtEdge>(sums, row_of(args, input, top + row * args.y.dilation),
                                       weights_of(*group), padding);
      }
    }
    for (; group != end; ++group) {
      Strip<kStride>(args, x, group->column)
          .template add<kAtEdge>(sums, row_of(args, input, top + group->row * args.y.dilation),
                                 weights_of(*group), padding);
    }
    const auto at = [&](int j) HWY_ATTR { return requantize(sums[j], scale, bias); };
    const I32 words = hn::BitCast(kI32, finish_bytes(at(0), at(1), at(2), at(3), args.finish));
    store(kStride == 2 && kLanes > 4 ? unzip<2>(words) : words, kI32, output + pixel * kWord,
          pixels - pixel);
  }
}

template <int kStride>
HWY_NOINLINE void depthwise_planes(const WindowArgs args) {
  const int64_t reach = (kLanes - 1) * kStride + (args.x.size - 1) * args.x.dilation;
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    for_each_strip(
        args.width, [&](int64_t x) HWY_ATTR __attribute__((always_inline)) {
          const int64_t left = args.x.first + x * kStride;
          if (left >= 0 && left + reach < args.x.extent) {
            depthwise_strip<kStride, false>(args, plane, x);
          } else {
            depthwise_strip<kStride, true>(args, plane, x);
          }
        });
  }
}

inline void depthwise_i8(const WindowArgs& args) {
  args.x.stride == 1 ? depthwise_planes<1>(args) : depthwise_planes<2>(args);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
