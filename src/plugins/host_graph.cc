#include "plugins/host_graph.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

namespace ferrule::plugin {

void HostGraph::add(HostNode node) {
  const auto index = static_cast<int>(nodes.size());
  for (const int value : node.inputs) values[value].readers.push_back(index);
  for (const int value : node.outputs) values[value].writer = index;
  nodes.push_back(std::move(node));
}

Cut HostGraph::cut_of(Indices sorted, const std::vector<bool>& again) const {
  Cut cut{std::move(sorted)};
  const auto inside = [&](int node) { return std::ranges::binary_search(cut.nodes, node); };
  std::set<int> inputs;
  for (const int node : cut.nodes) {
    for (const int index : nodes[node].inputs) {
      const HostValue& value = values[index];
      const bool given = value.kind == HostValue::Kind::kComputed;
      if (value.writer ? !inside(*value.writer) : given) inputs.insert(index);
    }
    const bool made_again = !again.empty() && again[node];
    for (const int index : nodes[node].outputs) {
      const HostValue& value = values[index];
      if (value.leaves_graph || (!made_again && !std::ranges::all_of(value.readers, inside))) {
        cut.outputs.push_back(index);
      }
    }
  }
  cut.inputs.assign(inputs.begin(), inputs.end());
  return cut;
}

Assumption HostGraph::assume(int value, const Element& element, int64_t batch) const {
  // Images are the usual tensors, and most networks need sides that they can halve five times.
  constexpr size_t kUsualRank = 4;
  constexpr int64_t kUsualExtent = 64;
  Assumption assumption{{element, values[value].shape.value_or(Shape(kUsualRank, kUnbound))}};
  Shape& shape = assumption.type.shape;
  double count = 1;
  for (const int64_t extent : shape) count *= static_cast<double>(std::abs(extent));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kUnbound) continue;
    const bool is_batch = axis == 0 && shape.size() > 1;
    const int64_t wanted = is_batch ? batch : kUsualExtent;
    shape[axis] = count * static_cast<double>(wanted) <= kMaxElements ? wanted : 1;
    count *= static_cast<double>(shape[axis]);
    assumption.guessed |= !is_batch;
  }
  validate(assumption.type);
  return assumption;
}

}  // namespace ferrule::plugin
