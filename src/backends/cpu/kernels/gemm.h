#pragma once

#include "backends/cpu/kernels/finish.h"
#include "base/memory.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

inline constexpr int kPanel = kHas32Registers ? 8 : 4;
/// Large layers read each weight once, from far away, and the hardware stops fetching at each page.
inline constexpr int64_t kWeightsAhead = 2048;

/// The arithmetic of a float GEMM.
struct FloatMath {
  using Sum = F32;
  using Input = F32;
  static constexpr int kChannels = 1;           ///< In a plane.
  static constexpr int64_t kTile = 3 * kLanes;  ///< What the registers hold.

  static HWY_INLINE Sum start(const Finish& /*finish*/, int /*channel*/) { return hn::Zero(kF32); }
  static HWY_INLINE Input input(const std::byte* from) { return load(kF32, from); }
  static HWY_INLINE Sum add(Sum sum, Input x, I32 weight) {
    return hn::MulAdd(x, hn::BitCast(kF32, weight), sum);
  }
  static HWY_INLINE I32 output(const Sum* sums, const Finish& finish, int channel) {
    return hn::BitCast(kI32, finish_floats(sums[0], splat(finish.bias[channel]), finish));
  }
};

/// The arithmetic of an 8-bit GEMM.
struct ByteMath {
  using Sum = I32;
  using Input = Bytes;
  static constexpr int kChannels = 4;
  static constexpr int64_t kTile =
      (kWeightLimit == WeightLimit::kNone && kHas32Registers ? 3 : 2) * kLanes;

  static HWY_INLINE Sum start(const Finish& finish, int channel) {
    return hn::Set(kI32, finish.initial[channel]);
  }
  static HWY_INLINE Input input(const std::byte* from) { return load(kBytes, from); }
  static HWY_INLINE Sum add(Sum sum, Input x, I32 weights) { return dot(sum, x, weights); }
  static HWY_INLINE I32 output(const Sum* sums, const Finish& finish, int channel) {
    const auto at = [&](int i) HWY_ATTR {
      return requantize(sums[i], splat(finish.scale[channel + i]), splat(finish.bias[channel + i]));
    };
    return hn::BitCast(kI32, transpose_bytes(finish_bytes(at(0), at(1), at(2), at(3), finish)));
  }
};

/// The same sums, left as they are.
struct SumMath : ByteMath {
  static constexpr int kChannels = 1;

  static HWY_INLINE I32 output(const Sum* sums, const Finish& /*finish*/, int /*channel*/) {
    return sums[0];
  }
};

/// Walks along the pixels of a GEMM, a vector at a time.
struct PixelCursor {
  const std::byte* input;
  int64_t row_left;
  int64_t done = 0;

  HWY_INLINE const std::byte* take(const GemmArgs& args) {
    const std::byte* taken = input;
    input += kVectorBytes;
    done += kLanes;
    row_left -= kLanes;
    if (row_left == 0) {
      input += args.row_gap;
      row_left = args.row_pixels;
    }
    return taken;
  }
};

/// The first `kOutputs` channels of the panel, over the next `kVectors` vectors of pixels.
template <class Math, int kOutputs, int kVectors>
HWY_INLINE void gemm_tile(const GemmArgs& args, PixelCursor& cursor) {
  const int64_t first = cursor.done;
  const std::byte* inputs[kVectors];
  typename Math::Sum sums[kVectors][kOutputs];
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    inputs[v] = cursor.take(args);
    FERRULE_UNROLL
    for (int o = 0; o < kOutputs; ++o) sums[v][o] = Math::start(args.finish, o);
  }

  for (int64_t plane = 0; args.upcoming.data != nullptr && plane < args.planes; ++plane) {
    const std::byte* words = args.upcoming.data + plane * args.upcoming.stride + first * kWord;
    FERRULE_UNROLL
    for (int64_t at = 0; at < kVectors * kVectorBytes; at += kCacheLine)
      __builtin_prefetch(words + at);
  }

  const std::byte* weights = args.weights;
  const int64_t* offset = args.offsets;
  const int64_t* const end = offset + args.depth;
  do {
    typename Math::Input x[kVectors];
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) x[v] = Math::input(inputs[v] + *offset);
    FERRULE_UNROLL
    for (int o = 0; o < kOutputs; ++o) {
      const I32 weight = hn::Set(kI32, read_word(weights + o * kWord));
      FERRULE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v][o] = Math::add(sums[v][o], x[v], weight);
    }
    __builtin_prefetch(weights + kWeightsAhead);
    weights += kPanel * kWord;
  } while (++offset != end);

  if (!hwy::IsSame<Math, FloatMath>() && args.corrections != nullptr) {
    FERRULE_UNROLL
    for (int o = 0; o < kOutputs; ++o) {
      for (int32_t i = args.correction_bounds[o]; i < args.correction_bounds[o + 1]; ++i) {
        const int64_t at = args.offsets[args.corrections[i].depth_index];
        const I32 weight = hn::Set(kI32, args.corrections[i].weights);
        FERRULE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[v][o] = Math::add(sums[v][o], Math::input(inputs[v] + at), weight);
        }
      }
    }
  }

  // Read only now: constants held across the loop above would crowd sums out of the registers.
  const Finish finish = args.finish;
  const Rows output = args.output;
  const int64_t planes = args.planes;
  const int64_t last_lanes = args.pixels - cursor.done + kLanes;
  FERRULE_UNROLL
  for (int plane = 0; plane < kOutputs / Math::kChannels; ++plane) {
    if (plane > 0 && plane >= planes) break;
    const int channel = plane * Math::kChannels;
    I32 words[kVectors];
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) words[v] = Math::output(&sums[v][channel], finish, channel);
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      store(words[v], kI32, output.data + plane * output.stride + (first + v * kLanes) * kWord,
            v + 1 < kVectors ? kLanes : last_lanes);
    }
  }
}

template <class Math, int kOutputs>
HWY_NOINLINE void gemm_outputs(const GemmArgs& args) {
  PixelCursor cursor{args.input, args.row_left};
  int64_t vectors = (args.pixels + kLanes - 1) / kLanes;
  if constexpr (Math::kTile == 3 * kLanes) {
    // Two tiles of two vectors are faster than one of three and one of one.
    for (; vectors >= 3 && vectors != 4; vectors -= 3) gemm_tile<Math, kOutputs, 3>(args, cursor);
  }
  for (; vectors >= 2; vectors -= 2) gemm_tile<Math, kOutputs, 2>(args, cursor);
  if (vectors == 1) gemm_tile<Math, kOutputs, 1>(args, cursor);
}

template <class Math>
void gemm(const GemmArgs& args) {
  if (args.planes * Math::kChannels <= 4) return gemm_outputs<Math, 4>(args);
  gemm_outputs<Math, kPanel>(args);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
