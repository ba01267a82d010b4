#include "runtime/thread_pool.h"

#include <gtest/gtest.h>

#include <latch>
#include <limits>
#include <thread>

#include "base/error.h"

namespace ferrule {
namespace {

std::vector<int> own_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

/// Where each of the pool's threads may run.
std::vector<std::vector<int>> cpus_by_thread(ThreadPool& pool) {
  std::vector<std::vector<int>> cpus(pool.threads());
  std::latch all(pool.threads());
  ThreadPool::Burst(pool).for_each(pool.threads(), [&](int64_t /*task*/, int thread) {
    all.arrive_and_wait();
    cpus[thread] = own_cpus();
  });
  return cpus;
}

TEST(ThreadPool, RunsEachTaskOnceAndNeverSharesAThreadIndex) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    std::vector<std::atomic_flag> busy(threads);
    for (int round = 0; round < 50; ++round) {
      ThreadPool::Burst burst(pool);
      for (const int count : {0, 1, 2, 5, 300}) {
        std::vector<int> runs(count);
        burst.for_each(count, [&](int64_t task, int thread) {
          EXPECT_FALSE(busy.at(thread).test_and_set());
          ++runs[task];
          busy[thread].clear();
        });
        ASSERT_EQ(runs, std::vector<int>(count, 1));
      }
    }
  }
}

TEST(ThreadPool, WorkersWakeForEveryBurstAndFlushDenormalsOnlyWithinIt) {
  volatile float least_normal = std::numeric_limits<float>::min();
  ThreadPool pool(3);
  for (int round = 0; round < 10; ++round) {
    std::latch all_three(3);
    ThreadPool::Burst(pool).for_each(3, [&](int64_t /*task*/, int /*thread*/) {
      all_three.arrive_and_wait();
      EXPECT_EQ(least_normal / 2, 0);
    });
    EXPECT_GT(least_normal / 2, 0);
  }
}

TEST(ThreadPool, CallersTakeTurns) {
  ThreadPool pool(2);
  int64_t bursts = 0;
  const auto call = [&] {
    for (int round = 0; round < 200; ++round) {
      ThreadPool::Burst burst(pool);
      const int64_t before = bursts;
      std::atomic<int64_t> sum = 0;
      burst.for_each(5, [&](int64_t task, int) { sum += task; });
      EXPECT_EQ(sum, 10);
      bursts = before + 1;
    }
  };
  std::thread other(call);
  call();
  other.join();
  EXPECT_EQ(bursts, 400);
}

TEST(ThreadPool, DealsItsCpusToItsThreadsAndGivesTheCallerItsOwnBack) {
  using Hands = std::vector<std::vector<int>>;
  const std::vector<int> all = own_cpus();
  if (all.size() < 2) GTEST_SKIP() << "needs two CPUs";
  const int a = all[0];
  const int b = all[1];
  ThreadPool three(3, std::vector{b, a});
  EXPECT_EQ(cpus_by_thread(three), (Hands{{b}, {a}, {b}}));
  ThreadPool one(1, std::vector{a, b});
  EXPECT_EQ(cpus_by_thread(one), (Hands{{a, b}}));
  ThreadPool counted(0, std::vector{b});
  EXPECT_EQ(cpus_by_thread(counted), (Hands{{b}}));
  EXPECT_EQ(own_cpus(), all);
  EXPECT_THROW(ThreadPool(2, std::vector{a, a}), Error);
}

TEST(ThreadPool, RethrowsAndCarriesOn) {
  ThreadPool pool(2);
  ThreadPool::Burst burst(pool);
  EXPECT_THROW(burst.for_each(9, [](int64_t task, int) { require(task < 7, "late"); }), Error);
  std::atomic<int64_t> sum = 0;
  burst.for_each(5, [&](int64_t task, int) { sum += task; });
  EXPECT_EQ(sum, 10);
}

}  // namespace
}  // namespace ferrule
