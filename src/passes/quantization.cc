#include <algorithm>
#include <map>
#include <numeric>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

bool per_tensor(const Element& element) { return element.quant.scales.size() == 1; }

bool is_dequantize(const Patch& patch, NodeId id) {
  return patch.as<Convert>(id) && patch.is_f32(id) &&
         per_tensor(patch.element(patch[id].inputs[0]));
}

/// move(Dequantize(x)) -> Dequantize(move(x)), on the way to an operator that absorbs it.
Outcome sink_dequantize(Patch& patch) {
  const Node& root = patch.root();
  const std::span moved(root.inputs.data(), root.moved_inputs());
  std::vector<NodeId> inputs = root.inputs;
  for (size_t i = 0; i < moved.size(); ++i) {
    if (!is_dequantize(patch, moved[i])) return {};
    inputs[i] = patch[moved[i]].inputs[0];
    if (patch.element(inputs[i]) != patch.element(inputs[0])) return Decline{"the scales differ"};
  }
  const auto* pad = root.op.as<Pad>();
  if (pad && pad->value != 0) return Decline{"the padding value would be rounded"};
  const NodeId result = patch.replacing({patch.id()}).add(root.op, inputs);
  return patch.replacing(moved).convert(result, root.type.element);
}

/// Pointwise nodes, each after its inputs, that depend on nothing but scalar constants and
/// `source`.
struct Region {
  std::vector<NodeId> nodes;
  NodeId source = 0;
};

/// The largest Region under the root that has an 8-bit source and no other user inside it.
std::optional<Region> find_region(const Patch& patch) {
  constexpr size_t kMaxNodes = 32;
  std::optional<Region> largest;
  std::vector<NodeId> nodes;
  std::map<NodeId, int> frontier{{patch.id(), patch.uses(patch.id())}};  // With uses from inside.
  for (size_t layers = 0; nodes.size() < kMaxNodes;) {
    const auto next = std::ranges::find_if(frontier, [&](const auto& entry) {
      const Node& node = patch[entry.first];
      return entry.second == patch.uses(entry.first) && is_pointwise(node.op) &&
             !node.type.quant().per_channel();
    });
    if (next == frontier.end()) break;
    layers += patch[next->first].layers.size();
    if (layers > kMostLayers && !nodes.empty()) break;
    nodes.push_back(next->first);
    frontier.erase(next);
    for (const NodeId input : patch[nodes.back()].inputs) {
      if (!patch.scalar(input)) ++frontier[input];
    }
    if (frontier.size() != 1) continue;
    const TensorType& type = patch[frontier.begin()->first].type;
    if (is_byte(type.dtype()) && !type.quant().per_channel() &&
        type.shape == patch.root().type.shape) {
      largest = {{nodes.rbegin(), nodes.rend()}, frontier.begin()->first};
    }
  }
  return largest;
}

/// Evaluates `region` on all 256 bytes, so that the table rounds exactly as its stages do.
Tensor make_table(const Patch& patch, const Region& region) {
  const Shape shape{256};
  Tensor all_bytes({patch.element(region.source), shape});
  std::iota(all_bytes.values<uint8_t>().begin(), all_bytes.values<uint8_t>().end(), 0);
  std::map<NodeId, Tensor> values{{region.source, all_bytes}};
  for (const NodeId id : region.nodes) {
    std::vector<Tensor> inputs;
    for (const NodeId input : patch[id].inputs) {
      const std::optional<Tensor>& constant = patch[input].constant;
      inputs.push_back(constant ? constant->retyped({patch.element(input), {}}) : values.at(input));
    }
    values[id] = patch[id].op.evaluate(inputs, {patch.element(id), shape});
  }
  return values.at(patch.id());
}

}  // namespace

Outcome absorb_dequantize(Patch& patch) {
  const Node& root = patch.root();
  if (root.op.as<Bitcast>()) return {};
  if (root.moved_inputs() > 0) return sink_dequantize(patch);
  std::vector<NodeId> inputs = root.inputs;
  std::vector<NodeId> replaced{patch.id()};
  for (NodeId& input : inputs) {
    if (!is_dequantize(patch, input)) continue;
    replaced.push_back(input);
    input = patch[input].inputs[0];
  }
  if (replaced.size() == 1) return {};
  return patch.replacing(replaced).add(root.op, inputs, root.type.element);
}

Outcome absorb_quantize(Patch& patch) {
  const Element& element = patch.root().type.element;
  const NodeId source = patch.input(0);
  const Node& producer = patch[source];
  if (!patch.as<Convert>(patch.id()) || !per_tensor(element)) return {};
  if (!patch.is_f32(source) || !producer.op) return {};
  if (patch.uses(source) > 1) return kShared;
  if (producer.moved_inputs() == 0) {
    return patch.replacing({source, patch.id()}).add(producer.op, producer.inputs, element);
  }
  std::vector<NodeId> inputs = producer.inputs;
  for (size_t i = 0; i < producer.moved_inputs(); ++i) {
    if (patch[inputs[i]].constant) patch.fold(patch.id());
    inputs[i] = patch.replacing({patch.id()}).convert(inputs[i], element);
  }
  return patch.replacing({source}).add(producer.op, inputs);
}

// Rounding keeps the order of numbers, so it commutes with a clamp.
Outcome quantize_before_clamp(Patch& patch) {
  const auto* unary = patch.as<Unary>(patch.id());
  const Element& element = patch.root().type.element;
  if (!unary || unary->kind != UnaryKind::kClamp) return {};
  if (!patch.is_f32(patch.input(0)) || !per_tensor(element)) return {};
  Builder& builder = patch.replacing({patch.id()});
  return builder.add(*unary, {builder.convert(patch.input(0), element)}, element);
}

Outcome tabulate(Patch& patch) {
  if (!is_byte(patch.root().type.dtype())) return {};
  const std::optional<Region> region = find_region(patch);
  if (!region || (region->nodes.size() == 1 && patch.as<Lookup>(patch.id()))) return {};
  return patch.replacing(region->nodes).add(Lookup{make_table(patch, *region)}, {region->source});
}

}  // namespace ferrule
