#pragma once

#include "backends/cpu/kernels/finish.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// The GEMM's contract, a pixel at a time, with four vectors of output channels as the panel.

inline constexpr int64_t kGemvPanel = 4 * kLanes;

/// Does `sums[v] = add(sums[v], input word, weights)` for the steps `first` to `end` of the depth.
template <class Sum, class Add>
HWY_INLINE void gemv_sums(const GemmArgs& args, const std::byte* input, int64_t first, int64_t end,
                          Sum* sums, Add add) {
  for (int64_t k = first; k < end; ++k) {
    const I32 x = hn::Set(kI32, read_word(input + args.offsets[k]));
    FERRULE_UNROLL
    for (int64_t v = 0; v < 4; ++v) {
      sums[v] = add(sums[v], x, load(kI32, args.weights + (4 * k + v) * kVectorBytes));
    }
  }
}

/// Writes the channels of a panel, one word each, to their planes.
HWY_INLINE void scatter(const void* words, const GemmArgs& args, int64_t pixel) {
  const Rows output = args.output;
  for (int64_t plane = 0, planes = args.planes; plane < planes; ++plane) {
    std::memcpy(output.data + plane * output.stride + pixel * kWord,
                static_cast<const std::byte*>(words) + plane * kWord, kWord);
  }
}

inline void gemv_f32(const GemmArgs& args) {
  for (int64_t pixel = 0; pixel < args.pixels; ++pixel) {
    F32 sums[4] = {hn::Zero(kF32), hn::Zero(kF32), hn::Zero(kF32), hn::Zero(kF32)};
    // One long chain of additions would lose digits that a squeeze-and-excite gate then amplifies.
    constexpr int64_t kChain = 32;
    for (int64_t first = 0; first < args.depth; first += kChain) {
      F32 parts[4] = {hn::Zero(kF32), hn::Zero(kF32), hn::Zero(kF32), hn::Zero(kF32)};
      gemv_sums(args, args.input + pixel * kWord, first, least(first + kChain, args.depth), parts,
                [](F32 sum, I32 x, I32 weights) HWY_ATTR {
                  return hn::MulAdd(hn::BitCast(kF32, x), hn::BitCast(kF32, weights), sum);
                });
      FERRULE_UNROLL
      for (int64_t v = 0; v < 4; ++v) sums[v] = sums[v] + parts[v];
    }
    finish_floats(
        sums, [&](int v) HWY_ATTR { return load(kF32, args.finish.bias + v * kLanes); },
        args.finish);
    float results[kGemvPanel];
    FERRULE_UNROLL
    for (int64_t v = 0; v < 4; ++v) store(sums[v], kF32, results + v * kLanes);
    scatter(results, args, pixel);
  }
}

/// The initial sums of a panel, with its corrections added in.
HWY_INLINE void start_gemv(const GemmArgs& args, const std::byte* input, int32_t* sums) {
  std::memcpy(sums, args.finish.initial, kGemvPanel * kWord);
  for (int o = 0; o < kGemvPanel && args.corrections != nullptr; ++o) {
    for (int32_t i = args.correction_bounds[o]; i < args.correction_bounds[o + 1]; ++i) {
      const Correction& correction = args.corrections[i];
      const auto* x = reinterpret_cast<const Byte*>(input + args.offsets[correction.depth_index]);
      const auto* weights = reinterpret_cast<const int8_t*>(&correction.weights);
      for (int c = 0; c < 4; ++c) sums[o] += x[c] * weights[c];
    }
  }
}

HWY_INLINE void byte_sums(const GemmArgs& args, const std::byte* input, I32* sums) {
  int32_t initial[kGemvPanel];
  start_gemv(args, input, initial);
  FERRULE_UNROLL
  for (int64_t v = 0; v < 4; ++v) sums[v] = load(kI32, initial + v * kLanes);
  gemv_sums(args, input, 0, args.depth, sums, [](I32 sum, I32 x, I32 weights) HWY_ATTR {
    return dot(sum, hn::BitCast(kBytes, x), weights);
  });
}

inline void gemv_i32(const GemmArgs& args) {
  for (int64_t pixel = 0; pixel < args.pixels; ++pixel) {
    I32 sums[4];
    byte_sums(args, args.input + pixel * kWord, sums);
    int32_t words[kGemvPanel];
    FERRULE_UNROLL
    for (int64_t v = 0; v < 4; ++v) store(sums[v], kI32, words + v * kLanes);
    scatter(words, args, pixel);
  }
}

inline void gemv_i8(const GemmArgs& args) {
  for (int64_t pixel = 0; pixel < args.pixels; ++pixel) {
    I32 sums[4];
    byte_sums(args, args.input + pixel * kWord, sums);
    int32_t words[kGemvPanel];
    const auto at = [&](int64_t v) HWY_ATTR {
      return requantize(sums[v], load(kF32, args.finish.scale + v * kLanes),
                        load(kF32, args.finish.bias + v * kLanes));
    };
    store(finish_bytes(at(0), at(1), at(2), at(3), args.finish), kBytes, words);
    constexpr int64_t kBlocks = kLanes / 4;
    const Rows output = args.output;
    for (int64_t plane = 0, planes = args.planes; plane < planes; ++plane) {
      std::memcpy(output.data + plane * output.stride + pixel * kWord,
                  &words[plane % kBlocks * 4 + plane / kBlocks], kWord);
    }
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
