#include "runtime/thread_pool.h"

#include <sched.h>

#include <system_error>
#include <utility>

#include "base/error.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ferrule {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kFlushDenormals = 0x8040;
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
void relax() { _mm_pause(); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushDenormals = 1U << 24;
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
void relax() { asm volatile("isb"); }
#else
constexpr uint64_t kFlushDenormals = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t /*mode*/) {}
void relax() {}
#endif

/// A wait this long, some tens of microseconds, suggests that the awaited thread needs our core.
constexpr int kSpinsBeforeYielding = 2000;

template <class Condition>
void spin_until(Condition condition) {
  for (int spins = 0; !condition(); ++spins) {
    if (spins < kSpinsBeforeYielding) {
      relax();
    } else {
      std::this_thread::yield();
      spins = 0;
    }
  }
}

}  // namespace

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  try {
    for (int i = 1; i < threads; ++i) workers_.emplace_back(&ThreadPool::work, this, i);
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

ThreadPool::Burst::Burst(ThreadPool& pool) : pool_(pool), callers_float_mode_(float_mode()) {
  set_float_mode(callers_float_mode_ | kFlushDenormals);
}

ThreadPool::Burst::~Burst() {
  pool_.state_ = State::kAsleep;
  set_float_mode(callers_float_mode_);
}

std::optional<uint32_t> ThreadPool::Share::take(bool from_front) {
  Range seen = range.load(std::memory_order_relaxed);
  while (seen.begin < seen.end) {
    const Range rest =
        from_front ? Range{seen.begin + 1, seen.end} : Range{seen.begin, seen.end - 1};
    if (range.compare_exchange_weak(seen, rest, std::memory_order_acquire)) {
      return from_front ? seen.begin : rest.end;
    }
  }
  return {};
}

void ThreadPool::run(int64_t count, void* body, Call call) {
  body_ = body;
  call_ = call;
  unfinished_.store(count, std::memory_order_relaxed);
  const auto boundary = [&](int thread) {
    return static_cast<uint32_t>(count * thread / threads());
  };
  for (int i = 0; i < threads(); ++i) {
    shares_[i].range.store({boundary(i), boundary(i + 1)}, std::memory_order_release);
  }
  loops_started_.fetch_add(1, std::memory_order_release);
  if (state_.load(std::memory_order_relaxed) == State::kAsleep) {
    state_ = State::kSpinning;
    state_.notify_all();
  }

  drain(0);
  spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
  if (!failure_) return;
  failed_.clear();
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::work(int thread) {
  set_float_mode(float_mode() | kFlushDenormals);
  while (state_ != State::kStopping) {
    state_.wait(State::kAsleep);
    const uint32_t seen = loops_started_.load(std::memory_order_acquire);
    drain(thread);
    spin_until([&] { return loops_started_ != seen || state_ != State::kSpinning; });
  }
}

void ThreadPool::drain(int thread) {
  int64_t done = 0;
  for (int i = 0; i < threads(); ++i) {
    while (const auto task = shares_[(thread + i) % threads()].take(i == 0)) {
      try {
        call_(body_, *task, thread);
      } catch (...) {
        if (!failed_.test_and_set()) failure_ = std::current_exception();
      }
      ++done;
    }
  }
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::stop() {
  state_ = State::kStopping;
  state_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

}  // namespace ferrule
