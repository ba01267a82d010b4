#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

#include "base/memory.h"

namespace ferrule {

/// The cores that this process may run on.
int available_cores();

/// Runs loops on a few threads, for one caller at a time.
///
/// A loop ends when its tasks are done, not when every worker has reported in. So a worker that is
/// still waking, or whose core another process has taken, delays nothing but a task that it holds.
class ThreadPool {
 public:
  /// `threads` counts the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  /// The span of one inference. Within it, workers spin between loops, so that a barrier costs no
  /// system call, and every thread flushes denormals to zero. Outside it they sleep.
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
      if (count == 1 || pool_.threads() == 1) {
        for (int64_t task = 0; task < count; ++task) body(task, 0);
        return;
      }
      pool_.run(count, &body, [](void* erased, int64_t task, int thread) {
        (*static_cast<Body*>(erased))(task, thread);
      });
    }

   private:
    ThreadPool& pool_;
    uint64_t callers_float_mode_;
  };

 private:
  enum class State : int { kAsleep, kSpinning, kStopping };
  using Call = void (*)(void* body, int64_t task, int thread);

  /// Tasks that nobody has taken yet. Whoever takes one keeps the loop from ending until it is
  /// done, and so may read the loop's other fields.
  struct alignas(kCacheLine) Share {
    struct alignas(uint64_t) Range {
      uint32_t begin = 0;
      uint32_t end = 0;
    };
    std::optional<uint32_t> take(bool from_front);
    std::atomic<Range> range;
  };

  void run(int64_t count, void* body, Call call);
  void work(int thread);
  void drain(int thread);
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;

  alignas(kCacheLine) std::atomic<State> state_ = State::kAsleep;
  std::atomic<uint32_t> loops_started_ = 0;
  void* body_ = nullptr;
  Call call_ = nullptr;

  alignas(kCacheLine) std::atomic<int64_t> unfinished_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

}  // namespace ferrule
