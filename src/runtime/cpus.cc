#include "runtime/cpus.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "base/error.h"

namespace ferrule {
namespace {

cpu_set_t own_cpus() {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}

/// Tries the CPU, since one outside this thread's set, such as an isolated one, may yet be allowed.
void require_usable(int cpu) {
  if (cpu < 0 || cpu >= CPU_SETSIZE) fail(Fault::kArgument, "there is no CPU {}", cpu);
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  with_context(fmt::format("CPU {}", cpu), [&] { const ScopedAffinity trial(&only); });
}

/// `cpus`, or with none those that this thread may run on.
std::vector<int> cpus_or_own(std::span<const int> cpus) {
  std::vector<int> listed(cpus.begin(), cpus.end());
  const cpu_set_t own = own_cpus();
  for (int cpu = 0; cpu < CPU_SETSIZE && cpus.empty(); ++cpu) {
    if (CPU_ISSET(cpu, &own)) listed.push_back(cpu);
  }
  return listed;
}

}  // namespace

int available_cores(std::span<const int> cpus, double quota) {
  const auto cores = static_cast<double>(cpus_or_own(cpus).size());
  // Rounded down: a process that overdraws its quota is stopped for the rest of the period.
  return std::max(1, static_cast<int>(std::min(cores, quota)));
}

int fast_cores(const std::filesystem::path& root) {
  // Little cores have a quarter to a half of a big one's capacity, and middle ones 70% or more.
  constexpr double kLeastShare = 0.6;
  std::vector<double> capacities;
  for (const int cpu : cpus_or_own({})) {
    const std::string path = fmt::format("sys/devices/system/cpu/cpu{}/cpu_capacity", cpu);
    std::ifstream(root / path) >> capacities.emplace_back();
  }
  const double largest = capacities.empty() ? 0 : std::ranges::max(capacities);
  std::erase_if(capacities, [&](double capacity) { return capacity < kLeastShare * largest; });
  return std::max(1, static_cast<int>(capacities.size()));
}

std::vector<cpu_set_t> deal_cpus(std::span<const int> cpus, int threads) {
  if (cpus.empty()) return {};
  for (const int cpu : cpus) {
    require_usable(cpu);
    if (std::ranges::count(cpus, cpu) > 1) fail(Fault::kArgument, "CPU {} is listed twice", cpu);
  }
  std::vector<cpu_set_t> hands(threads);
  for (size_t i = 0; i < std::max(cpus.size(), hands.size()); ++i) {
    CPU_SET(cpus[i % cpus.size()], &hands[i % hands.size()]);
  }
  return hands;
}

ScopedAffinity::ScopedAffinity(const cpu_set_t* cpus) {
  if (cpus == nullptr) return;
  const cpu_set_t outer = own_cpus();
  if (CPU_EQUAL(&outer, cpus)) return;
  if (sched_setaffinity(0, sizeof *cpus, cpus) != 0) {
    fail(Fault::kSystem,
         "the system refuses the CPU affinity: a CPU is absent, offline or forbidden");
  }
  outer_ = outer;
}

ScopedAffinity::~ScopedAffinity() {
  if (outer_) sched_setaffinity(0, sizeof *outer_, &*outer_);
}

}  // namespace ferrule
