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

HWY_INLINE F32 mix(F32 a, F32 b, F32 share) { return hn::MulAdd(b - a, share, a); }

/// Blends the columns of each new row. `widen(words, floats)` gives the channels of some pixels.
template <int kChannels, class Widen>
HWY_INLINE void stretch_rows(const ResizeArgs& args, Widen widen) {
  for (int row = 0; row < 2; ++row) {
    for (int64_t x = 0; x < args.width && args.rows[row] != nullptr; x += kLanes) {
      F32 left[kChannels];
      F32 right[kChannels];
      widen(words_at(args.rows[row], args.input_width, args.columns[0] + x), left);
      widen(words_at(args.rows[row], args.input_width, args.columns[1] + x), right);
      const F32 share = hn::LoadU(kF32, args.column_shares + x);
      FERRULE_UNROLL
      for (int c = 0; c < kChannels; ++c) {
        store(mix(left[c], right[c], share), kF32,
              args.stretched[row] + (x * kChannels + c * kLanes) * kWord);
      }
    }
  }
}

HWY_INLINE F32 blend_rows(const ResizeArgs& args, int64_t index) {
  return mix(load(kF32, args.stretched[0] + index * kWord),
             load(kF32, args.stretched[1] + index * kWord), splat(args.row_share));
}

inline void resize_linear_f32(const ResizeArgs& shared) {
  const ResizeArgs args = shared;
  stretch_rows<1>(args,
                  [](I32 words, F32* floats) HWY_ATTR { *floats = hn::BitCast(kF32, words); });
  for_each_vector(args.width, [&](int64_t x, int64_t lanes) HWY_ATTR {
    store(blend_rows(args, x), kF32, args.output + x * kWord, lanes);
  });
}

inline void resize_linear_i8(const ResizeArgs& shared) {
  const ResizeArgs args = shared;
  stretch_rows<4>(args, [](I32 words, F32* floats) HWY_ATTR {
    floats[0] = to_float(byte_of_word<0>(words));
    floats[1] = to_float(byte_of_word<1>(words));
    floats[2] = to_float(byte_of_word<2>(words));
    floats[3] = to_float(byte_of_word<3>(words));
  });
  for (int64_t x = 0; x < args.width; x += kLanes) {
    const auto at = [&](int channel) HWY_ATTR {
      const F32 blend = blend_rows(args, 4 * x + channel * kLanes);
      return round_to_int(
          hn::Min(hn::MulAdd(blend, splat(args.scale), splat(args.bias)), splat(256)));
    };
    const Bytes result = transpose_bytes(narrow(at(0), at(1), at(2), at(3), args.zero));
    store(hn::BitCast(kI32, result), kI32, args.output + x * kWord, args.width - x);
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
