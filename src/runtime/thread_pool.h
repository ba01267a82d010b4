#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "base/float_mode.h"
#include "base/memory.h"
#include "runtime/cpus.h"

namespace ferrule {

/// Runs loops on a few threads. Callers that share a pool take turns, a Burst at a time.
///
/// A loop ends when its tasks are done, not when every worker has reported in. So a worker that is
/// still waking, or whose core another process has taken, delays nothing but a task that it holds.
///
/// Threads do not survive `fork`, so a child starts workers of its own when it first needs them.
class ThreadPool {
  class Crew;

 public:
  static constexpr int kMaxThreads = 256;

  /// What becomes of threads beyond the available cores, which could only take turns on them.
  enum class Surplus : uint8_t { kDropped, kStarted };
  /// kDropped, unless FERRULE_OVERSUBSCRIBE is 1.
  static Surplus usual_surplus();

  /// `threads` counts the caller. 0 means one for each of `cpus`, or with none for each available
  /// core but the little ones, for which every barrier would wait. `cpus` are dealt out to the
  /// threads in turn, and each thread then runs only on its own.
  explicit ThreadPool(int threads, std::span<const int> cpus = {},
                      Surplus surplus = usual_surplus());
  ~ThreadPool();

  int threads() const { return threads_; }

  /// The span of one inference. Within it, workers spin between loops, so that a barrier costs no
  /// system call, and every thread flushes denormals to zero. They sleep soon after it, unless
  /// another follows. The caller is thread 0, and gets its own CPUs and float mode back at the end.
  ///
  /// Bursts of one pool must not nest, unless it has a single thread: those never wait.
  class Burst {
   public:
    explicit Burst(ThreadPool& pool);
    ~Burst();
    Burst(const Burst&) = delete;
    Burst& operator=(const Burst&) = delete;

    /// Calls `body(task, thread)` for each task below `count`, and rethrows the first exception. No
    /// two calls at once have the same `thread`, which is below `threads()`. Each thread starts on
    /// its own contiguous share, the same in every loop, and then steals from the ends of others'.
    template <class Body>
    void for_each(int64_t count, Body body) {
      if (count == 1 || crew_ == nullptr) {
        for (int64_t task = 0; task < count; ++task) body(task, 0);
        return;
      }
      run(count, &body, [](void* erased, int64_t task, int thread) {
        (*static_cast<Body*>(erased))(task, thread);
      });
    }

   private:
    void run(int64_t count, void* body, void (*call)(void*, int64_t, int));

    Crew* crew_;
    std::unique_lock<std::mutex> turn_;
    ScopedAffinity affinity_;
    ScopedFloatMode float_mode_{Denormals::kFlush};
  };

 private:
  /// This process's workers, or null for a single thread.
  Crew* crew();

  int threads_;
  std::vector<cpu_set_t> affinities_;  ///< One for each thread, or none.
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace ferrule
