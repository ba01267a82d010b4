#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// Between planes and vectors of channels, by way of 128-bit blocks of four pixels.

inline constexpr int kBlockWords = 4;

/// Block b comes from `from[4 * b] + offset`.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const std::byte* const* from, int64_t offset) {
  if constexpr (hn::MaxLanes(D{}) == kBlockWords) {
    return load(d, *from + offset);
  } else {
    constexpr hn::Half<D> kHalf;
    return hn::Combine(d, load_blocks(kHalf, from + hn::MaxLanes(kHalf), offset),
                       load_blocks(kHalf, from, offset));
  }
}

/// Block b goes to `to + b * stride`, if it is one of the first `blocks`.
template <class D>
HWY_INLINE void store_blocks(hn::Vec<D> v, D d, std::byte* to, int64_t stride, int64_t blocks) {
  if constexpr (hn::MaxLanes(D{}) == kBlockWords) {
    if (blocks > 0) store(v, d, to);
  } else {
    constexpr hn::Half<D> kHalf;
    constexpr int64_t kLower = hn::MaxLanes(kHalf) / kBlockWords;
    store_blocks(hn::LowerHalf(kHalf, v), kHalf, to, stride, blocks);
    store_blocks(hn::UpperHalf(kHalf, v), kHalf, to + kLower * stride, stride, blocks - kLower);
  }
}

/// Transposes the same block of four vectors as 4 x 4 words.
template <class D>
HWY_INLINE void transpose_words(D d, hn::Vec<D> (&v)[kBlockWords]) {
  FERRULE_UNROLL
  for (int round = 0; round < 2; ++round) {
    const hn::Vec<D> next[] = {
        hn::InterleaveLower(d, v[0], v[2]), hn::InterleaveUpper(d, v[0], v[2]),
        hn::InterleaveLower(d, v[1], v[3]), hn::InterleaveUpper(d, v[1], v[3])};
    FERRULE_UNROLL
    for (int i = 0; i < kBlockWords; ++i) v[i] = next[i];
  }
}

/// For at least four pixels, and as many planes at once as `d` has lanes.
template <class D>
HWY_INLINE void interleave_blocks(D d, Rows from, int64_t planes, int64_t pixels, std::byte* to) {
  constexpr int64_t kWidth = hn::MaxLanes(D{});
  // Backwards, so that what the last few planes spill into the next pixel is overwritten.
  for (int64_t first = (planes - 1) & -kWidth; first >= 0; first -= kWidth) {
    const std::byte* rows[kWidth];
    FERRULE_UNROLL
    for (int i = 0; i < kWidth; ++i)
      rows[i] = from.data + least(first + i, planes - 1) * from.stride;
    for_each_block(pixels, kBlockWords, [&](int64_t pixel) HWY_ATTR {
      hn::Vec<D> v[kBlockWords];
      FERRULE_UNROLL
      for (int i = 0; i < kBlockWords; ++i) v[i] = load_blocks(d, rows + i, pixel * kWord);
      transpose_words(d, v);
      FERRULE_UNROLL
      for (int i = 0; i < kBlockWords; ++i)
        store(v[i], d, to + ((pixel + i) * planes + first) * kWord);
    });
  }
}

/// Writes `pixels` of `planes` as pixel after pixel. It may overwrite eight words past the last.
HWY_INLINE void interleave_planes(Rows from, int64_t planes, int64_t pixels, std::byte* to) {
  if (planes == 1) {
    std::memcpy(to, from.data, pixels * kWord);
  } else if (pixels < kBlockWords) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t plane = 0; plane < planes; ++plane, to += kWord)
        std::memcpy(to, from.data + plane * from.stride + pixel * kWord, kWord);
    }
  } else {
    if constexpr (kLanes > kBlockWords) {
      if (planes > kBlockWords)
        return interleave_blocks(hn::CappedTag<int32_t, 8>(), from, planes, pixels, to);
    }
    interleave_blocks(hn::Full128<int32_t>(), from, planes, pixels, to);
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
