#include "graph/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace ferrule {
namespace {

constexpr NodeId kUnplaced = -1;

/// Appends `root` to `order` after whatever it needs. Iterative, since graphs can be deep.
void place(const Graph& graph, NodeId root, std::vector<NodeId>& order,
           std::vector<NodeId>& position) {
  std::vector<std::pair<NodeId, size_t>> stack{{root, 0}};
  while (!stack.empty()) {
    const auto [id, next_input] = stack.back();
    if (position[id] != kUnplaced) {
      stack.pop_back();
    } else if (next_input < graph[id].inputs.size()) {
      ++stack.back().second;
      stack.emplace_back(graph[id].inputs[next_input], 0);
    } else {
      position[id] = static_cast<NodeId>(order.size());
      order.push_back(id);
    }
  }
}

}  // namespace

std::vector<TensorType> Graph::input_types(const Node& node) const {
  std::vector<TensorType> types;
  types.reserve(node.inputs.size());
  for (const NodeId input : node.inputs) types.push_back(nodes[input].type);
  return types;
}

std::string describe(const Layer& layer) {
  return fmt::format("layer {} '{}' ({})", layer.index, layer.name, layer.op);
}

void Graph::compact() {
  std::vector<NodeId> live;
  std::vector<NodeId> position(nodes.size(), kUnplaced);
  for (const Port& port : outputs) place(*this, port.node, live, position);

  std::erase_if(live, [&](NodeId id) { return nodes[id].layers.empty(); });
  std::ranges::stable_sort(live, {}, [&](NodeId id) { return nodes[id].layers.front(); });
  std::vector<NodeId> order;
  std::ranges::fill(position, kUnplaced);
  for (const Port& port : inputs) place(*this, port.node, order, position);
  for (const NodeId id : live) place(*this, id, order, position);
  for (const Port& port : outputs) place(*this, port.node, order, position);

  std::deque<Node> kept;
  for (const NodeId id : order) {
    kept.push_back(std::move(nodes[id]));
    for (NodeId& input : kept.back().inputs) input = position[input];
  }
  nodes = std::move(kept);
  for (Port& port : inputs) port.node = position[port.node];
  for (Port& port : outputs) port.node = position[port.node];
}

}  // namespace ferrule
