#pragma once

#include "backends/cpu/kernels/neon.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// The loops of products.h as Arm runs them best: the words that other sets broadcast are loaded as
// vectors, and multiplied by lane. `make arm-loops` shows how near to its peak each one is.

/// Whether the weakest core of this set is a Cortex-A55 or later, which issues a 64-bit load beside
/// a multiplication. On the Cortex-A53 no vector load does, so there they are best kept together.
#if defined(__ARM_FEATURE_DOTPROD) || defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
inline constexpr bool kLoadsBesideProducts = true;
#else
inline constexpr bool kLoadsBesideProducts = false;
#endif

/// A copy of a tile of sums, which stays in registers whatever the caller does with its own.
template <class Sum, int kRows, int kColumns>
struct HeldSums {
  Sum at[kRows][kColumns];

  template <class V>
  HWY_INLINE explicit HeldSums(const V (&sums)[kRows][kColumns]) {
    unrolled<kRows * kColumns>([&](auto i) FERRULE_INLINED {
      at[i / kColumns][i % kColumns] = sums[i / kColumns][i % kColumns].raw;
    });
  }

  template <class V>
  HWY_INLINE void give_back(V (&sums)[kRows][kColumns]) const {
    unrolled<kRows * kColumns>([&](auto i) FERRULE_INLINED {
      sums[i / kColumns][i % kColumns].raw = at[i / kColumns][i % kColumns];
    });
  }
};

/// Adds `depth` > 0 steps of a GEMM, whose weights are `kStepBytes` apart.
///
/// Each step takes its outputs four at a time, through all the vectors, so that every operand rests
/// long enough to be loaded again.
template <class Lanes, int kStepBytes, class V, int kVectors, int kOutputs>
HWY_INLINE void add_depth_by_lane(V (&tile)[kVectors][kOutputs],
                                  const std::byte* const (&inputs)[kVectors],
                                  const std::byte* weights, const int64_t* offsets, int64_t depth) {
  using Weights = std::conditional_t<kLoadsBesideProducts, int8x8_t, int8x16_t>;
  constexpr int kSize = sizeof(Weights);
  constexpr int kShared = kSize / Lanes::kBytes;  // Outputs in a register.
  constexpr int kAhead = 16 * kStepBytes;
  constexpr int kProducts = kVectors * kOutputs;
  HeldSums<typename Lanes::Sum, kVectors, kOutputs> sums(tile);
  int8x16_t x[kVectors];
  Weights w[kOutputs / kShared];
  int64_t at = *offsets;
  // The offsets are counted up to zero, which takes no comparison.
  const int64_t* const end = offsets + depth;
  int64_t left = (1 - depth) * int64_t{sizeof at};

  const auto load_weights = [&](int i) FERRULE_INLINED {
    if constexpr (kLoadsBesideProducts) {
      load_now(w[i], weights, i * kSize);
    } else {
      load_now(w[i], weights + i * kSize);
    }
  };
  const auto load_input = [&](int v) FERRULE_INLINED { load_now(x[v], inputs[v] + at); };
  const auto multiply = [&](auto after_each) FERRULE_INLINED {
    unrolled<kProducts>([&](auto i) FERRULE_INLINED {
      constexpr int kVector = i / 4 % kVectors;
      constexpr int kOutput = i / 4 / kVectors * 4 + i % 4;
      Lanes::template add<kOutput % kShared>(sums.at[kVector][kOutput], x[kVector],
                                             w[kOutput / kShared]);
      after_each(kVector, kOutput);
    });
  };
  const auto nothing = [](int /*vector*/, int /*output*/) FERRULE_INLINED {};

  if constexpr (kLoadsBesideProducts) {
    unrolled<kOutputs / kShared>(load_weights);
    unrolled<kVectors>(load_input);
    while (left != 0) {
      multiply([&](int v, int o) FERRULE_INLINED {
        if (v == 0 && o == 0) load_now(at, end, left);
        if (v == 0 && o == 1) {
          weights = plus_now<kStepBytes>(weights);
          left = plus_now<sizeof at>(left);
        }
        if (v == kVectors - 1 && (o + 1) % kShared == 0) load_weights(o / kShared);
        if (o == kOutputs - 1) load_input(v);
      });
      prefetch_now<kAhead>(weights);
    }
  } else {
    while (left != 0) {
      unrolled<kOutputs / kShared>(load_weights);
      weights = plus_now<kStepBytes>(weights);
      unrolled<kVectors>([&](auto v) FERRULE_INLINED {
        load_input(v);
        if (v == 0) left = plus_now<sizeof at>(left);
      });
      prefetch_now<kAhead>(weights);
      load_now(at, end - 1, left);
      multiply(nothing);
    }
    unrolled<kOutputs / kShared>(load_weights);
    unrolled<kVectors>(load_input);
  }
  multiply(nothing);
  sums.give_back(tile);
}

#if defined(__ARM_FEATURE_MATMUL_INT8)
/// Adds `pairs` > 0 pairs of steps of an 8-bit GEMM, whose weights are in WordOrder::kPairs.
template <int kStepBytes, int kVectors, int kOutputs>
HWY_INLINE void add_depth_in_pairs(I32 (&tile)[kVectors][kOutputs],
                                   const std::byte* const (&inputs)[kVectors],
                                   const std::byte* weights, const int64_t* offsets,
                                   int64_t pairs) {
  HeldSums<int32x4_t, kVectors, kOutputs> sums(tile);
  // Between the sums of two outputs, and blocks of both outputs for two pixels each.
  const auto exchange_halves = [&]() FERRULE_INLINED {
    unrolled<kVectors * kOutputs / 2>([&](auto i) FERRULE_INLINED {
      int32x4_t* both = &sums.at[i % kVectors][i / kVectors * 2];
      const I32 first(both[0]);
      const I32 second(both[1]);
      both[0] = hn::ConcatLowerLower(kI32, second, first).raw;
      both[1] = hn::ConcatUpperUpper(kI32, second, first).raw;
    });
  };
  exchange_halves();
  do {
    int8x16_t w[kOutputs / 2];
    unrolled<kOutputs / 2>([&](auto i)
                               FERRULE_INLINED { load_now(w[i], weights + i * kVectorBytes); });
    unrolled<kVectors>([&](auto v) FERRULE_INLINED {
      const I32 first = load(kI32, inputs[v] + offsets[0]);
      const I32 second = load(kI32, inputs[v] + offsets[1]);
      const I32 x[2] = {hn::InterleaveLower(kI32, first, second),
                        hn::InterleaveUpper(kI32, first, second)};
      unrolled<kOutputs>([&](auto i) FERRULE_INLINED {
        add_matrix_product(sums.at[v][i], w[i / 2], x[i % 2].raw);
      });
    });
    weights += 2 * kStepBytes;
    offsets += 2;
  } while (--pairs != 0);
  exchange_halves();
  sums.give_back(tile);
}
#else
template <int kStepBytes, int kVectors>
HWY_INLINE void add_depth_in_pairs(I32 (&tile)[kVectors][4],
                                   const std::byte* const (&inputs)[kVectors],
                                   const std::byte* weights, const int64_t* offsets,
                                   int64_t pairs) {
  static_assert(kStepBytes == kVectorBytes && kVectors <= 2);
  int32x4_t halves[4][4];
  sum_byte_pairs(halves, inputs[0], inputs[kVectors - 1], weights, offsets, pairs);
  unrolled<4 * kVectors>([&](auto i) FERRULE_INLINED {
    const int32x4_t* both = &halves[i % 4][i / 4 * 2];
    tile[i / 4][i % 4] += I32(vpaddq_s32(both[0], both[1]));
  });
}
#endif

/// One step of Winograd's products: two vectors of weights, times a word of each row.
struct FloatStep {
  using Sum = float32x4_t;
  static constexpr int kTerms = 1;  ///< In a word.
  int8x16_t weights[2];

  HWY_INLINE void load(const std::byte* from) {
    load_now(weights[0], from);
    load_now(weights[1], from + kVectorBytes);
  }
  template <int kTerm, int kVector>
  HWY_INLINE void add(Sum& sum, int8x16_t row) const {
    FloatLanes::add<kTerm>(sum, weights[kVector], row);
  }
};

struct ShortStep {
  using Sum = int32x4_t;
  static constexpr int kTerms = 2;
  int16x8x2_t weights;  ///< The first halves of the eight words, and the second ones.

  HWY_INLINE void load(const std::byte* from) {
    weights = vld2q_s16(reinterpret_cast<const int16_t*>(from));
  }
  template <int kTerm, int kVector>
  HWY_INLINE void add(Sum& sum, int8x16_t row) const {
    add_short_lane<kTerm, kVector == 1>(sum, weights.val[kTerm % 2], row);
  }
};

/// Adds `depth` steps of Winograd's products, a multiple of four: a row's vector holds that many.
template <class Step, class V, int kRows>
HWY_INLINE void add_rows_by_lane(V (&tile)[kRows][2], const std::byte* weights, Rows rows,
                                 int64_t depth) {
  constexpr int kStepBytes = 2 * kVectorBytes;
  // What is not loaded at the top is loaded a little before its first use.
  constexpr int kFirstRows = kLoadsBesideProducts && kRows > 3 ? 3 : kRows;
  constexpr int kFirstSteps = kLoadsBesideProducts || Step::kTerms > 1 ? 1 : 4;
  HeldSums<typename Step::Sum, kRows, 2> sums(tile);
  const std::byte* ends[kRows];
  unrolled<kRows>([&](auto row) FERRULE_INLINED {
    // Otherwise GCC adds the strides again in the loop.
    ends[row] = plus_now<0>(rows.data + row * rows.stride + depth * kWord);
  });

  for (int64_t left = -depth * kWord; left != 0;) {
    int8x16_t x[kRows];
    Step steps[4];
    const auto load_row = [&](int row) FERRULE_INLINED { load_now(x[row], ends[row] + left); };
    // A load that splits its words takes no offset, so each step has a pointer.
    const std::byte* from[4] = {weights};
    const auto load_step = [&](int k) FERRULE_INLINED { steps[k].load(from[k]); };
    load_step(0);
    unrolled<(kFirstRows > 3 ? kFirstRows : 3)>([&](auto i) FERRULE_INLINED {
      if constexpr (i < kFirstRows) load_row(i);
      if constexpr (i < 3) from[i + 1] = plus_now<(i + 1) * kStepBytes>(weights);
    });
    weights = plus_now<4 * kStepBytes>(weights);
    if (kFirstRows == kRows) left = plus_now<kVectorBytes>(left);
    unrolled<kFirstSteps - 1>([&](auto k) FERRULE_INLINED { load_step(k + 1); });
    unrolled<4 * Step::kTerms * kRows>([&](auto i) FERRULE_INLINED {
      constexpr int kRow = i % kRows;
      constexpr int kTerm = i / kRows;
      constexpr int kStep = kTerm / Step::kTerms;
      steps[kStep].template add<kTerm, 0>(sums.at[kRow][0], x[kRow]);
      if constexpr (i + kFirstRows < kRows) load_row(i + kFirstRows);
      steps[kStep].template add<kTerm, 1>(sums.at[kRow][1], x[kRow]);
      if constexpr (i % (Step::kTerms * kRows) == kRows / 2 && kStep + kFirstSteps < 4)
        load_step(kStep + 1);
    });
    if (kFirstRows < kRows) left = plus_now<kVectorBytes>(left);
  }
  sums.give_back(tile);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
