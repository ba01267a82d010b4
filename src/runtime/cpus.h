#pragma once

#include <sched.h>

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "runtime/cpu_quota.h"

namespace ferrule {

/// How many threads this process can keep busy: one for each of `cpus`, or with none for each CPU
/// that this thread may run on, but no more than a container's CPU quota pays for.
int available_cores(std::span<const int> cpus = {}, double quota = cpu_quota());

/// How many of this thread's CPUs are not the little cores of a big.LITTLE system, by the kernel's
/// ranking. `root` is the folder that holds sys/.
int fast_cores(const std::filesystem::path& root = "/");

/// Deals `cpus` out to `threads` in turn, until every CPU is dealt and every thread has one. Gives
/// no sets for no CPUs. Throws if one is repeated, or the system does not let this process use it.
std::vector<cpu_set_t> deal_cpus(std::span<const int> cpus, int threads);

/// Keeps this thread on `cpus`, unless that is null, and afterwards lets it run where it did.
class ScopedAffinity {
 public:
  explicit ScopedAffinity(const cpu_set_t* cpus);
  ~ScopedAffinity();
  ScopedAffinity(const ScopedAffinity&) = delete;
  ScopedAffinity& operator=(const ScopedAffinity&) = delete;

 private:
  std::optional<cpu_set_t> outer_;
};

}  // namespace ferrule
