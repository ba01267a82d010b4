#pragma once

#include "backends/cpu/kernels/products.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

// The depth loop of WordOrder::kMatched.

/// Where it is: at words [k][4], and at the steps that say which inputs they multiply.
struct StepCursor {
  const std::byte* weights;
  const uint16_t* step;
};

/// Adds the steps up to `end`, an even number, two at a time. Their products meet in 16 bits, which
/// spares a quarter of the multiplications. It takes all 16 registers, which no compiler gives up
/// without spilling.
HWY_INLINE void add_in_twos([[maybe_unused]] I32 (&sums)[2][4],
                            [[maybe_unused]] const std::byte* const (&inputs)[2],
                            [[maybe_unused]] const int64_t* offsets,
                            [[maybe_unused]] const uint16_t* end, [[maybe_unused]] StepCursor& at) {
#if FERRULE_AVX2 && FERRULE_X86_WITHOUT_VNNI
  alignas(32) static constexpr int16_t kOnes[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  int64_t offset;
  // clang-format off
#define FERRULE_INPUTS(i, first, second)                                             \
  "movzwl " #i "*2(%[step]), %k[at]; mov (%[offsets],%[at],8), %[at];"               \
  "vmovdqu (%[x0],%[at]), %%ymm" #first "; vmovdqu (%[x1],%[at]), %%ymm" #second ";"
#define FERRULE_OUTPUT(o, first, second)                                             \
  "vpbroadcastd " #o "*4(%[w]), %%ymm12; vpbroadcastd 16+" #o "*4(%[w]), %%ymm13;"   \
  "vpmaddubsw %%ymm12, %%ymm8, %%ymm14; vpmaddubsw %%ymm12, %%ymm9, %%ymm15;"        \
  "vpmaddubsw %%ymm13, %%ymm10, %%ymm12; vpmaddubsw %%ymm13, %%ymm11, %%ymm13;"      \
  "vpaddw %%ymm12, %%ymm14, %%ymm14; vpaddw %%ymm13, %%ymm15, %%ymm15;"              \
  "vpmaddwd (%[ones]), %%ymm14, %%ymm14; vpmaddwd (%[ones]), %%ymm15, %%ymm15;"      \
  "vpaddd %%ymm14, %" #first ", %" #first "; vpaddd %%ymm15, %" #second ", %" #second ";"
  asm("cmp %[end], %[step]; je 2f; .p2align 4; 1:"
      FERRULE_INPUTS(0, 8, 9) FERRULE_INPUTS(1, 10, 11)
      FERRULE_OUTPUT(0, 0, 1) FERRULE_OUTPUT(1, 2, 3) FERRULE_OUTPUT(2, 4, 5) FERRULE_OUTPUT(3, 6, 7)
      "prefetcht0 %c[ahead](%[w]); add $32, %[w]; add $4, %[step]; cmp %[end], %[step]; jne 1b; 2:"
      : "+x"(sums[0][0].raw), "+x"(sums[1][0].raw), "+x"(sums[0][1].raw), "+x"(sums[1][1].raw),
        "+x"(sums[0][2].raw), "+x"(sums[1][2].raw), "+x"(sums[0][3].raw), "+x"(sums[1][3].raw),
        [w] "+&r"(at.weights), [step] "+&r"(at.step), [at] "=&r"(offset)
      : [x0] "r"(inputs[0]), [x1] "r"(inputs[1]), [offsets] "r"(offsets), [end] "r"(end),
        [ones] "r"(kOnes), [ahead] "i"(kWeightsAhead)
      : "cc", "memory", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
  // clang-format on
#undef FERRULE_INPUTS
#undef FERRULE_OUTPUT
#endif
}

/// Adds the whole depth of a panel, whose `steps` start with their count of matched words.
template <int kVectors>
HWY_INLINE void add_matched(I32 (&sums)[kVectors][4], const std::byte* const (&inputs)[kVectors],
                            const int64_t* offsets, const std::byte* weights, const uint16_t* steps,
                            int64_t depth) {
  StepCursor at{weights, steps + 1};
  if constexpr (kVectors == 2) add_in_twos(sums, inputs, offsets, at.step + steps[0], at);
  for (; at.step != steps + 1 + depth; ++at.step, at.weights += 4 * kWord)
    add_step<ByteProducts>(sums, inputs, offsets[*at.step], at.weights);
}

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
