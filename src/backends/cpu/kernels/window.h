#pragma once

#include "backends/cpu/kernels/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// Float depthwise convolution, for one plane.
struct WeightedSum {
  static constexpr auto kTag = kF32;
  const float* weights;
  F32 bias;
  F32 low;
  F32 high;

  WeightedSum(const WindowArgs& args, int64_t plane)
      : weights(args.weights + plane * args.taps),
        bias(splat(args.finish.bias[plane])),
        low(splat(args.finish.low)),
        high(splat(args.finish.high)) {}
  HWY_INLINE F32 first(F32 x) const { return x * splat(weights[0]); }
  HWY_INLINE F32 next(F32 sum, F32 x, int64_t tap) const {
    return hn::MulAdd(x, splat(weights[tap]), sum);
  }
  HWY_INLINE F32 finish(F32 sum) const { return clamp(sum + bias, low, high); }
};

template <class T>
struct Maximum {
  static constexpr hn::ScalableTag<T> kTag{};
  using V = hn::Vec<hn::ScalableTag<T>>;

  Maximum(const WindowArgs& /*args*/, int64_t /*plane*/) {}
  HWY_INLINE V first(V x) const { return x; }
  HWY_INLINE V next(V largest, V x, int64_t /*tap*/) const { return hn::Max(x, largest); }
  HWY_INLINE V finish(V largest) const { return largest; }
};

/// `kRows` rows at once, so that their chains of latency overlap.
template <int kRows, class Combine>
HWY_INLINE void slide_rows(const WindowArgs& args, const Combine& combine, const std::byte* input,
                           std::byte* output) {
  for (int64_t x = 0; x < args.width; x += kLanes) {
    const auto at = [&](int row, int64_t tap) HWY_ATTR {
      return load(Combine::kTag, input + row * args.input_row + x * kWord + args.offsets[tap]);
    };
    decltype(at(0, 0)) totals[kRows];
    FERRULE_UNROLL
    for (int row = 0; row < kRows; ++row) totals[row] = combine.first(at(row, 0));
    for (int64_t tap = 1; tap < args.taps; ++tap) {
      FERRULE_UNROLL
      for (int row = 0; row < kRows; ++row) totals[row] = combine.next(totals[row], at(row, tap), tap);
    }
    FERRULE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      store(hn::BitCast(kI32, combine.finish(totals[row])), kI32,
            output + (row * args.width + x) * kWord, args.width - x);
    }
  }
}

template <class Combine>
void slide(const WindowArgs& shared) {
  const WindowArgs args = shared;
  for (int64_t plane = 0; plane < args.planes; ++plane) {
    const Combine combine(args, plane);
    const std::byte* input = args.input.data + plane * args.input.stride;
    std::byte* output = args.output.data + plane * args.output.stride;
    int64_t y = 0;
    for (; y + 4 <= args.height; y += 4) {
      slide_rows<4>(args, combine, input + y * args.input_row, output + y * args.width * kWord);
    }
    for (; y < args.height; ++y) {
      slide_rows<1>(args, combine, input + y * args.input_row, output + y * args.width * kWord);
    }
  }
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
      const std::byte* input = args.input.data + plane * args.input.stride + y * args.input_row;
      std::byte* output = args.output.data + plane * args.output.stride + y * args.width * kWord;
      for (int64_t x = 0; x < args.width; x += kLanes) {
        I32 sums[4] = {initial, initial, initial, initial};
        for (const TapGroup* group = begin; group != end; ++group) {
          const I32 weights = hn::BitCast(
              kI32, hn::LoadDup128(hn::ScalableTag<int8_t>(), &group->weights[0][0]));
          FERRULE_UNROLL
          for (int j = 0; j < 4; ++j) {
            const Bytes pixels = load(kBytes, input + group->offset + (x + j) * kWord);
            sums[j] = dot(sums[j], transpose_bytes(pixels), weights);
          }
        }
        const auto at = [&](int j) HWY_ATTR { return requantize(sums[j], scale, bias); };
        const Bytes result = clamp(narrow(at(0), at(1), at(2), at(3), args.finish.zero), args.finish);
        store(hn::BitCast(kI32, result), kI32, output + x * kWord, args.width - x);
      }
    }
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
