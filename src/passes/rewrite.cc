#include "passes/rewrite.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "ops/verify.h"

namespace ferrule {
namespace {

/// One walk over the graph. A replaced node forwards to its replacement, and its users follow when
/// their turn comes, so a rewrite costs only what it builds. New nodes are visited at once.
class Sweep {
 public:
  Sweep(Graph& graph, std::span<const Rule> rules) : graph_(graph), rules_(rules) {
    admit_new_nodes();
    for (const Port& port : graph.outputs) ++uses_[port.node];
    while (!pending_.empty()) {
      const NodeId id = pending_.back();
      pending_.pop_back();
      visit(id);
    }
    for (Port& port : graph.outputs) port.node = resolve(port.node);
    if (changed) graph.compact();
  }

  bool changed = false;
  std::vector<Declined> declined;

 private:
  NodeId resolve(NodeId id) const {
    while (forward_[id] != id) id = forward_[id];
    return id;
  }

  void admit_new_nodes() {
    const auto first = static_cast<NodeId>(uses_.size());
    uses_.resize(graph_.size());
    forward_.resize(graph_.size());
    std::iota(forward_.begin() + first, forward_.end(), first);
    for (NodeId id = graph_.size() - 1; id >= first; --id) {
      for (const NodeId input : graph_[id].inputs) ++uses_[input];
      pending_.push_back(id);
    }
  }

  void visit(NodeId id) {
    if (!graph_[id].op) return;
    if (uses_[id] == 0) return release(id);
    for (NodeId& input : graph_.nodes[id].inputs) input = resolve(input);

    for (const Rule& rule : rules_) {
      const NodeId size = graph_.size();
      Patch patch(graph_, uses_, derived_, id);
      Outcome outcome = with_context(rule.name, [&] { return rule.apply(patch); });
      if (outcome.replacement && gathers_too_many_layers(id, size)) {
        outcome = Decline{"the node stands for enough layers"};
      }
      if (outcome.replacement) return replace(id, *outcome.replacement, rule);
      graph_.nodes.resize(size);
      if (outcome.reason.empty()) continue;
      declined.push_back({rule.name, graph_[id].layers.front(), outcome.reason});
    }
  }

  bool gathers_too_many_layers(NodeId root, NodeId first_new) const {
    const size_t allowed = std::max(kMostLayers, graph_[root].layers.size());
    return std::any_of(graph_.nodes.begin() + first_new, graph_.nodes.end(),
                       [&](const Node& node) { return node.layers.size() > allowed; });
  }

  void replace(NodeId id, NodeId replacement, const Rule& rule) {
    require(graph_[replacement].type == graph_[id].type, "{} changes a type", rule.name);
    admit_new_nodes();
    uses_[replacement] += std::exchange(uses_[id], 0);
    forward_[id] = replacement;
    release(id);
    changed = true;
  }

  /// Empties an unused node, and in turn those that only it used.
  void release(NodeId unused) {
    for (std::vector<NodeId> stack{unused}; !stack.empty();) {
      const Node node = std::exchange(graph_.nodes[stack.back()], {});
      stack.pop_back();
      for (const NodeId stale : node.inputs) {
        const NodeId input = resolve(stale);
        const bool is_graph_input = !graph_[input].op && !graph_[input].constant;
        if (--uses_[input] == 0 && !is_graph_input) stack.push_back(input);
      }
    }
  }

  Graph& graph_;
  std::span<const Rule> rules_;
  std::vector<int> uses_;
  DerivedConstants derived_;
  std::vector<NodeId> forward_;
  std::vector<NodeId> pending_;  ///< The next one last.
};

}  // namespace

std::optional<double> Patch::scalar(NodeId id) const {
  const std::optional<Tensor>& tensor = graph_[id].constant;
  if (!tensor || tensor->type().count() != 1) return {};
  return tensor->reals()[0];
}

Builder& Patch::replacing(std::span<const NodeId> nodes) {
  std::vector<LayerId> layers;
  std::unordered_set<LayerId> seen;
  for (const NodeId node : nodes) {
    std::ranges::copy_if(graph_[node].layers, std::back_inserter(layers),
                         [&](LayerId layer) { return seen.insert(layer).second; });
  }
  builder_.work_for(std::move(layers));
  return builder_;
}

NodeId Patch::derive(std::string_view purpose, NodeId source, const std::function<NodeId()>& make) {
  const Tensor tensor = graph_[source].constant.value();
  const std::pair<std::string_view, const void*> key(purpose, tensor.identity());
  for (auto [entry, end] = derived_.equal_range(key); entry != end; ++entry) {
    if (entry->second.source.type() == tensor.type())
      return builder_.constant(entry->second.result);
  }
  const NodeId result = make();
  derived_.insert({key, {tensor, graph_[result].constant.value()}});
  return result;
}

void Patch::fold(NodeId node) {
  for (const LayerId layer : graph_[node].layers) graph_.layers[layer].folded = true;
}

std::vector<Declined> rewrite(Graph& graph, std::initializer_list<Rule> rules) {
  // A sweep that frees a node of its other users can enable a rule that it has already passed.
  // Every sweep leaves a correct graph, so the bound can only cost a contrived model some speed.
  constexpr int kMaxSweeps = 16;
  std::vector<Declined> declined;
  bool changed = false;
  for (int i = 0; i < kMaxSweeps; ++i) {
    Sweep sweep(graph, rules);
    declined = std::move(sweep.declined);
    if (!sweep.changed) break;
    changed = true;
  }
  if (changed) verify(graph);
  return declined;
}

}  // namespace ferrule
