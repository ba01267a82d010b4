#include "backends/cpu/native_bytes.h"

#include <map>

#include "backends/cpu/kernels.h"
#include "ops/builder.h"
#include "ops/elementwise.h"

namespace ferrule::cpu {
namespace {

bool is_foreign(const Element& element) {
  return element.quantized_byte() && element.dtype != kByteType;
}

}  // namespace

bool is_native(const Element& element) {
  return element.quantized_byte() && element.dtype == kByteType;
}

Element native_twin(const Element& element) {
  const int32_t shift = element.dtype == kByteType ? 0 : kByteType == DType::kU8 ? 128 : -128;
  return {kByteType,
          Quantization::per_tensor(element.quant.scale(), element.quant.zero_point() + shift)};
}

void use_native_bytes(Graph& graph) {
  std::vector<Element> original;
  original.reserve(graph.size());
  for (const Node& node : graph.nodes) original.push_back(node.type.element);

  Builder builder(graph);
  std::map<NodeId, NodeId> converted;
  // A tensor has one other form at most: native if it stays foreign, and the reverse.
  const auto in_form = [&](NodeId id, bool native, const std::vector<LayerId>& layers) {
    const Element element = native ? native_twin(original[id]) : original[id];
    if (!is_foreign(original[id]) || graph[id].type.element == element) return id;
    builder.work_for({layers.front()});
    if (!converted.contains(id)) converted[id] = builder.convert(id, element);
    return converted[id];
  };

  for (NodeId id = 0; id < std::ssize(original); ++id) {
    Node& node = graph.nodes[id];
    if (!node.op) continue;
    const bool raw = node.op.as<Reinterpret>() || node.op.as<Lookup>() || node.op.as<Bitcast>();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_weight = graph[node.inputs[i]].constant && i >= node.op.moved_inputs();
      if (!is_weight) node.inputs[i] = in_form(node.inputs[i], !raw, node.layers);
    }
    if (!raw && is_foreign(node.type.element)) node.type.element = native_twin(node.type.element);
  }
  for (Port& port : graph.outputs) port.node = in_form(port.node, false, graph[port.node].layers);
  graph.compact();
}

}  // namespace ferrule::cpu
