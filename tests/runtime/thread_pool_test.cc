#include "runtime/thread_pool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <latch>
#include <limits>
#include <thread>

#include "base/error.h"

namespace ferrule {
namespace {

constexpr auto kStarted = ThreadPool::Surplus::kStarted;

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
    ThreadPool pool(threads, {}, kStarted);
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
  ThreadPool pool(3, {}, kStarted);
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
  ThreadPool pool(2, {}, kStarted);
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
  ThreadPool three(3, std::vector{b, a}, kStarted);
  EXPECT_EQ(cpus_by_thread(three), (Hands{{b}, {a}, {b}}));
  ThreadPool one(1, std::vector{a, b});
  EXPECT_EQ(cpus_by_thread(one), (Hands{{a, b}}));
  ThreadPool counted(0, std::vector{b});
  EXPECT_EQ(cpus_by_thread(counted), (Hands{{b}}));
  EXPECT_EQ(own_cpus(), all);
  EXPECT_THROW(ThreadPool(2, std::vector{a, a}), Error);
}

TEST(ThreadPool, DropsThreadsBeyondItsCores) {
  const auto dropped = ThreadPool::Surplus::kDropped;
  const std::vector<int> all = own_cpus();
  EXPECT_LE(ThreadPool(ThreadPool::kMaxThreads, {}, dropped).threads(), std::ssize(all));
  EXPECT_EQ(ThreadPool(4, std::span(all).first(1), dropped).threads(), 1);
  EXPECT_EQ(ThreadPool(4, std::span(all).first(1), kStarted).threads(), 4);
}

TEST(ThreadPool, WorkersFallAsleepAfterABurst) {
  ThreadPool pool(2, {}, kStarted);
  std::latch both(2);
  pid_t worker = 0;
  ThreadPool::Burst(pool).for_each(2, [&](int64_t /*task*/, int thread) {
    if (thread == 1) worker = gettid();
    both.arrive_and_wait();
  });
  const auto asleep = [&] {
    std::string status;
    getline(std::ifstream(fmt::format("/proc/self/task/{}/status", worker)), status, '\0');
    return status.find("S (sleeping)") != std::string::npos;
  };
  for (int looks = 0; looks < 30'000 && !asleep(); ++looks) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_TRUE(asleep());
}

TEST(ThreadPool, OthersTakeOverTheShareOfASlowThread) {
  constexpr int kTasks = 40;
  for (const int slow : {0, 1}) {
    ThreadPool pool(2, {}, kStarted);
    std::latch all_begun(kTasks);
    std::atomic<int> done_by_slow = 0;
    ThreadPool::Burst(pool).for_each(kTasks, [&](int64_t /*task*/, int thread) {
      all_begun.count_down();
      if (thread != slow) return;
      all_begun.wait();
      ++done_by_slow;
    });
    EXPECT_LE(done_by_slow, 1);
  }
}

TEST(ThreadPool, RethrowsAndCarriesOn) {
  ThreadPool pool(2, {}, kStarted);
  ThreadPool::Burst burst(pool);
  EXPECT_THROW(burst.for_each(9, [](int64_t task, int) { require(task < 7, "late"); }), Error);
  std::atomic<int64_t> sum = 0;
  burst.for_each(5, [&](int64_t task, int) { sum += task; });
  EXPECT_EQ(sum, 10);
}

}  // namespace
}  // namespace ferrule
