#include "engine/segment_compiler.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "engine/graph_archive.h"
#include "engine/tuner.h"
#include "ops/verify.h"

namespace ferrule {
namespace {

int64_t constant_bytes_of(const Graph& graph) {
  int64_t bytes = 0;
  for (const Node& node : graph.nodes) bytes += node.constant ? node.type.bytes() : 0;
  return bytes;
}

std::vector<TensorType> types_at(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<TensorType> types;
  types.reserve(ports.size());
  for (const Port& port : ports) types.push_back(graph[port.node].type);
  return types;
}

/// Makes each constant of `graph` add its identity to `read` when its elements are read.
void watch_constants(Graph& graph, std::set<const void*>& read) {
  for (Node& node : graph.nodes) {
    if (!node.constant) continue;
    node.constant = Tensor::deferred(node.type, [&read, constant = *node.constant] {
      read.insert(constant.identity());
      return constant;
    });
  }
}

}  // namespace

SegmentCompiler::SegmentCompiler(std::shared_ptr<const Routine> routine, Types types,
                                 Tensors values, const Backend& backend, const Target& target,
                                 ThreadPool& pool, std::shared_ptr<WeightStore> weights)
    : routine_(std::move(routine)),
      types_(types),
      values_(values),
      backend_(backend),
      target_(target),
      pool_(pool),
      weights_(std::move(weights)) {}

Digest SegmentCompiler::input_types() const {
  std::string all;
  for (const auto& [element, shape] : types_) {
    const auto& [scales, zero_points, axis] = element.quant;
    all += Archive::write(element.dtype, scales, zero_points, axis, shape).fields.text();
  }
  return digest_of(std::as_bytes(std::span(all)));
}

std::optional<std::string> SegmentCompiler::mismatch(const StoredPlan& stored) const {
  if (stored.backend != target_.backend || stored.device_detail != target_.device_detail) {
    return fmt::format("it was compiled for {} ({})", stored.backend, stored.device_detail);
  }
  if (stored.input_types != input_types()) return "it was compiled for other input shapes";
  if (stored.options.fast_math != target_.options.fast_math ||
      stored.options.fp16 != target_.options.fp16 ||
      stored.options.max_workspace != target_.options.max_workspace) {
    return "it was compiled with other options";
  }
  if (stored.tuning < target_.tuning) return "it was tuned less";
  return {};
}

void SegmentCompiler::draw_on(const StoredPlan& stored) {
  if (stored.backend != target_.backend || stored.device_detail != target_.device_detail) return;
  stored_weights_ = &stored.weights;
  if (mismatch(stored)) return;
  choices_ = stored.choices;
  tuning_ = stored.tuning;
  // Tiles share the work out. The other choices can change how floats round, so they stay.
  if (stored.options.threads != target_.options.threads) choices_.unset(Knob::kTile);
}

CompiledSegment SegmentCompiler::from_stored(const StoredPlan& stored) const {
  const LockedAllocations locked(target_.lock_memory);
  auto [graph, omitted] = read_graph(stored.graph);
  require(std::ranges::equal(types_at(graph, graph.inputs), types_), "its inputs are wrong");
  // An interlude is code, which only the importer can give.
  Segment segment = stored.whole ? Segment{} : specialize();
  require(stored.whole || (types_at(graph, graph.outputs) == segment.output_types() &&
                           graph.layers.size() == segment.graph.layers.size()),
          "its outputs are wrong");
  segment.graph = std::move(graph);

  Compilation job = compilation(choices_);
  for (const auto& [constant, digest] : omitted) job.weights.set_digest(constant, digest);
  return finish(std::move(segment), job);
}

CompiledSegment SegmentCompiler::from_model(int tuning, StoredPlan* to_store) {
  const LockedAllocations locked(target_.lock_memory);
  Segment segment = specialize();
  backend_.simplify(segment.graph);
  if (tuning > tuning_) {
    choices_ = tuned(segment.graph, tuning);
    tuning_ = tuning;
  }

  const bool packs_all = weights_->in_use.empty() && stored_weights_ == nullptr;
  const Slab slab(packs_all ? constant_bytes_of(segment.graph) : 0);
  const Graph graph = to_store != nullptr ? segment.graph : Graph{};
  Compilation job = compilation(choices_);
  CompiledSegment compiled = finish(std::move(segment), job);
  if (to_store != nullptr) {
    *to_store = {target_.backend,      target_.device_detail,
                 target_.options,      tuning_,
                 input_types(),        graph_without_filters(graph, job.weights),
                 !compiled.sequel,     choices_,
                 job.weights.records()};
  }
  return compiled;
}

Segment SegmentCompiler::specialize() const {
  Segment segment = routine_->specialize(types_, values_);
  verify(segment.graph);
  return segment;
}

Compilation SegmentCompiler::compilation(Choices choices) const {
  return {target_.options, std::move(choices), WeightMemo(weights_, stored_weights_)};
}

Choices SegmentCompiler::tuned(const Graph& graph, int tuning) const {
  // Kernels take as long for any values, and zeros are valid indices.
  const std::vector<Tensor> inputs(types_.begin(), types_.end());
  const std::vector<TensorType> output_types = types_at(graph, graph.outputs);
  const std::vector<Tensor> outputs(output_types.begin(), output_types.end());
  PlanMemory memory;
  Compilation job = compilation({});
  const auto make_plan = [&](Choices& choices) {
    job.choices = choices;
    Plan plan = backend_.plan(graph, job);
    choices = job.choices;
    return plan;
  };
  return tune(tuning, make_plan, [&](const Plan& plan, std::span<double> step_ms) {
    ThreadPool::Burst burst(pool_);
    with_context("tuning on inputs of zeros",
                 [&] { plan.run(inputs, outputs, memory, burst, step_ms); });
  });
}

CompiledSegment SegmentCompiler::finish(Segment segment, Compilation& job) const {
  std::vector<std::pair<size_t, Tensor>> consulted;
  int64_t constant_bytes = constant_bytes_of(segment.graph);
  for (const size_t index : segment.consulted) {
    const Tensor& copy = consulted.emplace_back(index, types_[index]).second;
    std::ranges::copy(values_[index].bytes(), copy.data());
    constant_bytes += copy.type().bytes();
  }
  std::vector<TensorType> output_types = segment.output_types();
  std::vector<Layer> layers = segment.graph.layers;
  return {routine_,
          target_,
          {types_.begin(), types_.end()},
          std::move(consulted),
          backend_.plan(std::move(segment.graph), job),
          std::move(output_types),
          std::move(layers),
          std::move(segment.sequel),
          constant_bytes};
}

Record SegmentCompiler::graph_without_filters(const Graph& graph, const WeightMemo& packed) const {
  // Planning once more, with all the weights packed, shows which constants it still reads.
  std::set<const void*> read;
  Graph watched = graph;
  watch_constants(watched, read);
  Compilation rehearsal = compilation(choices_);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto digest =
            graph[id].constant ? packed.known_digest(*graph[id].constant) : std::nullopt) {
      rehearsal.weights.set_digest(*watched[id].constant, *digest);
    }
  }
  backend_.plan(std::move(watched), rehearsal);
  return write_graph(graph, [&](const Tensor& constant) {
    return read.contains(constant.identity()) ? std::nullopt : packed.known_digest(constant);
  });
}

}  // namespace ferrule
