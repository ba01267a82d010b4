#pragma once

#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/program.h"

namespace ferrule {

/// Runs the routines of one program, for one thread at a time. It keeps the plans that it used
/// last: about four for a large model, and more for small ones.
class Executor final : private Caller {
 public:
  Executor(Program& program, const Backend& backend, ThreadPool& pool, Target target,
           int64_t max_iterations);

  /// Gets the model's segments ready for these arguments, as far as their types are known without a
  /// run. Gives the last of them, which lasts until the next call.
  const CompiledSegment& prepare(Types types);

  /// Replaces `values`, the model's arguments, by its results. Each tensor in `given` that is not
  /// empty receives the result at its position.
  void run(std::vector<Tensor>& values, Tensors given);

  const Target& target() const { return target_; }
  /// That of the model's first segment, when it was last compiled.
  const PlanOrigin& origin() const { return origin_; }

  /// Whether later runs time their steps. Each call discards the times so far.
  void set_timed(bool timed);

  /// Where the layers ran in the last run, or will in the segments last prepared, with the median
  /// times of the timed runs.
  Placement placement() const;

 private:
  /// A segment, and what this executor keeps for it.
  struct Slot {
    std::shared_ptr<const CompiledSegment> segment;
    std::vector<std::vector<Tensor>> spare_outputs;
    int64_t last_run = -1;
    int64_t executions = 0;  ///< In that run.
    /// For each timed run: the time of each step, and then of the interlude.
    std::vector<std::vector<double>> ms;
  };
  using Slots = std::list<std::shared_ptr<Slot>>;

  /// The slots of one routine, oldest first. Loops go round them in that order, so a search starts
  /// where the last one ended.
  struct Variants {
    std::vector<Slots::iterator> slots;
    size_t last_found = 0;
  };

  std::vector<Tensor> call(const std::shared_ptr<const Routine>& routine,
                           Tensors arguments) override;
  void iterate(int64_t count) override;

  void execute(std::shared_ptr<const Routine> routine, std::vector<Tensor>& values, Tensors given);
  std::span<double> begin_execution(Slot& slot);
  Tensor output_for(Slot& slot, size_t index) const;
  std::vector<Tensor> run_interlude(const CompiledSegment& segment, Tensors values,
                                    std::span<double> ms);

  template <class Takes>
  std::shared_ptr<Slot> find(const Routine* routine, Takes takes);
  std::shared_ptr<Slot> add(const std::shared_ptr<const Routine>& routine, Types types,
                            Tensors values);
  void evict();

  Program& program_;
  const Backend& backend_;
  ThreadPool& pool_;
  Target target_;
  int64_t max_iterations_;

  Slots slots_;  ///< The most recently used first.
  std::unordered_map<const Routine*, Variants> variants_;
  int64_t held_bytes_ = 0;
  int64_t largest_bytes_ = 0;
  PlanMemory memory_;
  PlanOrigin origin_;

  /// Lasts through a run, so that workers stay awake between plans, but not while compiling.
  std::optional<ThreadPool::Burst> burst_;
  int64_t run_ = 0;
  int64_t last_cleared_ = 0;
  int64_t placed_run_ = 0;  ///< The last that got as far as a plan.
  int64_t iterations_ = 0;
  bool timed_ = false;
  double called_ms_ = 0;  ///< Spent in calls, by the interlude that is running.
};

}  // namespace ferrule
