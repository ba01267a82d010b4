#include "backends/conformance.h"
#include "base/error.h"

namespace ferrule::cpu::emulated_vnni {
Kernels vary(const Kernels& parent);
}

namespace ferrule::testing {

std::vector<const cpu::Kernels*> tested_kernels() {
  std::vector<const cpu::Kernels*> sets = cpu::available_kernels();
#if defined(FERRULE_BEYOND_AVX2)
  if (const cpu::Kernels& best = cpu::kernels_up_to("avx_vnni");
      best.isa == std::string_view("avx2")) {
    static const cpu::Kernels kEmulated = cpu::emulated_vnni::vary(best);
    sets.push_back(&kEmulated);
  }
#endif
  return sets;
}

namespace {

TEST(InstructionSets, EachIsItsOwnCap) {
  for (const cpu::Kernels* set : cpu::available_kernels()) {
    EXPECT_EQ(&cpu::kernels_up_to(set->isa), set) << set->isa;
  }
}

TEST(InstructionSets, TheHighestCapGivesTheBestOfThisCpu) {
#if defined(FERRULE_BEYOND_AVX2)
  const char* highest = "avx512_vbmi";
#elif defined(__x86_64__)
  const char* highest = "avx2";
#elif defined(__aarch64__)
  const char* highest = "neon_i8mm";
#else
  const char* highest = "portable";
#endif
  EXPECT_EQ(&cpu::kernels_up_to(highest), cpu::available_kernels().back());
}

TEST(InstructionSets, AnUnknownCapIsAnError) { EXPECT_THROW(cpu::kernels_up_to("avx3"), Error); }

}  // namespace
}  // namespace ferrule::testing
