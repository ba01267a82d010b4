#include "backends/cpu/isa.h"

#include <fmt/format.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <cstdlib>
#include <optional>
#include <span>

#include "base/error.h"

// What each set is checked for here must cover the flags that CMakeLists.txt compiles it with.

namespace ferrule::cpu {

// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx_vnni { Kernels vary(const Kernels& parent); }
namespace avx512 { extern const Kernels kKernels; }
namespace avx512_vnni { Kernels vary(const Kernels& parent); }
namespace avx512_vbmi { Kernels vary(const Kernels& parent); }
namespace neon { extern const Kernels kKernels; }
namespace neon_dot { extern const Kernels kKernels; }
namespace neon_i8mm { Kernels vary(const Kernels& parent); }
namespace neon_fp16 { extern const GemmKernel kGemm; }
// clang-format on

namespace {

struct InstructionSet {
  std::string_view name;
  std::optional<Kernels> kernels;  ///< If this CPU runs them.
};

InstructionSet whole_set(const Kernels& kernels, bool present) {
  return {kernels.isa, present ? std::optional(kernels) : std::nullopt};
}

/// `vary` is compiled for the set too, so it may be called only on a CPU that has it.
[[maybe_unused]] InstructionSet variant_set(std::string_view name, Kernels (*vary)(const Kernels&),
                                            const Kernels& parent, bool present) {
  return {name, present ? std::optional(vary(parent)) : std::nullopt};
}

#if defined(FERRULE_BEYOND_AVX2)
/// Clang 16 cannot ask for this by name.
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0 || eax < 1) return false;
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  return (eax & bit_AVXVNNI) != 0;
}
#endif

std::vector<InstructionSet> detect_sets() {
  std::vector<InstructionSet> sets{whole_set(portable::kKernels, true)};
#if defined(__x86_64__)
  // Every CPU with AVX2 has F16C, which not every compiler can ask for.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  sets.push_back(whole_set(avx2::kKernels, has_avx2));
#if defined(FERRULE_BEYOND_AVX2)
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  const bool has_vbmi = has_vnni && __builtin_cpu_supports("avx512vbmi");
  sets.push_back(
      variant_set("avx_vnni", avx_vnni::vary, avx2::kKernels, has_avx2 && has_avx_vnni()));
  sets.push_back(whole_set(avx512::kKernels, has_avx512));
  sets.push_back(variant_set("avx512_vnni", avx512_vnni::vary, avx512::kKernels, has_vnni));
  sets.push_back(variant_set("avx512_vbmi", avx512_vbmi::vary, avx512::kKernels, has_vbmi));
#endif
#elif defined(__aarch64__)
  const bool has_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  const bool has_i8mm = has_dot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
  sets.push_back(whole_set(neon::kKernels, true));
  sets.push_back(whole_set(neon_dot::kKernels, has_dot));
  sets.push_back(variant_set("neon_i8mm", neon_i8mm::vary, neon_dot::kKernels, has_i8mm));
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0) {
    for (InstructionSet& set : std::span(sets).subspan(1)) {
      if (set.kernels) set.kernels->gemm_f16 = neon_fp16::kGemm;
    }
  }
#endif
  return sets;
}

/// Every set of this build, slowest first.
const std::vector<InstructionSet>& instruction_sets() {
  // Never destroyed, since a session may outlive this file's statics.
  static const auto* const kSets = new std::vector(detect_sets());
  return *kSets;
}

}  // namespace

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> available;
  for (const InstructionSet& set : instruction_sets()) {
    if (set.kernels) available.push_back(&*set.kernels);
  }
  return available;
}

const Kernels& kernels_up_to(std::string_view cap) {
  const Kernels* best = nullptr;
  std::vector<std::string_view> names;
  for (const InstructionSet& set : instruction_sets()) {
    if (set.kernels) best = &*set.kernels;
    if (names.emplace_back(set.name) == cap) return *best;
  }
  fail("FERRULE_ISA is '{}', but must be one of {}", cap, fmt::join(names, ", "));
}

const Kernels& select_kernels() {
  const char* cap = std::getenv("FERRULE_ISA");
  return kernels_up_to(cap == nullptr || *cap == '\0' ? instruction_sets().back().name : cap);
}

}  // namespace ferrule::cpu
