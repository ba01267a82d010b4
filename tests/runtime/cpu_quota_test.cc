#include "runtime/cpu_quota.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "runtime/cpus.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

class CpuQuota : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << "\n";
  }

  void write_v1(const std::string& folder, int quota) const {
    write(folder + "/cpu.cfs_quota_us", std::to_string(quota));
    write(folder + "/cpu.cfs_period_us", "100000");
  }

  const fs::path root = fs::path(::testing::TempDir()) / ("quota-" + std::to_string(getpid()));
};

TEST_F(CpuQuota, IsTheLeastOfNestedV2Groups) {
  write("proc/self/mountinfo", "30 2 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  write("proc/self/cgroup", "0::/pods/a:b/app");
  write("sys/fs/cgroup/pods/other/cpu.max", "1000 100000");
  write("sys/fs/cgroup/pods/a:b/app/cpu.max", "max 100000");
  EXPECT_TRUE(std::isinf(cpu_quota(root)));
  write("sys/fs/cgroup/pods/a:b/cpu.max", "400000 100000");
  EXPECT_EQ(cpu_quota(root), 4);
  write("sys/fs/cgroup/pods/cpu.max", "125000 50000");
  EXPECT_EQ(cpu_quota(root), 2.5);
}

TEST_F(CpuQuota, IsAtTheTopOfAV2Namespace) {
  write("proc/self/mountinfo", "30 2 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw,nsdelegate");
  write("proc/self/cgroup", "0::/");
  write("sys/fs/cgroup/cpu.max", "50000 100000");
  EXPECT_EQ(cpu_quota(root), 0.5);
}

TEST_F(CpuQuota, IsUnderV1sCpuControllerWhereAContainerMountsItsOwnGroup) {
  write("proc/self/mountinfo",
        "35 2 0:30 /docker/1f /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "36 2 0:31 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
        "37 2 0:31 /docker/2e /mnt/neighbour ro - cgroup cgroup rw,cpu,cpuacct\n"
        "38 2 0:32 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw");
  write("proc/self/cgroup", "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f/job\n0::/");
  write_v1("sys/fs/cgroup/cpuset", 1000);
  write_v1("mnt/neighbour", 1000);
  write_v1("sys/fs/cgroup/cpu,cpuacct", 300000);
  write_v1("sys/fs/cgroup/cpu,cpuacct/job", -1);
  EXPECT_EQ(cpu_quota(root), 3);
  write_v1("sys/fs/cgroup/cpu,cpuacct/job", 200000);
  EXPECT_EQ(cpu_quota(root), 2);
}

TEST_F(CpuQuota, IsAbsentWhereFilesAreMissingOrGarbled) {
  EXPECT_TRUE(std::isinf(cpu_quota(root)));
  write("proc/self/mountinfo", "\n- -\n30 2 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw");
  EXPECT_TRUE(std::isinf(cpu_quota(root)));
  write("proc/self/cgroup", "0::/");
  for (const char* text : {"", "5", "100000 0", "plenty"}) {
    write("sys/fs/cgroup/cpu.max", text);
    EXPECT_TRUE(std::isinf(cpu_quota(root))) << text;
  }
}

using FastCores = CpuQuota;

TEST_F(FastCores, AreAllButTheLittleOnes) {
  const int all = available_cores({}, INFINITY);
  const auto rank = [&](int cpu, int capacity) {
    write("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpu_capacity",
          std::to_string(capacity));
  };
  EXPECT_EQ(fast_cores(root), all);
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  const int big = sched_getcpu();
  for (const int others : {414, 870}) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &own)) rank(cpu, cpu == big ? 1024 : others);
    }
    EXPECT_EQ(fast_cores(root), others == 414 ? 1 : all);
  }
}

TEST(AvailableCores, AreWhatTheQuotaPaysForInFullAndAtLeastOne) {
  const std::vector cpus{0, 1, 2, 3};
  EXPECT_EQ(available_cores(cpus, 0.5), 1);
  EXPECT_EQ(available_cores(cpus, 2.5), 2);
  EXPECT_EQ(available_cores(cpus, INFINITY), 4);
  EXPECT_EQ(available_cores({}, 1), 1);
}

}  // namespace
}  // namespace ferrule
