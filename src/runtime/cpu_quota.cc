#include "runtime/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <string>

namespace ferrule {
namespace {

namespace fs = std::filesystem;

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

enum class Version : uint8_t { kV1, kV2 };

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// The quota that is set on one group itself. With none, v1 holds -1 and v2 "max".
double own_quota(const fs::path& group, Version version) {
  double quota = 0;
  double period = 0;
  if (version == Version::kV2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kNoQuota;
}

/// This process's group, from lines such as "3:cpu,cpuacct:/docker/1f2e" (v1) or "0::/app" (v2).
std::optional<fs::path> own_group(const fs::path& root, Version version) {
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (getline(getline(getline(groups, id, ':'), controllers, ':'), path)) {
    if (version == Version::kV2 ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return {};
}

/// A line of mountinfo: "37 36 0:33 /docker /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu".
struct Mount {
  explicit Mount(const std::string& line) {
    std::istringstream fields(line);
    std::string skipped;
    fields >> skipped >> skipped >> skipped >> top_group >> folder;
    while (fields >> skipped && skipped != "-") {
    }
    std::string type;
    std::string options;
    fields >> type >> skipped >> options;
    if (type == "cgroup2") version = Version::kV2;
    if (type == "cgroup" && lists_cpu(options)) version = Version::kV1;
  }

  std::string top_group;
  std::string folder;
  std::optional<Version> version;  ///< None unless it may hold CPU quotas.
};

double quota_under(const fs::path& root, const Mount& mount) {
  const std::optional<fs::path> group = own_group(root, *mount.version);
  if (!group) return kNoQuota;
  const fs::path descent = group->lexically_relative(mount.top_group);
  if (descent.empty() || *descent.begin() == "..") return kNoQuota;  // It shows other groups.

  fs::path folder = root / fs::path(mount.folder).relative_path();
  double quota = own_quota(folder, *mount.version);
  for (const fs::path& child : descent) {
    folder = folder / child;
    quota = std::min(quota, own_quota(folder, *mount.version));
  }
  return quota;
}

}  // namespace

double cpu_quota(const fs::path& root) {
  double quota = kNoQuota;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    const Mount mount(line);
    if (mount.version) quota = std::min(quota, quota_under(root, mount));
  }
  return quota;
}

}  // namespace ferrule
