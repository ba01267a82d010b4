#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"

namespace ferrule {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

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

/// Greater in a child than in its parent. Unlike `getpid`, it costs no system call.
int fork_depth = 0;
[[maybe_unused]] const int kCountsForks = pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });

int thread_count(int wanted, std::span<const int> cpus) {
  if (wanted < 0 || wanted > ThreadPool::kMaxThreads) {
    fail(Fault::kArgument, "{} threads is outside the range 0 to {}", wanted,
         ThreadPool::kMaxThreads);
  }
  return wanted > 0 ? wanted : std::min(available_cores(cpus), ThreadPool::kMaxThreads);
}

}  // namespace

/// The workers of one process, and all that they share with the caller.
class ThreadPool::Crew {
 public:
  using Call = void (*)(void* body, int64_t task, int thread);

  Crew(int threads, std::span<const cpu_set_t> affinities);
  ~Crew() { stop(); }

  /// Whether the workers were left behind in a parent process. Such a crew can be neither used
  /// nor joined, so it is leaked.
  bool inherited() const { return fork_depth_ != fork_depth; }

  std::mutex& turn() { return turn_; }
  void run(int64_t count, void* body, Call call);
  void sleep() { state_ = State::kAsleep; }

 private:
  enum class State : int { kAsleep, kSpinning, kStopping };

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

  int threads() const { return static_cast<int>(shares_.size()); }
  void start_worker(int thread);
  void work(int thread);
  void drain(int thread);
  void stop();

  int fork_depth_ = fork_depth;
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;

  alignas(kCacheLine) std::atomic<State> state_ = State::kAsleep;
  std::atomic<uint32_t> loops_started_ = 0;
  void* body_ = nullptr;
  Call call_ = nullptr;

  alignas(kCacheLine) std::atomic<int64_t> unfinished_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr failure_;

  alignas(kCacheLine) std::mutex turn_;
};

ThreadPool::Crew::Crew(int threads, std::span<const cpu_set_t> affinities) : shares_(threads) {
  try {
    for (int i = 1; i < threads; ++i) {
      // A new thread inherits its creator's CPUs.
      const ScopedAffinity affinity(affinities.empty() ? nullptr : &affinities[i]);
      start_worker(i);
    }
  } catch (...) {
    stop();
    throw;
  }
}

void ThreadPool::Crew::start_worker(int thread) {
  try {
    workers_.emplace_back(&Crew::work, this, thread);
  } catch (const std::system_error& error) {
    fail(Fault::kSystem, "cannot start {} threads: {}", threads(), error.what());
  }
}

std::optional<uint32_t> ThreadPool::Crew::Share::take(bool from_front) {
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

void ThreadPool::Crew::run(int64_t count, void* body, Call call) {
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

void ThreadPool::Crew::work(int thread) {
  const ScopedFloatMode float_mode(Denormals::kFlush);
  while (state_ != State::kStopping) {
    state_.wait(State::kAsleep);
    const uint32_t seen = loops_started_.load(std::memory_order_acquire);
    drain(thread);
    spin_until([&] { return loops_started_ != seen || state_ != State::kSpinning; });
  }
}

void ThreadPool::Crew::drain(int thread) {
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

void ThreadPool::Crew::stop() {
  state_ = State::kStopping;
  state_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

ThreadPool::ThreadPool(int threads, std::span<const int> cpus)
    : threads_(thread_count(threads, cpus)), affinities_(deal_cpus(cpus, threads_)) {
  if (threads_ > 1) crew_ = new Crew(threads_, affinities_);
}

ThreadPool::~ThreadPool() {
  const Crew* crew = crew_;
  if (crew != nullptr && !crew->inherited()) delete crew;
}

ThreadPool::Crew* ThreadPool::crew() {
  Crew* crew = crew_;
  if (crew == nullptr || !crew->inherited()) return crew;
  auto fresh = std::make_unique<Crew>(threads_, affinities_);
  return crew_.compare_exchange_strong(crew, fresh.get()) ? fresh.release() : crew;
}

ThreadPool::Burst::Burst(ThreadPool& pool)
    : crew_(pool.crew()),
      turn_(crew_ != nullptr ? std::unique_lock(crew_->turn()) : std::unique_lock<std::mutex>()),
      affinity_(pool.affinities_.empty() ? nullptr : &pool.affinities_.front()) {}

ThreadPool::Burst::~Burst() {
  if (crew_ != nullptr) crew_->sleep();
}

void ThreadPool::Burst::run(int64_t count, void* body, Crew::Call call) {
  crew_->run(count, body, call);
}

}  // namespace ferrule
