#include "plugins/refusals.h"

#include <algorithm>

#include "base/error.h"

namespace ferrule::plugin {
namespace {

Indices candidates(const HostGraph& graph) {
  Indices nodes;
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    if (graph.nodes[node].refusal.empty()) nodes.push_back(node);
  }
  return nodes;
}

/// Throws if the value cannot cross the boundary of a partition.
Assumption as_input(const HostGraph& graph, int value, int64_t batch = 1) {
  const auto model = graph.model_of({.inputs = {value}, .outputs = {value}});
  return graph.assume(value, model->inputs().front().element, batch);
}

/// Refuses the nodes that could not be a partition on their own, whatever their shapes.
void try_each_alone(HostGraph& graph) {
  for (const int index : candidates(graph)) {
    HostNode& node = graph.nodes[index];
    Cut cut = graph.cut_of({index});
    try {
      for (const int value : cut.inputs) as_input(graph, value);
      for (const int value : cut.outputs) as_input(graph, value);
      if (!cut.outputs.empty()) graph.model_of(cut)->entry();
    } catch (const Error& error) {
      node.refusal = cause_within({node.layer.name, node.layer.op}, error);
    }
  }
}

/// Refuses the nodes that fail when all are translated in turn, with constants and shapes passed
/// on.
void try_all_together(HostGraph& graph) {
  const Cut cut = graph.cut_of(candidates(graph));
  if (cut.outputs.empty()) return;
  const auto model = graph.model_of(cut);
  const Entry entry = model->entry();
  const auto survey_at = [&](int64_t batch) {
    std::vector<Assumption> parameters;
    parameters.reserve(cut.inputs.size());
    for (size_t i = 0; i < cut.inputs.size(); ++i) {
      parameters.push_back(graph.assume(cut.inputs[i], model->inputs()[i].element, batch));
    }
    return survey(*entry.block, parameters, [&](LayerId layer, size_t output) {
      return as_input(graph, graph.nodes[cut.nodes[layer]].outputs[output], batch);
    });
  };
  const auto refusals = survey_at(1);
  if (refusals.empty()) return;
  // An open first axis may be no batch, but rows to be paired up or chosen from.
  constexpr int64_t kManyRows = 360;
  const auto with_many = survey_at(kManyRows);
  for (const auto& [layer, reason] : refusals) {
    if (with_many.contains(layer)) graph.nodes[cut.nodes[layer]].refusal = reason;
  }
}

}  // namespace

void find_refusals(HostGraph& graph) {
  // Most graphs are taken whole, which spares the slower trials. It also keeps the types that only
  // exist inside a model, such as 4-bit activations.
  const auto is_whole = [&] { return candidates(graph).size() == graph.nodes.size(); };
  try {
    if (is_whole()) try_all_together(graph);
    if (is_whole()) return;
  } catch (const Error&) {  // The trials below find the node at fault.
  }
  try_each_alone(graph);
  try {
    try_all_together(graph);
  } catch (const Error& error) {
    for (const int node : candidates(graph)) graph.nodes[node].refusal = error.what();
  }
}

}  // namespace ferrule::plugin
