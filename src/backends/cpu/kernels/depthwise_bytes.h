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

/// The sums of a strip of outputs, one vector wide. They wait in memory, so that no row has to wait
/// for the long chain that finishes the one before.
inline constexpr int64_t kStripRows = 28;
using StripSums = I32[kStripRows][4];

struct Strip {
  const std::byte* plane;
  int64_t top;  ///< Of its input.
  int64_t x;
  int64_t rows;
};

/// Adds `kGroups` of one column, which start from `*initial` unless that is null. Unless `kAtEdge`,
/// all their taps are inside the row.
template <int kStride, bool kAtEdge, int kGroups>
HWY_INLINE void add_groups(const WindowArgs& args, const Strip& strip, const TapGroup* groups,
                           const I32* initial, StripSums& sums) {
  constexpr int kLoads = 2 * kStride;
  constexpr int kOutputs = 4 / kLoads;
  const int64_t column = column_of(args, strip.x, groups->column);
  const I32 padding = load(kI32, args.padding_row);
  I32 weights[kGroups];
  int64_t tops[kGroups];
  FERRULE_UNROLL
  for (int g = 0; g < kGroups; ++g) {
    weights[g] = hn::BitCast(kI32, hn::LoadDup128(hn::ScalableTag<int8_t>(), groups[g].weights));
    tops[g] = strip.top + groups[g].row * args.y.dilation;
  }
  for (int64_t y = 0; y < strip.rows; ++y) {
    const std::byte* rows[kGroups];
    FERRULE_UNROLL
    for (int g = 0; g < kGroups; ++g)
      rows[g] = row_of(args, strip.plane, tops[g] + y * args.y.stride);
    FERRULE_UNROLL
    for (int64_t i = 0; i < kLoads; ++i) {
      const int64_t at = column + i % 2 * 2 * kWord + i / 2 * kVectorBytes;
      const auto inside = hn::MaskFromVec(load(kI32, args.inside + at));
      I32 totals[kOutputs];
      FERRULE_UNROLL
      for (int j = 0; j < kOutputs; ++j)
        totals[j] = initial != nullptr ? *initial : sums[y][i * kOutputs + j];
      FERRULE_UNROLL
      for (int g = 0; g < kGroups; ++g) {
        const I32 words = load(kI32, rows[g] + at);
        const Bytes pixels =
            hn::BitCast(kBytes, kAtEdge ? hn::IfThenElse(inside, words, padding) : words);
        totals[0] = dot(totals[0], taps_of<0>(pixels), weights[g]);
        if constexpr (kOutputs == 2) totals[1] = dot(totals[1], taps_of<1>(pixels), weights[g]);
      }
      FERRULE_UNROLL
      for (int j = 0; j < kOutputs; ++j) sums[y][i * kOutputs + j] = totals[j];
    }
  }
}

template <int kStride, bool kAtEdge>
HWY_INLINE void sum_strip(const WindowArgs& args, int64_t plane, const Strip& strip,
                          StripSums& sums) {
  const I32 initial = hn::LoadDup128(kI32, args.finish.initial + 4 * plane);
  const TapGroup* group = args.groups + args.group_bounds[plane];
  const TapGroup* const end = args.groups + args.group_bounds[plane + 1];
  if (args.y.size >= 3) {
    add_groups<kStride, kAtEdge, 3>(args, strip, group, &initial, sums);
    group += 3;
  } else {
    add_groups<kStride, true, 1>(args, strip, group++, &initial, sums);
  }
  for (; group != end; ++group) add_groups<kStride, kAtEdge, 1>(args, strip, group, nullptr, sums);
}

/// `pixel` is the strip's first.
template <int kStride>
HWY_INLINE void finish_strip(const WindowArgs& args, int64_t plane, int64_t pixel, int64_t rows,
                             const StripSums& sums) {
  const F32 scale = hn::LoadDup128(kF32, args.finish.scale + 4 * plane);
  const F32 bias = hn::LoadDup128(kF32, args.finish.bias + 4 * plane);
  std::byte* const output = args.output.data + plane * args.output.stride;
  for (int64_t y = 0; y < rows; ++y, pixel += args.width) {
    if (args.shared) prefetch<true>(address_of(output) + args.output.stride + pixel * kWord);
    const auto at = [&](int j) HWY_ATTR { return requantize(sums[y][j], scale, bias); };
    const I32 words = hn::BitCast(kI32, finish_bytes(at(0), at(1), at(2), at(3), args.finish));
    store(kStride == 2 && kLanes > 4 ? unzip<2>(words) : words, kI32, output + pixel * kWord,
          args.height * args.width - pixel);
  }
}

template <int kStride>
HWY_NOINLINE void depthwise_planes(const WindowArgs args) {
  const int64_t reach = (kLanes - 1) * kStride + (args.x.size - 1) * args.x.dilation;
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    for (int64_t y = 0; y < args.height; y += kStripRows) {
      for (int64_t next = 0; next < args.width; next += kLanes) {
        const Strip strip{args.input.data + plane * args.input.stride,
                          args.y.first + y * args.y.stride, strip_start(next, args.width),
                          least(kStripRows, args.height - y)};
        const int64_t left = args.x.first + strip.x * kStride;
        StripSums sums;
        if (left >= 0 && left + reach < args.x.extent) {
          sum_strip<kStride, false>(args, plane, strip, sums);
        } else {
          sum_strip<kStride, true>(args, plane, strip, sums);
        }
        finish_strip<kStride>(args, plane, y * args.width + strip.x, strip.rows, sums);
      }
    }
  }
}

inline void depthwise_i8(const WindowArgs& args) {
  args.x.stride == 1 ? depthwise_planes<1>(args) : depthwise_planes<2>(args);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
