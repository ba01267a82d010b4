#pragma once

#include <filesystem>

namespace ferrule {

/// How many CPUs' worth of time this process may use: the least quota of its control group and
/// those above it, under cgroup v1 or v2. Infinite if there is none, or none can be read. `root`
/// is the folder that holds proc/ and sys/.
double cpu_quota(const std::filesystem::path& root = "/");

}  // namespace ferrule
