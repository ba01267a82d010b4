#include "ops/builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ferrule {

LayerId Builder::begin_layer(std::string name, std::string op) {
  const auto layer = static_cast<LayerId>(graph_.layers.size());
  graph_.layers.push_back({.name = std::move(name), .op = std::move(op), .index = layer});
  layers_ = {layer};
  return layer;
}

void Builder::work_for(std::vector<LayerId> layers) { layers_ = std::move(layers); }

NodeId Builder::input(std::string name, TensorType type) {
  const NodeId node = append({.type = std::move(type)});
  graph_.inputs.push_back({std::move(name), node});
  return node;
}

NodeId Builder::constant(Tensor tensor) {
  TensorType type = tensor.type();
  return append({.type = std::move(type), .constant = std::move(tensor)});
}

NodeId Builder::filled(const Shape& shape, double value) {
  const Tensor tensor({{}, shape});
  std::ranges::fill(tensor.values<float>(), static_cast<float>(value));
  return constant(tensor);
}

void Builder::output(std::string name, NodeId node) {
  graph_.outputs.push_back({std::move(name), node});
}

NodeId Builder::add(const Op& op, std::vector<NodeId> inputs,
                    const std::optional<Element>& element) {
  Node node{.op = op, .inputs = std::move(inputs)};
  node.type = op.infer(graph_.input_types(node));
  const size_t moved = node.moved_inputs();
  if (moved > 0 && element && element->quant.per_channel()) {
    return convert(add(op, node.inputs), *element);
  }
  if (element) node.type.element = *element;
  if (!node.type.quant().per_channel()) {
    for (size_t i = 0; i < moved; ++i) node.inputs[i] = convert(node.inputs[i], node.type.element);
  }
  return apply(std::move(node));
}

NodeId Builder::convert(NodeId node, const Element& element) {
  return type(node).element == element ? node : add(Convert{}, {node}, element);
}

NodeId Builder::reshape(NodeId node, const Shape& new_shape) {
  return shape(node) == new_shape ? node : add(Reshape{new_shape}, {node});
}

NodeId Builder::transpose(NodeId node, const Axes& permutation) {
  if (permutation == identity_axes(type(node).rank())) return node;
  return add(Transpose{permutation}, {node});
}

void Builder::finish() {
  graph_.compact();
  for (Layer& layer : graph_.layers) layer.folded = true;
  for (const Node& node : graph_.nodes) {
    if (node.layers.empty()) continue;
    for (const LayerId layer : node.layers) graph_.layers[layer].folded = false;
    graph_.layers[node.layers.front()].macs += node.op.macs(graph_.input_types(node), node.type);
  }
}

NodeId Builder::append(Node node) {
  validate(node.type);
  require(graph_.size() < kMaxNodes, "the model is over the limit of {} nodes", kMaxNodes);
  graph_.nodes.push_back(std::move(node));
  return graph_.size() - 1;
}

NodeId Builder::apply(Node node) {
  validate(node.type);
  std::vector<Tensor> constants;
  for (const NodeId input : node.inputs) {
    const Node& source = graph_[input];
    if (source.constant) {
      constants.push_back(*source.constant);
    } else if (source.type.count() == 0) {
      constants.emplace_back(source.type);
    }
  }
  if (node.type.count() == 0) return constant(Tensor(node.type));
  if (constants.size() == node.inputs.size()) {
    folded_bytes_ += node.op.as<Reshape>() || node.op.as<Reinterpret>() ? 0 : node.type.bytes();
    require(folded_bytes_ <= kMaxFoldedBytes,
            "the constants that the model computes are over the limit of {} bytes",
            kMaxFoldedBytes);
    return constant(node.op.evaluate(constants, node.type));
  }
  node.layers = layers_;
  return append(std::move(node));
}

}  // namespace ferrule
