#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "runtime/arena.h"
#include "runtime/placement.h"
#include "runtime/thread_pool.h"

namespace ferrule {

/// Memory that a plan's steps share: a part of the arena, a constant, or an input or output.
using BufferId = int32_t;

/// What a task may touch.
struct Workspace {
  std::byte* const* buffers = nullptr;  ///< By BufferId.
  std::byte* scratch = nullptr;         ///< This thread's own, on a cache line.
  /// Within a step that holds only a band of some results: where each would start, were it
  /// whole.
  const uintptr_t* bands = nullptr;
};

/// Work between two barriers, cut into tasks that may run at once and in any order.
class Step {
 public:
  virtual ~Step() = default;
  virtual int64_t tasks() const = 0;
  virtual int64_t scratch_bytes() const { return 0; }
  virtual void run(int64_t task, const Workspace& workspace) const = 0;
};

/// Memory for running plans, one at a time. It grows to fit the largest.
class PlanMemory {
 private:
  friend class Plan;
  std::shared_ptr<std::byte> bytes_;  ///< The arena, then each thread's scratch.
  int64_t size_ = 0;
  std::vector<std::byte*> addresses_;  ///< By BufferId.
};

/// A compiled graph: steps in a fixed order, over memory that is planned once.
///
/// A backend declares buffers, appends steps, and calls `seal`. After that the plan is immutable,
/// and any number of threads may run it at once, each in a PlanMemory of its own.
class Plan {
 public:
  Plan(const Graph& graph, int threads);

  /// The caller's dense tensors, in the graph's order.
  BufferId input(size_t index) const { return static_cast<BufferId>(index); }
  BufferId output(size_t index) const { return static_cast<BufferId>(inputs_ + index); }

  /// Memory in the arena, which lasts from the first step that uses it to the last.
  BufferId add_temporary(int64_t bytes);
  BufferId add_constant(Tensor tensor);
  void add_step(std::unique_ptr<Step> step, StepInfo info, std::span<const BufferId> uses);
  /// Throws if all the threads' scratch is over `limit` bytes, naming the layer that needs most.
  void require_workspace(const Graph& graph, int64_t limit) const;
  void seal();

  /// Grows `memory` to fit. After that `run` allocates nothing, except inside reference kernels.
  void reserve(PlanMemory& memory) const;

  /// The pool of `burst` has at most the threads that the plan was made for. The time of each step
  /// is added to `step_ms`, unless that is empty.
  void run(Tensors inputs, Tensors outputs, PlanMemory& memory, ThreadPool::Burst& burst,
           std::span<double> step_ms = {}) const;

  int threads() const { return threads_; }
  const std::vector<StepInfo>& steps() const { return infos_; }

 private:
  BufferId add_buffer(std::byte* address, int64_t arena_bytes);

  size_t inputs_;
  int threads_;
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<StepInfo> infos_;
  std::vector<Tensor> constants_;
  std::vector<Lifetime> lifetimes_;    ///< By BufferId; of no bytes unless in the arena.
  std::vector<std::byte*> addresses_;  ///< By BufferId; null but for constants.
  std::vector<std::pair<BufferId, int64_t>> arena_offsets_;
  int64_t arena_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace ferrule
