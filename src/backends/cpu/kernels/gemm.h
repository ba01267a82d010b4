#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

inline constexpr int kPanel = kHas32Registers ? 8 : 4;

HWY_INLINE I32 requantize(I32 sums, F32 scale, F32 bias) {
  return round_to_int(hn::MulAdd(hn::ConvertTo(kF32, sums), scale, bias));
}

HWY_INLINE Bytes clamp(Bytes x, const Finish& finish) {
  return hn::Min(hn::Max(x, hn::Set(kBytes, static_cast<Byte>(finish.low))),
                 hn::Set(kBytes, static_cast<Byte>(finish.high)));
}

/// The arithmetic of a float GEMM.
struct FloatMath {
  using Sum = F32;
  using Input = F32;
  static constexpr int kChannels = 1;  ///< In a plane.
  static constexpr int kVectors = 3;   ///< In a tile: what the registers hold.

  static HWY_INLINE Sum start(const Finish& /*finish*/, int /*channel*/) { return hn::Zero(kF32); }
  static HWY_INLINE Input input(const std::byte* from) { return load(kF32, from); }
  static HWY_INLINE Sum add(Sum sum, Input x, I32 weight) {
    return hn::MulAdd(x, hn::BitCast(kF32, weight), sum);
  }
  static HWY_INLINE I32 output(const Sum* sums, const Finish& finish, int channel) {
    const F32 biased = sums[0] + splat(finish.bias[channel]);
    return hn::BitCast(kI32, clamp(biased, splat(finish.low), splat(finish.high)));
  }
};

/// The arithmetic of an 8-bit GEMM.
struct ByteMath {
  using Sum = I32;
  using Input = Bytes;
  static constexpr int kChannels = 4;
  static constexpr int kVectors = kWeightLimit == WeightLimit::kNone && kHas32Registers ? 3 : 2;

  static HWY_INLINE Sum start(const Finish& finish, int channel) {
    return hn::Set(kI32, finish.initial[channel]);
  }
  static HWY_INLINE Input input(const std::byte* from) { return load(kBytes, from); }
  static HWY_INLINE Sum add(Sum sum, Input x, I32 weights) { return dot(sum, x, weights); }
  static HWY_INLINE I32 output(const Sum* sums, const Finish& finish, int channel) {
    const auto at = [&](int i) HWY_ATTR {
      return requantize(sums[i], splat(finish.scale[channel + i]), splat(finish.bias[channel + i]));
    };
    return hn::BitCast(kI32, clamp(transpose_bytes(narrow(at(0), at(1), at(2), at(3), finish.zero)), finish));
  }
};

/// One panel over `kVectors` vectors of pixels from `first` on. The last has `last_lanes` lanes.
template <class Math, int kVectors>
HWY_INLINE void gemm_tile(const GemmArgs& args, int64_t first, int64_t last_lanes) {
  typename Math::Sum sums[kVectors][kPanel];
  FERRULE_UNROLL
  for (int o = 0; o < kPanel; ++o) {
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v][o] = Math::start(args.finish, o);
  }

  const std::byte* input = args.input + first * kWord;
  const std::byte* weights = args.weights;
  const int64_t* offset = args.offsets;
  do {
    typename Math::Input x[kVectors];
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) x[v] = Math::input(input + *offset + v * kVectorBytes);
    FERRULE_UNROLL
    for (int o = 0; o < kPanel; ++o) {
      const I32 weight = hn::Set(kI32, read_word(weights + o * kWord));
      FERRULE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v][o] = Math::add(sums[v][o], x[v], weight);
    }
    weights += kPanel * kWord;
  } while (++offset != args.offsets + args.depth);

  if (Math::kChannels > 1 && args.corrections != nullptr) {
    FERRULE_UNROLL
    for (int o = 0; o < kPanel; ++o) {
      for (int32_t i = args.correction_bounds[o]; i < args.correction_bounds[o + 1]; ++i) {
        const std::byte* x = input + args.offsets[args.corrections[i].depth_index];
        const I32 weight = hn::Set(kI32, args.corrections[i].weights);
        FERRULE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[v][o] = Math::add(sums[v][o], Math::input(x + v * kVectorBytes), weight);
        }
      }
    }
  }

  std::byte* output = args.output.data + first * kWord;
  FERRULE_UNROLL
  for (int plane = 0; plane < kPanel / Math::kChannels; ++plane) {
    if (plane > 0 && plane >= args.planes) break;
    const int channel = plane * Math::kChannels;
    I32 words[kVectors];
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      words[v] = Math::output(&sums[v][channel], args.finish, channel);
    }
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      store(words[v], kI32, output + plane * args.output.stride + v * kVectorBytes,
            v + 1 < kVectors ? kLanes : last_lanes);
    }
  }
}

template <class Math>
void gemm(const GemmArgs& shared) {
  const GemmArgs args = shared;  // A copy, which the stores cannot alias.
  int64_t first = 0;
  const auto left = [&] { return args.pixels - first; };
  const auto vectors = [&] { return (left() + kLanes - 1) / kLanes; };
  if constexpr (Math::kVectors == 3) {
    // Two tiles of two vectors are faster than one of three and one of one.
    for (; vectors() >= 3 && vectors() != 4; first += 3 * kLanes) {
      gemm_tile<Math, 3>(args, first, left() - 2 * kLanes);
    }
  }
  for (; vectors() >= 2; first += 2 * kLanes) gemm_tile<Math, 2>(args, first, left() - kLanes);
  if (left() > 0) gemm_tile<Math, 1>(args, first, left());
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
