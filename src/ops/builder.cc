#include "ops/builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ferrule {
namespace {

/// Whether `op` is one that weights go through on their way to a kernel, and that cannot fail.
bool prepares_weights(const Op& op) {
  const auto* binary = op.as<Binary>();
  return op.as<Transpose>() || op.as<Convert>() || (binary && !is_bitwise(binary->kind));
}

/// The input of `node` as a matrix, if all that `node` does is to transpose that. Otherwise no
/// tensor.
Tensor transposed_matrix(const Node& node, const Tensor& input) {
  const auto* transpose = node.op.as<Transpose>();
  if (!transpose) return {};
  Axes axes = transpose->permutation;
  std::erase_if(axes, [&](int axis) { return input.shape()[axis] == 1; });
  if (axes.size() != 2 || axes[0] < axes[1]) return {};
  return input.retyped({{input.dtype()}, {input.shape()[axes[1]], input.shape()[axes[0]]}});
}

/// The result of `node` for constant inputs. Large ones wait until they are read, so that each
/// filter's steps can be computed, packed and freed before the next one's.
Tensor fold(const Node& node, std::vector<Tensor> inputs) {
  constexpr int64_t kLarge = 1024;
  constexpr int kMaxDepth = 8;
  int depth = 1;
  for (const Tensor& input : inputs) depth = std::max(depth, input.depth() + 1);
  if (node.type.count() < kLarge || depth > kMaxDepth || !prepares_weights(node.op)) {
    return node.op.evaluate(inputs, node.type);
  }
  // A fully connected layer's weights are transposed for MatMul, and then back for Conv.
  const Tensor matrix = transposed_matrix(node, inputs[0]);
  if (const Tensor first = matrix ? matrix.original() : Tensor{};
      first && first.dtype() == matrix.dtype() && first.shape()[0] == matrix.shape()[1]) {
    return first.retyped(node.type);
  }
  auto compute = [op = node.op, type = node.type, operands = std::move(inputs)] {
    std::vector<Tensor> at_hand(operands.size());
    std::ranges::transform(operands, at_hand.begin(), &Tensor::computed);
    return op.evaluate(at_hand, type);
  };
  return Tensor::deferred(node.type, std::move(compute), depth, matrix);
}

}  // namespace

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
    return constant(fold(node, std::move(constants)));
  }
  node.layers = layers_;
  return append(std::move(node));
}

}  // namespace ferrule
