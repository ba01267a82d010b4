#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>

struct pthreadpool;

namespace ferrule {

/// The cores that this process may run on.
int available_cores();

/// Workers spin between the loops of one run, so that a barrier costs no system call, and sleep
/// after `rest`. One caller at a time.
class ThreadPool {
 public:
  /// `threads` counts the caller.
  explicit ThreadPool(int threads);

  int threads() const { return threads_; }

  /// Calls `body(task, thread)` for each task below `count`, with denormals flushed to zero, and
  /// rethrows the first exception. No two calls at once have the same `thread`, which is below
  /// `threads()`. Each thread starts on its own contiguous share, then steals from the others'.
  template <class Body>
  void for_each(int64_t count, Body body) {
    run(count, &body, [](void* erased, int64_t task, int thread) {
      (*static_cast<Body*>(erased))(task, thread);
    });
  }

  void rest();

 private:
  using Call = void (*)(void* body, int64_t task, int thread);

  void run(int64_t count, void* body, Call call);
  void run_task(int64_t task);
  int thread_index();

  int threads_;
  std::unique_ptr<pthreadpool, void (*)(pthreadpool*)> pool_;
  bool spinning_ = true;
  std::atomic<int> numbered_workers_ = 0;

  // The loop in progress.
  std::thread::id caller_;
  void* body_ = nullptr;
  Call call_ = nullptr;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

}  // namespace ferrule
