#include "ops/verify.h"

#include <algorithm>

#include "base/error.h"

namespace ferrule {

void verify(const Graph& graph) {
  std::vector<bool> carried(graph.layers.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!node.op) continue;
    const std::string_view name = node.op.name();
    require(std::ranges::all_of(node.inputs, [&](NodeId input) { return input < id; }),
            "a {} comes before its input", name);
    require(!node.layers.empty(), "a {} comes from no layer", name);
    const TensorType inferred = node.op.infer(graph.input_types(node));
    require(inferred.shape == node.type.shape, "a {} has the wrong shape", name);
    require(node.op.moved_inputs() == 0 || inferred == node.type, "a {} changes its elements",
            name);
    for (const LayerId layer : node.layers) carried[layer] = true;
  }
  for (LayerId layer = 0; layer < std::ssize(carried); ++layer) {
    if (!carried[layer] && !graph.layers[layer].folded) fail("{} is lost", graph.describe(layer));
  }
}

}  // namespace ferrule
