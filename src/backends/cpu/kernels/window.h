#pragma once

#include "backends/cpu/kernels/finish.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Float depthwise convolution, for one plane.
struct WeightedSum {
  static constexpr auto kTag = kF32;
  const float* weights;
  F32 bias;

  WeightedSum(const WindowArgs& args, int64_t plane)
      : weights(args.weights + plane * args.tap_rows * args.tap_columns),
        bias(splat(args.finish.bias[plane])) {}
  HWY_INLINE F32 start() const { return hn::Zero(kF32); }
  HWY_INLINE F32 add(F32 sum, F32 x, int64_t tap) const {
    return hn::MulAdd(x, splat(weights[tap]), sum);
  }
  HWY_INLINE F32 end(F32 sum, const Finish& finish) const {
    return finish_floats(sum, bias, finish);
  }
};

template <class T>
struct Maximum {
  static constexpr hn::ScalableTag<T> kTag{};
  using V = hn::Vec<hn::ScalableTag<T>>;

  Maximum(const WindowArgs& /*args*/, int64_t /*plane*/) {}
  HWY_INLINE V start() const {
    if constexpr (hwy::IsFloat<T>()) return hn::Neg(hn::Inf(kTag));
    return hn::Set(kTag, hwy::LowestValue<T>());
  }
  HWY_INLINE V add(V largest, V x, int64_t /*tap*/) const { return hn::Max(x, largest); }
  HWY_INLINE V end(V largest, const Finish& /*finish*/) const { return largest; }
};

/// `kRows` rows of output at once. Where the window's height and stride are known, as `kTapRows`
/// and `kStride`, each input row is loaded once for all the outputs that need it.
template <int kRows, int kTapRows, int kStride, class Combine>
HWY_INLINE void slide_rows(const WindowArgs& args, const Combine& combine, const std::byte* input,
                           std::byte* output) {
  for (int64_t x = 0; x < args.width; x += kLanes) {
    decltype(combine.start()) totals[kRows];
    FERRULE_UNROLL
    for (auto& total : totals) total = combine.start();

    int64_t column = 0;
    do {
      const std::byte* top = input + args.columns[column] + x * kWord;
      if constexpr (kTapRows == 0) {
        for (int64_t tap = 0; tap < args.tap_rows; ++tap, top += args.dilation * args.input_row) {
          FERRULE_UNROLL
          for (int row = 0; row < kRows; ++row) {
            const auto pixels = load(Combine::kTag, top + row * args.stride * args.input_row);
            totals[row] = combine.add(totals[row], pixels, tap * args.tap_columns + column);
          }
        }
      } else {
        FERRULE_UNROLL
        for (int y = 0; y < (kRows - 1) * kStride + kTapRows; ++y, top += args.input_row) {
          const auto pixels = load(Combine::kTag, top);
          FERRULE_UNROLL
          for (int tap = y % kStride; tap < kTapRows; tap += kStride) {
            const int row = (y - tap) / kStride;
            if (row < 0 || row >= kRows) continue;
            totals[row] = combine.add(totals[row], pixels, tap * args.tap_columns + column);
          }
        }
      }
    } while (++column < args.tap_columns);

    std::byte* line = output + x * kWord;
    FERRULE_UNROLL
    for (int row = 0; row < kRows; ++row, line += args.width * kWord) {
      store(hn::BitCast(kI32, combine.end(totals[row], args.finish)), kI32, line, args.width - x);
    }
  }
}

template <class Combine, int kTapRows, int kStride>
HWY_NOINLINE void slide_planes(const WindowArgs args) {
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    const Combine combine(args, plane);
    const auto input = [&](int64_t y) {
      return args.input.data + plane * args.input.stride + y * args.stride * args.input_row;
    };
    const auto output = [&](int64_t y) {
      return args.output.data + plane * args.output.stride + y * args.width * kWord;
    };
    // The last few rows are done as a whole block that overlaps the one before, or else singly.
    int64_t y = 0;
    for (; args.height >= kWindowRows && args.height - y > 2; y += kWindowRows) {
      y = least(y, args.height - kWindowRows);
      slide_rows<kWindowRows, kTapRows, kStride>(args, combine, input(y), output(y));
    }
    for (; y < args.height; ++y)
      slide_rows<1, kTapRows, kStride>(args, combine, input(y), output(y));
  }
}

template <class Combine>
void slide(const WindowArgs& args) {
  const auto is = [&](int64_t tap_rows, int64_t stride) {
    return args.tap_rows == tap_rows && args.stride == stride && args.dilation == 1;
  };
  if (is(3, 1)) return slide_planes<Combine, 3, 1>(args);
  if (is(3, 2)) return slide_planes<Combine, 3, 2>(args);
  if (is(5, 1)) return slide_planes<Combine, 5, 1>(args);
  if (is(5, 2)) return slide_planes<Combine, 5, 2>(args);
  if (is(7, 1)) return slide_planes<Combine, 7, 1>(args);
  slide_planes<Combine, 0, 0>(args);
}

/// Transposing a block of four pixels puts each channel's four taps in a word, ready for `dot`. A
/// vector loaded j pixels further on gives pixel j of each block, with the channels in its lanes,
/// and narrowing the four such vectors restores the order of the plane.
inline void depthwise_i8(const WindowArgs& shared) {
  const WindowArgs args = shared;
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    const I32 initial = hn::LoadDup128(kI32, args.finish.initial + 4 * plane);
    const F32 scale = hn::LoadDup128(kF32, args.finish.scale + 4 * plane);
    const F32 bias = hn::LoadDup128(kF32, args.finish.bias + 4 * plane);
    const TapGroup* begin = args.groups + args.group_bounds[plane];
    const TapGroup* end = args.groups + args.group_bounds[plane + 1];

    for (int64_t y = 0; y < args.height; ++y) {
      const std::byte* input =
          args.input.data + plane * args.input.stride + y * args.stride * args.input_row;
      std::byte* output = args.output.data + plane * args.output.stride + y * args.width * kWord;
      for (int64_t x = 0; x < args.width; x += kLanes) {
        I32 sums[4] = {initial, initial, initial, initial};
        for (const TapGroup* group = begin; group != end; ++group) {
          const I32 weights =
              hn::BitCast(kI32, hn::LoadDup128(hn::ScalableTag<int8_t>(), group->weights));
          FERRULE_UNROLL
          for (int j = 0; j < 4; ++j) {
            const Bytes pixels = load(kBytes, input + group->offset + (x + j) * kWord);
            sums[j] = dot(sums[j], transpose_bytes(pixels), weights);
          }
        }
        const auto at = [&](int j) HWY_ATTR { return requantize(sums[j], scale, bias); };
        const Bytes result = finish_bytes(at(0), at(1), at(2), at(3), args.finish);
        store(hn::BitCast(kI32, result), kI32, output + x * kWord, args.width - x);
      }
    }
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
