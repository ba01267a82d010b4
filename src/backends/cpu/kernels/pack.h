#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// These write whole vectors, past their end, so they must be called in the order of their targets.

HWY_INLINE void fill_words(I32 value, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) store(value, kI32, to + i * kWord);
}

/// Takes every `kStep`th word; every `step`th, if that is 0.
template <int kStep>
HWY_INLINE void sample_words(const std::byte* from, int64_t step, std::byte* to, int64_t count) {
  if constexpr (kStep == 1) {
    for_each_vector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
      store(load(kI32, from + i * kWord, lanes), kI32, to + i * kWord);
    });
  } else if constexpr (kStep == 2) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const int64_t readable = 2 * (count - i) - 1;
      const std::byte* pair = from + 2 * i * kWord;
      const I32 low = load(kI32, pair, readable);
      const I32 high = readable > kLanes ? load(kI32, pair + kVectorBytes, readable - kLanes) : low;
      store(hn::ConcatEven(kI32, high, low), kI32, to + i * kWord);
    }
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWord, from + i * step * kWord, kWord);
  }
}

/// The first position of `sampler` that is at `index` or beyond.
HWY_INLINE int64_t position_of(const Sampler& sampler, int64_t index) {
  return (most(index - sampler.first, 0) + sampler.step - 1) / sampler.step;
}

template <int kStep>
void pack_with_step(const PackArgs args) {
  const I32 padding = hn::Set(kI32, static_cast<int32_t>(args.padding));
  const int64_t inside_begin = position_of(args.x, 0);
  const int64_t inside_end = position_of(args.x, args.x.extent);
  const int64_t first_y = args.y.first + args.begin / args.width * args.y.step;
  const int64_t first_x = args.begin % args.width;

  for (int64_t plane = 0; plane < args.planes; ++plane) {
    const std::byte* source = args.source.data + plane * args.source.stride;
    std::byte* to = args.target.data + plane * args.target.stride;
    int64_t left = args.end - args.begin;
    for (int64_t y = first_y, begin = first_x; left > 0; y += args.y.step, begin = 0) {
      const int64_t end = least(begin + left, args.width);
      const int64_t copy_begin = most(inside_begin, begin);
      const int64_t copy_end = least(inside_end, end);
      if (y < 0 || y >= args.y.extent || copy_begin >= copy_end) {
        fill_words(padding, to, end - begin);
      } else {
        const int64_t x = args.x.first + copy_begin * args.x.step;
        fill_words(padding, to, copy_begin - begin);
        sample_words<kStep>(source + y * args.source_row + x * kWord, args.x.step,
                            to + (copy_begin - begin) * kWord, copy_end - copy_begin);
        fill_words(padding, to + (copy_end - begin) * kWord, end - copy_end);
      }
      to += (end - begin) * kWord;
      left -= end - begin;
    }
  }
}

inline void pack(const PackArgs& args) {
  if (args.x.step == 1) return pack_with_step<1>(args);
  if (args.x.step == 2) return pack_with_step<2>(args);
  pack_with_step<0>(args);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
