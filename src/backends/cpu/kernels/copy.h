#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// Each copy_* function does the copy, if it has the form that the function is for.

HWY_INLINE const std::byte* source(const CopyArgs& args, int64_t row, int64_t column) {
  return args.input + row * args.rows.input + column * args.columns.input;
}

HWY_INLINE std::byte* target(const CopyArgs& args, int64_t row, int64_t column) {
  return args.output + row * args.rows.output + column * args.columns.output;
}

inline bool copy_runs(const CopyArgs args) {
  if (args.columns.input != args.size || args.columns.output != args.size) return false;
  const int64_t bytes = args.columns.count * args.size;
  // A call costs more than a short run does.
  constexpr int64_t kShort = 16;
  const bool inlined = bytes >= kShort && bytes <= 4 * kShort;
  for (int64_t row = 0; row < args.rows.count; ++row) {
    std::byte* to = target(args, row, 0);
    const std::byte* from = source(args, row, 0);
    if (inlined) {
      for_each_block(bytes, kShort, [&](int64_t i) { std::memcpy(to + i, from + i, kShort); });
    } else {
      std::memcpy(to, from, bytes);
    }
  }
  return true;
}

/// RGB pixels into a plane of words.
inline bool copy_triples(const CopyArgs args) {
  if (!args.spare_channels || args.size != 3 || args.columns.input != 3 ||
      args.columns.output != kWord || args.columns.count < kVectorBytes) {
    return false;
  }
  for (int64_t row = 0; row < args.rows.count; ++row) {
    for_each_block(args.columns.count, kVectorBytes, [&](int64_t column) HWY_ATTR {
      U8 a;
      U8 b;
      U8 c;
      hn::LoadInterleaved3(kU8, reinterpret_cast<const uint8_t*>(source(args, row, column)), a, b,
                           c);
      hn::StoreInterleaved4(a, b, c, c, kU8, reinterpret_cast<uint8_t*>(target(args, row, column)));
    });
  }
  return true;
}

/// Pixels of `kWays` channels into one row for each channel; or just the first, in a strided slice.
template <class D, int kWays>
bool copy_deinterleaved(const CopyArgs args) {
  using T = hn::TFromD<D>;
  constexpr D kTag;
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kCount = hn::MaxLanes(kTag);
  const bool all_channels = args.rows.count == kWays && args.rows.input == kSize;
  // A strided slice has nothing after its last element, so that pixel cannot be loaded whole.
  const int64_t whole_pixels = args.columns.count - (all_channels ? 0 : 1);
  if (args.columns.input != kWays * kSize || args.columns.output != kSize ||
      whole_pixels < kCount) {
    return false;
  }
  for (int64_t row = 0; row < args.rows.count; ++row) {
    for_each_block(whole_pixels, kCount, [&](int64_t column) HWY_ATTR {
      const auto* from = reinterpret_cast<const T*>(source(args, row, column));
      hn::Vec<decltype(kTag)> v[4];
      if constexpr (kWays == 2) hn::LoadInterleaved2(kTag, from, v[0], v[1]);
      if constexpr (kWays == 3) hn::LoadInterleaved3(kTag, from, v[0], v[1], v[2]);
      if constexpr (kWays == 4) hn::LoadInterleaved4(kTag, from, v[0], v[1], v[2], v[3]);
      FERRULE_UNROLL
      for (int i = 0; i < kWays; ++i) {
        if (i == 0 || all_channels) store(v[i], kTag, target(args, row + i, column));
      }
    });
    if (all_channels) break;
    std::memcpy(target(args, row, whole_pixels), source(args, row, whole_pixels), kSize);
  }
  return true;
}

/// One row for each channel into pixels of `kWays` channels.
template <class D, int kWays>
bool copy_interleaved(const CopyArgs args) {
  using T = hn::TFromD<D>;
  constexpr D kTag;
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kCount = hn::MaxLanes(kTag);
  const int64_t channels = args.columns.count;
  if (args.rows.input != kSize || args.rows.output != kWays * kSize || args.rows.count < kCount ||
      args.columns.output != kSize ||
      !(channels == kWays || (args.spare_channels && kWays * kSize == kWord))) {
    return false;
  }
  for_each_block(args.rows.count, kCount, [&](int64_t row) HWY_ATTR {
    const auto at = [&](int64_t i)
                        HWY_ATTR { return load(kTag, source(args, row, least(i, channels - 1))); };
    auto* to = reinterpret_cast<T*>(target(args, row, 0));
    if constexpr (kWays == 2) hn::StoreInterleaved2(at(0), at(1), kTag, to);
    if constexpr (kWays == 3) hn::StoreInterleaved3(at(0), at(1), at(2), kTag, to);
    if constexpr (kWays == 4) hn::StoreInterleaved4(at(0), at(1), at(2), at(3), kTag, to);
  });
  return true;
}

/// In squares of one 128-bit vector a side: interleaving the first half of the vectors with the
/// second, log2(side) times, transposes them.
template <class T>
bool copy_transposed(const CopyArgs args) {
  constexpr hn::Full128<T> kTag;
  constexpr int64_t kSize = sizeof(T);
  constexpr int kSide = 16 / kSize;
  if (args.rows.input != kSize || args.columns.output != kSize || args.rows.count < kSide ||
      args.columns.count < kSide) {
    return false;
  }
  for_each_block(args.rows.count, kSide, [&](int64_t row) HWY_ATTR {
    for_each_block(args.columns.count, kSide, [&](int64_t column) HWY_ATTR {
      hn::Vec<decltype(kTag)> v[kSide];
      FERRULE_UNROLL
      for (int i = 0; i < kSide; ++i) v[i] = load(kTag, source(args, row, column + i));
      FERRULE_UNROLL
      for (int round = 1; round < kSide; round *= 2) {
        hn::Vec<decltype(kTag)> next[kSide];
        FERRULE_UNROLL
        for (int64_t i = 0; i < kSide / 2; ++i) {
          next[2 * i] = hn::InterleaveLower(kTag, v[i], v[i + kSide / 2]);
          next[2 * i + 1] = hn::InterleaveUpper(kTag, v[i], v[i + kSide / 2]);
        }
        FERRULE_UNROLL
        for (int i = 0; i < kSide; ++i) v[i] = next[i];
      }
      FERRULE_UNROLL
      for (int i = 0; i < kSide; ++i) store(v[i], kTag, target(args, row + i, column));
    });
  });
  return true;
}

template <class D>
bool copy_few_channels(const CopyArgs& args) {
  // An item may be a few bytes that start anywhere, but Highway wants whole lanes here.
  const uintptr_t addresses = reinterpret_cast<uintptr_t>(args.input) | args.rows.input |
                              reinterpret_cast<uintptr_t>(args.output);
  if (addresses % sizeof(hn::TFromD<D>) != 0) return false;
  return copy_interleaved<D, 2>(args) || copy_interleaved<D, 3>(args) ||
         copy_interleaved<D, 4>(args) || copy_deinterleaved<D, 2>(args) ||
         copy_deinterleaved<D, 3>(args) || copy_deinterleaved<D, 4>(args);
}

template <class T>
bool copy_shuffled(const CopyArgs& args) {
  return args.size == sizeof(T) &&
         (copy_few_channels<hn::ScalableTag<T>>(args) || copy_few_channels<hn::Full128<T>>(args) ||
          copy_transposed<T>(args));
}

/// Item by item. `kSize` is the item's size, or 0 for any.
template <int kSize>
bool copy_items(const CopyArgs args) {
  if (kSize != 0 && args.size != kSize) return false;
  for (int64_t row = 0; row < args.rows.count; ++row) {
    for (int64_t column = 0; column < args.columns.count; ++column) {
      std::memcpy(target(args, row, column), source(args, row, column),
                  kSize != 0 ? kSize : args.size);
    }
  }
  return true;
}

inline void copy(const CopyArgs& args) {
  if (copy_runs(args) || copy_triples(args) || copy_shuffled<uint8_t>(args) ||
      copy_shuffled<uint16_t>(args) || copy_shuffled<uint32_t>(args) || copy_items<1>(args) ||
      copy_items<2>(args) || copy_items<3>(args) || copy_items<4>(args) || copy_items<8>(args)) {
    return;
  }
  copy_items<0>(args);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
