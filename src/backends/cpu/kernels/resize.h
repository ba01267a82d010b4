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

/// Stores `finish(blend)` for each vector, where `blend(widen)` blends `widen(words)` of the
/// corners.
template <class Words>
HWY_INLINE void resize_linear(const ResizeArgs args, Words finish) {
  const auto mix = [](F32 a, F32 b, F32 share) HWY_ATTR { return hn::MulAdd(b - a, share, a); };
  for_each_vector(args.width, [&](int64_t x, int64_t lanes) HWY_ATTR {
    const auto corner = [&](int row, int column) HWY_ATTR {
      return words_at(args.rows[row], args.input_width, args.columns[column] + x);
    };
    const I32 corners[4] = {corner(0, 0), corner(0, 1), corner(1, 0), corner(1, 1)};
    const F32 share = hn::LoadU(kF32, args.column_shares + x);
    const auto blend = [&](auto widen) HWY_ATTR {
      return mix(mix(widen(corners[0]), widen(corners[1]), share),
                 mix(widen(corners[2]), widen(corners[3]), share), splat(args.row_share));
    };
    store(hn::BitCast(kI32, finish(blend)), kI32, args.output + x * kWord, lanes);
  });
}

inline void resize_linear_f32(const ResizeArgs& args) {
  resize_linear(args, [](auto blend) HWY_ATTR {
    return blend([](I32 words) HWY_ATTR { return hn::BitCast(kF32, words); });
  });
}

template <int kIndex>
struct Channel {
  HWY_INLINE F32 operator()(I32 words) const { return to_float(byte_of_word<kIndex>(words)); }
};

inline void resize_linear_i8(const ResizeArgs& args) {
  const F32 scale = splat(args.scale);
  const F32 bias = splat(args.bias);
  const int16_t zero = args.zero;
  const auto rounded = [&](F32 x) HWY_ATTR {
    return round_to_int(hn::Min(hn::MulAdd(x, scale, bias), splat(256)));
  };
  resize_linear(args, [&](auto blend) HWY_ATTR {
    return transpose_bytes(narrow(rounded(blend(Channel<0>())), rounded(blend(Channel<1>())),
                                  rounded(blend(Channel<2>())), rounded(blend(Channel<3>())),
                                  zero));
  });
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
