#include "runtime/thread_pool.h"

#include <gtest/gtest.h>

#include <latch>
#include <limits>

#include "base/error.h"

namespace ferrule {
namespace {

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
