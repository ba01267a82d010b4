#include "engine/program.h"

#include <algorithm>

#include "base/memory.h"
#include "ops/verify.h"

namespace ferrule {
namespace {

CompiledSegment compile(const std::shared_ptr<const Routine>& routine, Types types, Tensors values,
                        const Backend& backend, const Target& target) {
  const LockedAllocations locked(target.lock_memory);
  Segment segment = routine->specialize(types, values);
  Graph& graph = segment.graph;
  verify(graph);

  std::vector<std::pair<size_t, Tensor>> consulted;
  int64_t constant_bytes = 0;
  for (const size_t index : segment.consulted) {
    const Tensor& copy = consulted.emplace_back(index, types[index]).second;
    std::ranges::copy(values[index].bytes(), copy.data());
    constant_bytes += copy.type().bytes();
  }
  for (const Node& node : graph.nodes) constant_bytes += node.constant ? node.type.bytes() : 0;
  std::vector<TensorType> output_types = segment.output_types();
  std::vector<Layer> layers = graph.layers;
  Compilation compilation{{.threads = target.threads}};
  return {routine,
          target,
          {types.begin(), types.end()},
          std::move(consulted),
          backend.compile(std::move(graph), compilation),
          std::move(output_types),
          std::move(layers),
          std::move(segment.sequel),
          constant_bytes};
}

}  // namespace

bool CompiledSegment::takes(Types types, Tensors values) const {
  return values.empty() ? std::ranges::equal(input_types, types) : takes(values);
}

bool CompiledSegment::takes(Tensors arguments) const {
  return std::ranges::equal(input_types, arguments, {}, {}, &Tensor::type) &&
         std::ranges::all_of(consulted, [&](const auto& known) {
           return std::ranges::equal(known.second.bytes(), arguments[known.first].bytes());
         });
}

Program::Program(std::shared_ptr<const Model> model)
    : model_(std::move(model)), entry_(model_->entry()) {}

std::shared_ptr<const CompiledSegment> Program::segment(
    const std::shared_ptr<const Routine>& routine, Types types, Tensors values,
    const Backend& backend, const Target& target) {
  // Held while compiling, so that sessions that start together end up with the same weights.
  const std::scoped_lock lock(mutex_);
  for (auto [entry, end] = segments_.equal_range(routine.get()); entry != end; ++entry) {
    auto known = entry->second.lock();
    if (known && known->target == target && known->takes(types, values)) return known;
  }
  if (segments_.size() >= next_sweep_) {
    std::erase_if(segments_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * segments_.size();
  }
  auto compiled =
      std::make_shared<const CompiledSegment>(compile(routine, types, values, backend, target));
  segments_.emplace(routine.get(), compiled);
  if (routine == entry_.routine) latest_entry_ = compiled;
  return compiled;
}

}  // namespace ferrule
