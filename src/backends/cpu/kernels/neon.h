#pragma once

#include <utility>

#include "backends/cpu/kernels/simd.h"

// Arm's instructions, for the loops that are scheduled by hand. Each is volatile, so the compiler
// allocates the registers but keeps the order. That order is what an in-order core runs, and
// GCC 12's own either spills sums or waits for every load.

/// A lambda that is inlined late leaves the arrays that it captures in memory.
#define FERRULE_INLINED __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

template <class Body, int... kIndices>
HWY_INLINE void unrolled([[maybe_unused]] Body body,
                         std::integer_sequence<int, kIndices...> /*indices*/) {
  (body(std::integral_constant<int, kIndices>()), ...);
}

/// Calls `body` with each index below `kCount`, as a constant. FERRULE_UNROLL comes too late to
/// keep the operands of volatile assembly in registers.
template <int kCount, class Body>
HWY_INLINE void unrolled(Body body) {
  unrolled(body, std::make_integer_sequence<int, kCount>());
}

/// Takes any address.
HWY_INLINE void load_now(int8x16_t& to, const std::byte* from) {
  using Memory [[gnu::aligned(1), gnu::may_alias]] = int8x16_t;
  asm volatile("ldr %q0, %1" : "=w"(to) : "m"(*reinterpret_cast<const Memory*>(from)));
}

/// LLVM's model of the Cortex-A55 pairs a load with a multiplication only in this form.
HWY_INLINE void load_now(int8x8_t& to, const std::byte* from, int64_t offset) {
  asm volatile("ldr %d0, [%1, %2]" : "=w"(to) : "r"(from), "r"(offset) : "memory");
}

HWY_INLINE void load_now(int64_t& to, const int64_t* from, int64_t offset) {
  asm volatile("ldr %0, [%1, %2]" : "=r"(to) : "r"(from), "r"(offset) : "memory");
}

template <int kAhead>
HWY_INLINE void prefetch_now(const std::byte* from) {
  asm volatile("prfm pldl1keep, [%0, %1]" : : "r"(from), "n"(kAhead));
}

/// For an integer, or a pointer to bytes.
template <int kAmount, class T>
HWY_INLINE T plus_now(T value) {
  asm volatile("add %0, %1, %2" : "=r"(value) : "r"(value), "n"(kAmount));
  return value;
}

// Each of these adds to its sums the products of `x` and one lane of `lanes`.

struct FloatLanes {
  using Sum = float32x4_t;
  static constexpr int kBytes = 4;

  template <int kLane, class Lanes>
  static HWY_INLINE void add(Sum& sum, int8x16_t x, Lanes lanes) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(x), "w"(lanes), "n"(kLane));
  }
};

/// Needs the dot-product extension.
struct ByteLanes {
  using Sum = int32x4_t;
  static constexpr int kBytes = 4;

  template <int kLane, class Lanes>
  static HWY_INLINE void add(Sum& sum, int8x16_t x, Lanes lanes) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(x), "w"(lanes), "n"(kLane));
  }
};

/// Needs the fp16 extension. Lanes of 16 bits must be in the first 16 registers, which "x" means.
struct HalfLanes {
  using Sum = float16x8_t;
  static constexpr int kBytes = 2;

  template <int kLane, class Lanes>
  static HWY_INLINE void add(Sum& sum, int8x16_t x, Lanes lanes) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(x), "x"(lanes), "n"(kLane));
  }
};

/// The same for int16, from the low or the high half of `x`.
template <int kLane, bool kHigh>
HWY_INLINE void add_short_lane(int32x4_t& sum, int16x8_t x, int8x16_t lanes) {
  if constexpr (kHigh) {
    asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(x), "x"(lanes), "n"(kLane));
  } else {
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(x), "x"(lanes), "n"(kLane));
  }
}

/// Adds to lane 2i + j the product of the eight bytes of half i of `a` and of half j of `b`. Needs
/// the i8mm extension.
HWY_INLINE void add_matrix_product(int32x4_t& sum, int8x16_t a, int32x4_t b) {
  asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
}

// clang-format off
/// v8 to v15 become the 16-bit products of two outputs: of the first step's inputs in v0 and v1 and
/// weights in v4 and v6, plus the second's in v2 and v3, and v5 and v7.
#define FERRULE_MULTIPLY_TWO_STEPS                                    \
  "smull v8.8h, v0.8b, v4.8b\n\t   smull2 v9.8h, v0.16b, v4.16b\n\t"  \
  "smull v10.8h, v1.8b, v4.8b\n\t  smull2 v11.8h, v1.16b, v4.16b\n\t" \
  "smull v12.8h, v0.8b, v6.8b\n\t  smull2 v13.8h, v0.16b, v6.16b\n\t" \
  "smull v14.8h, v1.8b, v6.8b\n\t  smull2 v15.8h, v1.16b, v6.16b\n\t" \
  "smlal v8.8h, v2.8b, v5.8b\n\t   smlal2 v9.8h, v2.16b, v5.16b\n\t"  \
  "smlal v10.8h, v3.8b, v5.8b\n\t  smlal2 v11.8h, v3.16b, v5.16b\n\t" \
  "smlal v12.8h, v2.8b, v7.8b\n\t  smlal2 v13.8h, v2.16b, v7.16b\n\t" \
  "smlal v14.8h, v3.8b, v7.8b\n\t  smlal2 v15.8h, v3.16b, v7.16b\n\t"

#define FERRULE_WIDEN_INTO(a, b, c, d, e, f, g, h)                  \
  "sadalp %" #a ".4s, v8.8h\n\t  sadalp %" #b ".4s, v9.8h\n\t"      \
  "sadalp %" #c ".4s, v10.8h\n\t sadalp %" #d ".4s, v11.8h\n\t"     \
  "sadalp %" #e ".4s, v12.8h\n\t sadalp %" #f ".4s, v13.8h\n\t"     \
  "sadalp %" #g ".4s, v14.8h\n\t sadalp %" #h ".4s, v15.8h\n\t"

/// The 8-bit sums of four outputs and two vectors of pixels, over `pairs` > 0 pairs of steps, without
/// the dot-product extension. `weights` are [pair][output][step] words, within kNoMinimum. Sum
/// [output][i] has two lanes for each of the pixels 2i and 2i + 1.
///
/// It takes all 32 registers, which no compiler manages. A turn of the loop widens the last products
/// of the turn before while it waits for its loads, so the first widens zeros.
HWY_INLINE void sum_byte_pairs(int32x4_t (&sums)[4][4], const std::byte* first_input,
                               const std::byte* second_input, const std::byte* weights,
                               const int64_t* offsets, int64_t pairs) {
  const std::byte* later_weights = nullptr;
  int64_t at[2];
  asm volatile(
      ".irp sum, %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
      " v8, v9, v10, v11, v12, v13, v14, v15\n\t"
      "movi \\sum\\().4s, 0\n\t"
      ".endr\n"
      "1:\n\t"
      "ldr %[a], [%[offsets]]\n\t     sub %[pairs], %[pairs], 1\n\t"
      "ldr %[b], [%[offsets], 8]\n\t  add %[later], %[weights], 16\n\t"
      "ld4r {v4.4s, v5.4s, v6.4s, v7.4s}, [%[weights]]\n\t"
      "ldr q0, [%[first], %[a]]\n\t   add %[offsets], %[offsets], 16\n\t"
      "ldr q1, [%[second], %[a]]\n\t  add %[weights], %[weights], 32\n\t"
      "ldr q2, [%[first], %[b]]\n\t"
      "ldr q3, [%[second], %[b]]\n\t"
      FERRULE_WIDEN_INTO(8, 9, 10, 11, 12, 13, 14, 15)
      FERRULE_MULTIPLY_TWO_STEPS
      "ld4r {v4.4s, v5.4s, v6.4s, v7.4s}, [%[later]]\n\t"
      FERRULE_WIDEN_INTO(0, 1, 2, 3, 4, 5, 6, 7)
      FERRULE_MULTIPLY_TWO_STEPS
      "cbnz %[pairs], 1b\n\t"
      FERRULE_WIDEN_INTO(8, 9, 10, 11, 12, 13, 14, 15)
      : "=&w"(sums[0][0]), "=&w"(sums[0][1]), "=&w"(sums[0][2]), "=&w"(sums[0][3]),
        "=&w"(sums[1][0]), "=&w"(sums[1][1]), "=&w"(sums[1][2]), "=&w"(sums[1][3]),
        "=&w"(sums[2][0]), "=&w"(sums[2][1]), "=&w"(sums[2][2]), "=&w"(sums[2][3]),
        "=&w"(sums[3][0]), "=&w"(sums[3][1]), "=&w"(sums[3][2]), "=&w"(sums[3][3]),
        [a] "=&r"(at[0]), [b] "=&r"(at[1]), [weights] "+&r"(weights), [later] "=&r"(later_weights),
        [offsets] "+&r"(offsets), [pairs] "+&r"(pairs)
      : [first] "r"(first_input), [second] "r"(second_input)
      : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13",
        "v14", "v15", "memory");
}

/// The arithmetic of that loop alone, `rounds` times over, on whatever the registers hold. Returns
/// how many products that made.
HWY_INLINE int64_t repeat_byte_pairs(int64_t rounds) {
  int32x4_t sums[8];
  for (int64_t round = 0; round < rounds; ++round) {
    asm volatile(FERRULE_MULTIPLY_TWO_STEPS FERRULE_WIDEN_INTO(0, 1, 2, 3, 4, 5, 6, 7)
                 : "=w"(sums[0]), "=w"(sums[1]), "=w"(sums[2]), "=w"(sums[3]),
                   "=w"(sums[4]), "=w"(sums[5]), "=w"(sums[6]), "=w"(sums[7])
                 :
                 : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12",
                   "v13", "v14", "v15");
  }
  return rounds * 8 * kVectorBytes;
}
// clang-format on

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
