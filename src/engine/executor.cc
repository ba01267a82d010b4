#include "engine/executor.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/memory.h"

namespace ferrule {
namespace {

using Clock = std::chrono::steady_clock;

double ms_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// Roughly what a segment costs to keep.
int64_t bytes_of(const CompiledSegment& segment) {
  constexpr int64_t kPerSegment = 8192;
  constexpr int64_t kPerLayer = 1024;
  return kPerSegment + kPerLayer * std::ssize(segment.layers) + segment.constant_bytes;
}

const Tensor& fetch(const Source& source, Tensors values) {
  return source.index ? values[*source.index] : source.constant;
}

/// For a segment whose interlude has results of known types.
std::vector<TensorType> arguments_of_sequel(const CompiledSegment& segment) {
  std::vector<TensorType> at_hand = segment.input_types;
  at_hand.insert(at_hand.end(), segment.output_types.begin(), segment.output_types.end());
  std::vector<TensorType> types;
  for (const Source& source : segment.sequel->carried) types.push_back(at_hand[*source.index]);
  std::ranges::copy(*segment.sequel->interlude.result_types, std::back_inserter(types));
  return types;
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

Executor::Executor(Program& program, const Backend& backend, ThreadPool& pool, Target target,
                   int64_t max_iterations)
    : program_(program),
      backend_(backend),
      pool_(pool),
      target_(std::move(target)),
      max_iterations_(max_iterations) {
  for (const Blob& file : program.model().blobs()) largest_bytes_ += std::ssize(file.bytes());
}

const CompiledSegment& Executor::prepare(Types types) {
  ++run_;
  std::shared_ptr<const Routine> routine = program_.entry().routine;
  std::vector<TensorType> later_types;
  while (true) {
    auto slot = find(routine.get(), [&](const auto& segment) { return segment.takes(types, {}); });
    if (!slot) slot = add(routine, types, {});
    placed_run_ = slot->last_run = run_;
    slot->executions = 1;
    const CompiledSegment& segment = *slot->segment;
    if (!segment.sequel || !segment.sequel->interlude.result_types) return segment;
    types = later_types = arguments_of_sequel(segment);
    routine = segment.sequel->rest;
  }
}

void Executor::run(std::vector<Tensor>& values, Tensors given) {
  ++run_;
  iterations_ = 0;
  try {
    execute(program_.entry().routine, values, given);
  } catch (...) {
    burst_.reset();
    throw;
  }
  burst_.reset();
}

std::vector<Tensor> Executor::call(const std::shared_ptr<const Routine>& routine,
                                   Tensors arguments) {
  const Clock::time_point start = timed_ ? Clock::now() : Clock::time_point{};
  const double earlier_ms = called_ms_;
  std::vector<Tensor> values(arguments.begin(), arguments.end());
  execute(routine, values, {});
  if (timed_) called_ms_ = earlier_ms + ms_since(start);
  return values;
}

void Executor::iterate(int64_t count) {
  require(count <= max_iterations_ - iterations_,
          "the loops of one run are over the limit of {} iterations", max_iterations_);
  iterations_ += count;
}

void Executor::execute(std::shared_ptr<const Routine> routine, std::vector<Tensor>& values,
                       Tensors given) {
  while (true) {
    auto slot = find(routine.get(), [&](const auto& segment) { return segment.takes(values); });
    if (!slot) {
      std::vector<TensorType> types(values.size());
      std::ranges::transform(values, types.begin(), &Tensor::type);
      slot = add(routine, types, values);
    }
    const CompiledSegment& segment = *slot->segment;
    const auto arguments = std::ssize(values);
    for (size_t i = 0; i < segment.output_types.size(); ++i) {
      const bool is_given = !segment.sequel && i < given.size() && given[i];
      values.push_back(is_given ? given[i] : output_for(*slot, i));
      const TensorType& type = segment.output_types[i];
      if (values.back().dtype() != type.dtype() || values.back().shape() != type.shape) {
        fail(Fault::kArgument, "output '{}' is {}, but its buffer is {}",
             program_.model().output_names()[i], to_string(type), to_string(values.back().type()));
      }
    }

    const std::span<double> ms = begin_execution(*slot);
    if (!burst_) burst_.emplace(pool_);
    const Tensors all = values;
    program_.require_files(&segment);
    segment.plan.run(all.first(arguments), all.subspan(arguments), memory_, *burst_, ms);
    program_.require_files(&segment);
    if (!segment.sequel) {
      values.erase(values.begin(), values.begin() + arguments);
      return;
    }

    std::vector<Tensor> next;
    for (const Source& source : segment.sequel->carried) next.push_back(fetch(source, all));
    for (Tensor& result : run_interlude(segment, all, ms)) next.push_back(std::move(result));
    values = std::move(next);
    routine = segment.sequel->rest;
  }
}

std::span<double> Executor::begin_execution(Slot& slot) {
  if (std::exchange(slot.last_run, run_) != run_) {
    slot.executions = 0;
    if (timed_) slot.ms.emplace_back(slot.segment->plan.steps().size() + 1);
  }
  ++slot.executions;
  placed_run_ = run_;
  return timed_ ? std::span(slot.ms.back()) : std::span<double>{};
}

Tensor Executor::output_for(Slot& slot, size_t index) const {
  // One being written, one that the caller still holds, and one more for a pipeline.
  constexpr size_t kMaxSpares = 3;
  slot.spare_outputs.resize(slot.segment->output_types.size());
  std::vector<Tensor>& spares = slot.spare_outputs[index];
  if (const auto free = std::ranges::find_if(spares, &Tensor::unique); free != spares.end()) {
    return *free;
  }
  if (spares.size() == kMaxSpares) spares.erase(spares.begin());
  const LockedAllocations locked(target_.lock_memory);
  return spares.emplace_back(slot.segment->output_types[index]);
}

std::vector<Tensor> Executor::run_interlude(const CompiledSegment& segment, Tensors values,
                                            std::span<double> ms) {
  const Interlude& interlude = segment.sequel.value().interlude;
  std::vector<Tensor> operands;
  operands.reserve(interlude.operands.size());
  for (const Source& source : interlude.operands) operands.push_back(fetch(source, values));

  const Clock::time_point start = timed_ ? Clock::now() : Clock::time_point{};
  called_ms_ = 0;
  try {
    std::vector<Tensor> results = interlude.work(operands, *this);
    if (timed_) ms.back() += ms_since(start) - called_ms_;
    return results;
  } catch (const Error& error) {
    const std::string layer = describe(segment.layers[interlude.layer]);
    if (std::string_view(error.what()).starts_with(layer)) throw;
    fail(error.fault(), "{}: {}", layer, error.what());
  }
}

template <class Takes>
std::shared_ptr<Executor::Slot> Executor::find(const Routine* routine, Takes takes) {
  const auto found = variants_.find(routine);
  if (found == variants_.end()) return nullptr;
  auto& [slots, last_found] = found->second;
  for (size_t i = 0; i < slots.size(); ++i) {
    const size_t index = (last_found + i) % slots.size();
    if (!takes(*(*slots[index])->segment)) continue;
    last_found = index;
    slots_.splice(slots_.begin(), slots_, slots[index]);
    return slots_.front();
  }
  return nullptr;
}

std::shared_ptr<Executor::Slot> Executor::add(const std::shared_ptr<const Routine>& routine,
                                              Types types, Tensors values) {
  burst_.reset();
  // Shapes have changed, so the outputs of plans that have fallen out of use may stay so.
  if (std::exchange(last_cleared_, run_) != run_) {
    for (const std::shared_ptr<Slot>& slot : slots_) {
      if (slot->last_run < run_ - 1) slot->spare_outputs.clear();
    }
  }
  if (const auto found = variants_.find(routine.get()); found != variants_.end()) {
    for (const Slots::iterator& slot : found->second.slots) (*slot)->spare_outputs.clear();
  }
  Slots fresh{
      std::make_shared<Slot>(program_.segment(routine, types, values, backend_, target_, pool_))};
  const CompiledSegment& segment = *fresh.front()->segment;
  if (routine == program_.entry().routine) origin_ = segment.origin;
  const LockedAllocations locked(target_.lock_memory);
  segment.plan.reserve(memory_);

  variants_[routine.get()].slots.push_back(fresh.begin());
  slots_.splice(slots_.begin(), fresh);
  held_bytes_ += bytes_of(segment);
  largest_bytes_ = std::max(largest_bytes_, bytes_of(segment));
  evict();
  return slots_.front();
}

void Executor::evict() {
  constexpr int64_t kLargePlans = 4;
  constexpr int64_t kBytesForSmallPlans = int64_t{8} << 20;
  constexpr int64_t kBytesForLongRuns = int64_t{64} << 20;
  const int64_t budget = kLargePlans * largest_bytes_ + kBytesForSmallPlans;
  while (held_bytes_ > budget) {
    const auto oldest = std::prev(slots_.end());
    // A run walks its plans in a cycle, so dropping one that it uses would cost them all.
    if ((*oldest)->last_run >= run_ - 1 && held_bytes_ <= budget + kBytesForLongRuns) return;
    const CompiledSegment& segment = *(*oldest)->segment;
    std::vector<Slots::iterator>& siblings = variants_.at(segment.routine.get()).slots;
    std::erase(siblings, oldest);
    if (siblings.empty()) variants_.erase(segment.routine.get());
    held_bytes_ -= bytes_of(segment);
    slots_.pop_back();
  }
}

void Executor::set_timed(bool timed) {
  timed_ = timed;
  for (const std::shared_ptr<Slot>& slot : slots_) slot->ms.clear();
}

Placement Executor::placement() const {
  std::vector<Layer> layers = program_.model().layers();
  std::vector<StepInfo> steps;
  std::vector<double> step_ms;
  for (const std::shared_ptr<Slot>& slot : slots_) {
    if (slot->last_run != placed_run_) continue;
    const CompiledSegment& segment = *slot->segment;
    for (const Layer& layer : segment.layers)
      layers[layer.index].macs += layer.macs * slot->executions;

    std::vector<StepInfo> own = segment.plan.steps();
    if (segment.sequel) {
      const Interlude& interlude = segment.sequel->interlude;
      own.push_back({.backend = target_.backend,
                     .kernel = interlude.kernel,
                     .layout = "dense",
                     .layers = {interlude.layer}});
    }
    for (size_t i = 0; i < own.size(); ++i) {
      for (LayerId& layer : own[i].layers) layer = segment.layers[layer].index;
      steps.push_back(std::move(own[i]));
      std::vector<double> times(slot->ms.size());
      std::ranges::transform(slot->ms, times.begin(), [&](const auto& run) { return run[i]; });
      step_ms.push_back(median(std::move(times)));
    }
  }
  return place_layers(layers, target_.backend, steps, step_ms);
}

}  // namespace ferrule
