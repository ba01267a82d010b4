#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// A vector of the words of `row` at `columns`. When upsampling they all lie within one load.
HWY_INLINE I32 words_at(const std::byte* row, int64_t width, const int32_t* columns) {
  const int32_t first = columns[0];
  if (columns[kLanes - 1] - first < kLanes) {
    const I32 order = hn::LoadU(kI32, columns) - hn::Set(kI32, first);
    return hn::TableLookupLanes(load(kI32, row + first * kWord, width - first),
                                hn::IndicesFromVec(kI32, order));
  }
  int32_t words[kLanes];
  for (int i = 0; i < kLanes; ++i) words[i] = read_word(row + columns[i] * kWord);
  return hn::LoadU(kI32, words);
}

inline void resize_nearest(const ResizeArgs& shared) {
  const ResizeArgs args = shared;
  for_each_vector(args.width, [&](int64_t x, int64_t lanes) HWY_ATTR {
    store(words_at(args.rows[0], args.input_width, args.columns[0] + x), kI32,
          args.output + x * kWord, lanes);
  });
}

inline void resize_linear(const ResizeArgs& shared) {
  const ResizeArgs args = shared;
  const auto blend = [](F32 a, F32 b, F32 share) HWY_ATTR { return hn::MulAdd(b - a, share, a); };
  for_each_vector(args.width, [&](int64_t x, int64_t lanes) HWY_ATTR {
    const auto corner = [&](int row, int column) HWY_ATTR {
      return hn::BitCast(kF32,
                         words_at(args.rows[row], args.input_width, args.columns[column] + x));
    };
    const F32 share = hn::LoadU(kF32, args.column_shares + x);
    const F32 top = blend(corner(0, 0), corner(0, 1), share);
    const F32 bottom = blend(corner(1, 0), corner(1, 1), share);
    store(blend(top, bottom, splat(args.row_share)), kF32, args.output + x * kWord, lanes);
  });
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
