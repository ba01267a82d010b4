#include "runtime/thread_pool.h"

#include <pthreadpool.h>
#include <sched.h>

#include <utility>

#include "base/error.h"

namespace ferrule {

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

ThreadPool::ThreadPool(int threads)
    : threads_(threads), pool_(pthreadpool_create(threads), pthreadpool_destroy) {
  require(pool_ != nullptr, "cannot start {} threads", threads);
  rest();
}

void ThreadPool::rest() {
  if (!std::exchange(spinning_, false)) return;
  pthreadpool_parallelize_1d(
      pool_.get(), [](void*, size_t) {}, nullptr, threads_, PTHREADPOOL_FLAG_YIELD_WORKERS);
}

void ThreadPool::run(int64_t count, void* body, Call call) {
  caller_ = std::this_thread::get_id();
  body_ = body;
  call_ = call;
  spinning_ |= count > 1;
  pthreadpool_parallelize_1d(
      pool_.get(),
      [](void* self, size_t task) {
        static_cast<ThreadPool*>(self)->run_task(static_cast<int64_t>(task));
      },
      this, count, PTHREADPOOL_FLAG_DISABLE_DENORMALS);
  if (!failure_) return;
  failed_.clear();
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::run_task(int64_t task) {
  try {
    call_(body_, task, thread_index());
  } catch (...) {
    if (!failed_.test_and_set()) failure_ = std::current_exception();
  }
}

int ThreadPool::thread_index() {
  if (std::this_thread::get_id() == caller_) return 0;
  // A worker belongs to one pool for life, so it can keep the number that it draws first.
  thread_local const int index = ++numbered_workers_;
  return index;
}

}  // namespace ferrule
