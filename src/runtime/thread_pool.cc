#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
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

/// How long workers stay awake after a burst. Waking one costs the caller a system call, and the
/// worker tens of microseconds, which is all the time that a small model takes.
constexpr std::chrono::microseconds kLinger(100);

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

int thread_count(int wanted, std::span<const int> cpus, ThreadPool::Surplus surplus) {
  if (wanted < 0 || wanted > ThreadPool::kMaxThreads) {
    fail(Fault::kArgument, "{} threads is outside the range 0 to {}", wanted,
         ThreadPool::kMaxThreads);
  }
  if (wanted == 0) {
    const int cores = std::min(available_cores(cpus), ThreadPool::kMaxThreads);
    return cpus.empty() ? std::min(cores, fast_cores()) : cores;
  }
  if (wanted == 1 || surplus == ThreadPool::Surplus::kStarted) return wanted;
  // Whoever names a count may use the last fraction of a quota.
  return std::min(wanted, available_cores(cpus, std::ceil(cpu_quota())));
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
  void rest() { state_.store(State::kResting, std::memory_order_relaxed); }

 private:
  enum class State : int { kResting, kSpinning, kStopping };

  /// Tasks that nobody has taken yet. Whoever takes one keeps the loop from ending until it is
  /// reported done, and so may read the other fields. A worker waits on its own share, so that one
  /// cache line brings it the news and all that it needs to start.
  struct alignas(kCacheLine) Share {
    struct alignas(uint64_t) Range {
      uint32_t begin = 0;
      uint32_t end = 0;
    };
    std::optional<uint32_t> take(bool from_front);
    std::atomic<Range> range;
    std::atomic<uint32_t> loop = 0;  ///< Counts those that have started.
    void* body = nullptr;
    Call call = nullptr;
  };

  int threads() const { return static_cast<int>(shares_.size()); }
  void start_worker(int thread);
  void work(int thread);
  void await_burst();
  int64_t drain(int share, int thread);
  void stop();

  int fork_depth_ = fork_depth;
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;

  alignas(kCacheLine) std::atomic<State> state_ = State::kResting;

  /// The tasks that workers have done, in all loops. Only they write it.
  alignas(kCacheLine) std::atomic<int64_t> reported_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr failure_;

  alignas(kCacheLine) std::mutex turn_;
  uint32_t loops_ = 0;
  int64_t delegated_ = 0;  ///< The tasks that workers have taken, in all loops.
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
  // Rounded up, since the caller starts first.
  const auto boundary = [&](int thread) {
    return static_cast<uint32_t>((count * thread + threads() - 1) / threads());
  };
  ++loops_;
  for (int i = 0; i < threads(); ++i) {
    Share& share = shares_[i];
    share.body = body;
    share.call = call;
    share.range.store({boundary(i), boundary(i + 1)}, std::memory_order_release);
    share.loop.store(loops_, std::memory_order_release);
  }
  if (state_.load(std::memory_order_relaxed) == State::kResting) {
    state_ = State::kSpinning;
    state_.notify_all();
  }

  delegated_ += count;
  const auto finished = [&] { return reported_.load(std::memory_order_acquire) == delegated_; };
  for (int i = 0; i < threads() && (i == 0 || !finished()); ++i) delegated_ -= drain(i, 0);
  spin_until(finished);
  if (!failure_) return;
  failed_.clear();
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::Crew::work(int thread) {
  const ScopedFloatMode float_mode(Denormals::kFlush);
  const std::atomic<uint32_t>& loop = shares_[thread].loop;
  for (await_burst(); state_ != State::kStopping; await_burst()) {
    const uint32_t seen = loop;
    for (int i = 0; i < threads(); ++i) {
      const int64_t done = drain((thread + i) % threads(), thread);
      if (done > 0) reported_.fetch_add(done, std::memory_order_release);
    }
    spin_until([&] { return loop != seen || state_ != State::kSpinning; });
  }
}

void ThreadPool::Crew::await_burst() {
  using Clock = std::chrono::steady_clock;
  if (state_ != State::kResting) return;
  const Clock::time_point bedtime = Clock::now() + kLinger;
  spin_until([&] { return state_ != State::kResting || Clock::now() > bedtime; });
  state_.wait(State::kResting);
}

/// Does what is left of a share, and returns how many tasks that was.
int64_t ThreadPool::Crew::drain(int share, int thread) {
  Share& tasks = shares_[share];
  int64_t done = 0;
  while (const auto task = tasks.take(share == thread)) {
    try {
      tasks.call(tasks.body, *task, thread);
    } catch (...) {
      if (!failed_.test_and_set()) failure_ = std::current_exception();
    }
    ++done;
  }
  return done;
}

void ThreadPool::Crew::stop() {
  state_ = State::kStopping;
  state_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

ThreadPool::Surplus ThreadPool::usual_surplus() {
  const char* setting = std::getenv("FERRULE_OVERSUBSCRIBE");
  return setting != nullptr && std::string_view(setting) == "1" ? Surplus::kStarted
                                                                : Surplus::kDropped;
}

ThreadPool::ThreadPool(int threads, std::span<const int> cpus, Surplus surplus)
    : threads_(thread_count(threads, cpus, surplus)), affinities_(deal_cpus(cpus, threads_)) {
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
  if (crew_ != nullptr) crew_->rest();
}

void ThreadPool::Burst::run(int64_t count, void* body, Crew::Call call) {
  crew_->run(count, body, call);
}

}  // namespace ferrule
