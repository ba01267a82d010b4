#pragma once

#include "backends/cpu/kernels/simd.h"

#if FERRULE_NEON
#include "backends/cpu/kernels/neon_products.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// The innermost loops of all products: a tile of sums in registers, and words that are broadcast
// and multiplied by vectors. Nearly all the time of a convolution is spent here.

/// Large layers read each weight once, from far away, and the hardware stops fetching at each page.
inline constexpr int64_t kWeightsAhead = 2048;

/// A word is one float.
struct FloatProducts {
  using Sum = F32;
  static constexpr double kCost = 1;  ///< The time of one `add`, relative to this one.
  /// A GEMM's tile has this many output channels, and vectors of pixels.
  static constexpr int kPanel = kHas32Registers ? 8 : 4;
  static constexpr int kVectors = 3;
  static constexpr WordOrder kOrder = WordOrder::kSteps;

  static HWY_INLINE Sum zero() { return hn::Zero(kF32); }
  static HWY_INLINE Sum add(Sum sum, I32 vector, I32 word) {
    return hn::MulAdd(hn::BitCast(kF32, vector), hn::BitCast(kF32, word), sum);
  }
};

/// A word is four bytes: activations in the vector, and weights in the broadcast word.
struct ByteProducts {
  using Sum = I32;
  static constexpr double kCost = kWeightLimit == WeightLimit::kNoMinimum   ? 3
                                  : kWeightLimit == WeightLimit::kSafePairs ? 1.85
                                  : kByteOrder == WordOrder::kPairs         ? 0.625
                                                                            : 1;
  static constexpr int kPanel = kHas32Registers && kWeightLimit != WeightLimit::kNoMinimum ? 8 : 4;
  static constexpr WordOrder kOrder =
      FERRULE_AVX2 && FERRULE_X86_WITHOUT_VNNI ? WordOrder::kMatched : kByteOrder;
  static constexpr int kVectors = kWeightLimit == WeightLimit::kNone && kHas32Registers ? 3 : 2;

  static HWY_INLINE Sum add(Sum sum, I32 vector, I32 word) {
    return dot(sum, hn::BitCast(kBytes, vector), word);
  }
};

/// A word is two int16, and the sums wrap around.
struct ShortProducts {
  using Sum = I32;
  static constexpr double kCost = FERRULE_VNNI ? 1 : FERRULE_X86_WITHOUT_VNNI ? 1.3 : 2;

  static HWY_INLINE Sum zero() { return hn::Zero(kI32); }
  static HWY_INLINE Sum add(Sum sum, I32 vector, I32 word) { return dot_shorts(sum, vector, word); }
};

HWY_INLINE I32 broadcast_word(const std::byte* from) { return hn::Set(kI32, read_word(from)); }

/// Where a GEMM is along its depth: at words [k][kPanel], and at the offsets of their inputs.
struct DepthCursor {
  const std::byte* weights;
  const int64_t* offset;
  const int64_t* end;
};

/// Adds one word of each output, times the inputs at `offset`.
template <class Products, int kVectors, int kOutputs>
HWY_INLINE void add_step(typename Products::Sum (&sums)[kVectors][kOutputs],
                         const std::byte* const (&inputs)[kVectors], int64_t offset,
                         const std::byte* words) {
  I32 x[kVectors];
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; ++v) x[v] = load(kI32, inputs[v] + offset);
  FERRULE_UNROLL
  for (int o = 0; o < kOutputs; ++o) {
    const I32 weight = broadcast_word(words + o * kWord);
    FERRULE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v][o] = Products::add(sums[v][o], x[v], weight);
  }
}

/// Adds the rest of the depth, which is not empty, to the sums of a GEMM's tile.
template <class Products, int kVectors, int kOutputs>
HWY_INLINE void add_depth(typename Products::Sum (&sums)[kVectors][kOutputs],
                          const std::byte* const (&inputs)[kVectors], DepthCursor at) {
  constexpr int kStepBytes = Products::kPanel * kWord;
#if FERRULE_NEON
  const int64_t depth = at.end - at.offset;
  if constexpr (Products::kOrder == WordOrder::kSteps) {
    using Lanes = std::conditional_t<hwy::IsSame<Products, FloatProducts>(), FloatLanes, ByteLanes>;
    return add_depth_by_lane<Lanes, kStepBytes>(sums, inputs, at.weights, at.offset, depth);
  } else if (depth > 1) {
    add_depth_in_pairs<kStepBytes>(sums, inputs, at.weights, at.offset, depth / 2);
    if (depth % 2 == 0) return;
    at = {at.weights + (depth - 1) * kStepBytes, at.end - 1, at.end};
  }
#endif
  do {
    add_step<Products>(sums, inputs, *at.offset, at.weights);
    __builtin_prefetch(at.weights + kWeightsAhead);
    at.weights += kStepBytes;
  } while (++at.offset != at.end);
}

/// Winograd's products have the roles swapped: output channels fill this many vectors, and there is
/// a row of sums for each tile, whose words are broadcast.
inline constexpr int kChannelVectors = 2;
inline constexpr int kTileRows = FERRULE_NEON ? 8 : kHas32Registers ? 12 : 6;

/// Adds `depth` > 0 steps. `weights` are [k][kChannelVectors] vectors, and each row [k] words.
template <class Products, int kRows>
HWY_INLINE void add_rows(typename Products::Sum (&sums)[kRows][kChannelVectors],
                         const std::byte* weights, Rows rows, int64_t depth) {
#if FERRULE_NEON
  using Step = std::conditional_t<hwy::IsSame<Products, FloatProducts>(), FloatStep, ShortStep>;
  const int64_t done = depth & -4;
  add_rows_by_lane<Step>(sums, weights, rows, done);
  if (done == depth) return;
  weights += done * kChannelVectors * kVectorBytes;
  rows.data += done * kWord;
  depth -= done;
#endif
  const std::byte* word = rows.data;
  const std::byte* const end = word + depth * kWord;
  do {
    I32 w[kChannelVectors];
    FERRULE_UNROLL
    for (int v = 0; v < kChannelVectors; ++v) w[v] = load(kI32, weights + v * kVectorBytes);
    FERRULE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const I32 x = broadcast_word(word + row * rows.stride);
      FERRULE_UNROLL
      for (int v = 0; v < kChannelVectors; ++v) sums[row][v] = Products::add(sums[row][v], w[v], x);
    }
    weights += kChannelVectors * kVectorBytes;
    word += kWord;
  } while (word != end);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
