#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Copies every `kStep`th word of a row (every `step`th, if that is 0), and writes a vector's worth
/// of padding after them, or as much of it as `gap` asks for.
template <int kStep>
HWY_INLINE void pack_row(const std::byte* from, int64_t step, std::byte* to, int64_t count,
                         int64_t gap, I32 padding) {
  if constexpr (kStep == 0) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWord, from + i * step * kWord, kWord);
  } else {
    const auto sample = [&](int64_t i, int64_t readable) HWY_ATTR {
      const std::byte* words = from + i * kStep * kWord;
      const I32 low = load(kI32, words, readable);
      if constexpr (kStep == 1) return low;
      const I32 high =
          readable > kLanes ? load(kI32, words + kVectorBytes, readable - kLanes) : low;
      return hn::ConcatEven(kI32, high, low);
    };
    const int64_t last = (count - 1) & -kLanes;
    const int64_t lanes = count - last;
    for (int64_t i = 0; i < last; i += kLanes)
      store(sample(i, kStep * kLanes), kI32, to + i * kWord);
    store(hn::IfThenElse(hn::FirstN(kI32, lanes), sample(last, kStep * (lanes - 1) + 1), padding),
          kI32, to + last * kWord);
    if (lanes + gap <= kLanes) return;
  }
  store(padding, kI32, to + count * kWord);
}

/// The first position of `sampler` that is at `index` or beyond.
HWY_INLINE int64_t position_of(const Sampler& sampler, int64_t index) {
  return (most(index - sampler.first, 0) + sampler.step - 1) / sampler.step;
}

/// Stores run past their end, so each plane is written strictly from front to back.
template <int kStep>
void pack_with_step(const PackArgs args) {
  const I32 padding = hn::Set(kI32, static_cast<int32_t>(args.padding));
  const auto target = [&](int64_t plane, int64_t word) {
    return args.target.data + plane * args.target.stride + (word - args.begin) * kWord;
  };
  const auto fill = [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t plane = 0; plane < args.planes && begin < end; ++plane) {
      for (int64_t i = begin; i < end; i += kLanes) store(padding, kI32, target(plane, i));
    }
  };

  // The part of the grid that lies inside the image.
  const int64_t left = position_of(args.x, 0);
  const int64_t right = least(position_of(args.x, args.x.extent), args.width);
  const int64_t gap = args.width - (right - left);
  const int64_t begin = most(args.begin, position_of(args.y, 0) * args.width + left);
  const int64_t end = least(args.end, position_of(args.y, args.y.extent) * args.width);
  if (left >= right || begin >= end) return fill(args.begin, args.end);
  fill(args.begin, gap > kLanes ? args.end : least(begin + gap, args.end));

  const auto copy = [&](int64_t row, int64_t rows, int64_t from, int64_t to) HWY_ATTR {
    const int64_t first = most(from, left);
    const int64_t count = least(to, right) - first;
    if (count <= 0) return;
    const std::byte* corner = args.source.data + (args.x.first + first * args.x.step) * kWord +
                              (args.y.first + row * args.y.step) * args.source_row;
    for (int64_t plane = 0; plane < args.planes; ++plane) {
      const std::byte* source = corner + plane * args.source.stride;
      std::byte* line = target(plane, row * args.width + first);
      for (int64_t i = 0; i < rows; ++i, line += args.width * kWord) {
        pack_row<kStep>(source + i * args.y.step * args.source_row, args.x.step, line, count, gap,
                        padding);
      }
    }
  };
  int64_t row = begin / args.width;
  const int64_t last_row = end / args.width;
  if (const int64_t from = begin - row * args.width; from > left) {
    copy(row, 1, from, end - row * args.width);
    ++row;
  }
  if (row < last_row) copy(row, last_row - row, 0, args.width);
  if (row <= last_row) copy(last_row, 1, 0, end - last_row * args.width);
  fill(end, args.end);
}

inline void pack(const PackArgs& args) {
  if (args.x.step == 1) return pack_with_step<1>(args);
  if (args.x.step == 2) return pack_with_step<2>(args);
  pack_with_step<0>(args);
}

template <int kCopies>
void pack_runs(const CopyArgs& shared) {
  const CopyArgs args = shared;
  U8 orders[kCopies];
  for (int copy = 1; copy < kCopies; ++copy) {
    alignas(16) uint8_t order[16];
    for (int i = 0; i < 16; ++i)
      order[i] = static_cast<uint8_t>((i & -4) + kPairedChannels[copy][i % 4]);
    orders[copy] = hn::LoadDup128(kU8, order);
  }
  for (int64_t row = 0; row < args.rows.count; ++row) {
    const std::byte* from = args.input + row * args.rows.input;
    std::byte* to = args.output + row * kCopies * args.rows.output;
    for_each_vector(args.columns.count, [&](int64_t i, int64_t lanes) HWY_ATTR {
      const U8 bytes = hn::BitCast(kU8, load(kI32, from + i * kWord, lanes));
      FERRULE_UNROLL
      for (int copy = 0; copy < kCopies; ++copy) {
        store(copy == 0 ? bytes : hn::TableLookupBytes(bytes, orders[copy]), kU8,
              to + copy * args.rows.output + i * kWord);
      }
    });
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
