#include "runtime/plan.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace ferrule {

Plan::Plan(const Graph& graph, int threads) : inputs_(graph.inputs.size()), threads_(threads) {
  for (size_t i = 0; i < inputs_ + graph.outputs.size(); ++i) add_buffer(nullptr, 0);
}

BufferId Plan::add_temporary(int64_t bytes) { return add_buffer(nullptr, bytes); }

BufferId Plan::add_constant(Tensor tensor) {
  return add_buffer(constants_.emplace_back(std::move(tensor)).data(), 0);
}

BufferId Plan::add_buffer(std::byte* address, int64_t arena_bytes) {
  addresses_.push_back(address);
  lifetimes_.push_back({arena_bytes, std::numeric_limits<int64_t>::max(), -1});
  return static_cast<BufferId>(addresses_.size() - 1);
}

void Plan::add_step(std::unique_ptr<Step> step, StepInfo info, std::span<const BufferId> uses) {
  for (const BufferId buffer : uses) {
    lifetimes_[buffer].first = std::min(lifetimes_[buffer].first, std::ssize(steps_));
    lifetimes_[buffer].last = std::ssize(steps_);
  }
  scratch_bytes_ = std::max(scratch_bytes_, round_up(step->scratch_bytes(), kCacheLine));
  steps_.push_back(std::move(step));
  infos_.push_back(std::move(info));
}

void Plan::require_workspace(const Graph& graph, int64_t limit) const {
  if (threads_ * scratch_bytes_ <= limit) return;
  const auto largest = std::ranges::max_element(steps_, {}, &Step::scratch_bytes);
  const StepInfo& info = infos_[largest - steps_.begin()];
  fail(
      Fault::kArgument,
      "{}: its kernel {} does not fit a workspace of {} bytes; the least that works on {} thread{} "
      "is {}",
      graph.describe(info.layers.front()), info.kernel, limit, threads_, threads_ == 1 ? "" : "s",
      threads_ * scratch_bytes_);
}

void Plan::seal() {
  std::vector<size_t> used;
  std::vector<Lifetime> lifetimes;
  for (size_t buffer = 0; buffer < lifetimes_.size(); ++buffer) {
    if (lifetimes_[buffer].bytes == 0 || lifetimes_[buffer].last < 0) continue;
    used.push_back(buffer);
    lifetimes.push_back(lifetimes_[buffer]);
  }
  const ArenaLayout layout = plan_arena(lifetimes);
  arena_bytes_ = layout.bytes;
  for (size_t i = 0; i < used.size(); ++i) arena_offsets_.emplace_back(used[i], layout.offsets[i]);
}

void Plan::reserve(PlanMemory& memory) const {
  memory.addresses_.reserve(addresses_.size());
  const int64_t size = arena_bytes_ + threads_ * scratch_bytes_;
  if (memory.bytes_ && memory.size_ >= size) return;
  memory.bytes_.reset();
  memory.bytes_ = allocate_bytes(size);
  memory.size_ = size;
}

void Plan::run(Tensors inputs, Tensors outputs, PlanMemory& memory, ThreadPool::Burst& burst,
               std::span<double> step_ms) const {
  using Clock = std::chrono::steady_clock;
  reserve(memory);
  std::vector<std::byte*>& addresses = memory.addresses_ = addresses_;
  for (const auto& [buffer, offset] : arena_offsets_)
    addresses[buffer] = memory.bytes_.get() + offset;
  for (size_t i = 0; i < inputs.size(); ++i) addresses[input(i)] = inputs[i].data();
  for (size_t i = 0; i < outputs.size(); ++i) addresses[output(i)] = outputs[i].data();
  std::byte* const scratch = memory.bytes_.get() + arena_bytes_;

  for (size_t i = 0; i < steps_.size(); ++i) {
    const Clock::time_point start = step_ms.empty() ? Clock::time_point{} : Clock::now();
    burst.for_each(steps_[i]->tasks(), [&, &step = *steps_[i]](int64_t task, int thread) {
      step.run(task, {addresses.data(), scratch + thread * scratch_bytes_});
    });
    if (step_ms.empty()) continue;
    step_ms[i] += std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }
}

}  // namespace ferrule
