#include "backends/cpu/isa.h"

#include <fmt/format.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <string_view>

#include "base/error.h"

// What each set is checked for here must cover the flags that CMakeLists.txt compiles it with.

namespace ferrule::cpu {

// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
namespace neon_dot { extern const Kernels kKernels; }
// clang-format on

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> sets{&portable::kKernels};
#if defined(__x86_64__)
  // Every CPU with AVX2 has F16C, which not every compiler can ask for.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    sets.push_back(&avx2::kKernels);
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vnni") &&
        __builtin_cpu_supports("avx512vbmi")) {
      sets.push_back(&avx512::kKernels);
    }
  }
#elif defined(__aarch64__)
  sets.push_back(&neon::kKernels);
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) sets.push_back(&neon_dot::kKernels);
#endif
  return sets;
}

const Kernels& select_kernels() {
  const std::vector<const Kernels*> sets = available_kernels();
  const char* wanted = std::getenv("FERRULE_ISA");
  if (wanted == nullptr || *wanted == '\0') return *sets.back();
  std::vector<std::string_view> names;
  for (const Kernels* set : sets) {
    if (names.emplace_back(set->isa) == wanted) return *set;
  }
  fail("FERRULE_ISA is '{}', but this CPU runs {}", wanted, fmt::join(names, ", "));
}

}  // namespace ferrule::cpu
