#include "formats/onnx/import.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <utility>

#include "base/error.h"
#include "formats/onnx/translation.h"

namespace ferrule::onnx {
namespace {

constexpr int64_t kFirstOpset = 7;

class Importer {
 public:
  Importer(const ModelProto& model, std::shared_ptr<const void> owner)
      : model_(model), nodes_(model.graph.nodes), owner_(std::move(owner)) {}

  Graph run(std::span<const InputSpec> specs, std::span<const Shape> shapes) && {
    const std::vector<NodeId> inputs = add_inputs(builder_, specs, shapes);
    for (size_t i = 0; i < specs.size(); ++i) {
      require(values_.emplace(specs[i].name, inputs[i]).second, "two inputs are named '{}'",
              specs[i].name);
    }
    for (Layer& layer : layers_of(model_.graph)) {
      declare_outputs(builder_.begin_layer(std::move(layer.name), std::move(layer.op)));
    }
    for (const LayerId layer : schedule()) {
      builder_.work_for({layer});
      with_context(graph_.describe(layer), [&] { add(nodes_[layer]); });
    }
    for (const ValueInfoProto& output : model_.graph.outputs) {
      with_context(fmt::format("output '{}'", output.name), [&] { add_output(output); });
    }
    builder_.finish();
    return std::move(graph_);
  }

 private:
  void declare_outputs(LayerId layer) {
    for (const std::string_view name : nodes_[layer].outputs) {
      if (name.empty()) continue;
      const bool given = values_.contains(name) || model_.graph.initializers.contains(name);
      if (given || !producers_.emplace(name, layer).second) {
        fail("{}: the tensor '{}' is written twice", graph_.describe(layer), name);
      }
    }
  }

  /// The layers, each after those that it reads from. The file's own order should be such an order,
  /// but float16 converters append their casts, and ONNX Runtime accepts that.
  std::vector<LayerId> schedule() const {
    std::vector<std::vector<LayerId>> readers(nodes_.size());
    std::vector<int> awaited(nodes_.size());
    std::priority_queue<LayerId, std::vector<LayerId>, std::greater<>> ready;
    for (LayerId layer = 0; layer < std::ssize(nodes_); ++layer) {
      for (const std::string_view name : nodes_[layer].inputs) {
        const auto producer = producers_.find(name);
        if (producer == producers_.end()) continue;
        readers[producer->second].push_back(layer);
        ++awaited[layer];
      }
      if (awaited[layer] == 0) ready.push(layer);
    }
    std::vector<LayerId> order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const LayerId reader : readers[order.back()]) {
        if (--awaited[reader] == 0) ready.push(reader);
      }
    }
    for (LayerId layer = 0; layer < std::ssize(nodes_); ++layer) {
      if (awaited[layer] > 0) fail("{}: depends on a cycle of layers", graph_.describe(layer));
    }
    return order;
  }

  /// The node of a tensor. An initializer gets one when it is first needed.
  NodeId& find(std::string_view name) {
    if (const auto value = values_.find(name); value != values_.end()) return value->second;
    if (const auto producer = producers_.find(name); producer != producers_.end()) {
      fail("the optional output '{}' of {} is not supported", name,
           graph_.describe(producer->second));
    }
    const auto initializer = model_.graph.initializers.find(name);
    require(initializer != model_.graph.initializers.end(), "the tensor '{}' is not defined", name);
    const NodeId node = with_context(fmt::format("tensor '{}'", name), [&] {
      return builder_.constant(initializer->second.load(owner_));
    });
    return values_[name] = node;
  }

  void add(const NodeProto& node) {
    Operands::List inputs;
    for (const std::string_view name : node.inputs) {
      inputs.emplace_back();
      if (name.empty()) continue;
      NodeId& value = find(name);
      inputs.back() = value = builder_.convert(value, computed_as(builder_.type(value).element));
    }
    Translation translation({builder_, std::move(inputs)}, node, model_.opset, owner_);
    const Results results = translate(node.op, translation);
    for (size_t i = 0; i < results.size(); ++i) values_[node.outputs[i]] = results[i];
  }

  void add_output(const ValueInfoProto& output) {
    const NodeId node = find(output.name);
    const auto producer = producers_.find(output.name);
    builder_.work_for(producer != producers_.end() ? std::vector{producer->second}
                                                   : graph_[node].layers);

    const DType given = value_element(graph_[node]).dtype;
    const DType declared = output.data_type == 0 ? given : dtype_of(output.data_type);
    require(computed_as({given}) == computed_as({declared}), "is {}, but is declared as {}",
            name_of(given), name_of(declared));
    builder_.output(std::string(output.name),
                    is_float(declared) ? builder_.convert(node, {declared}) : node);
  }

  const ModelProto& model_;
  const std::vector<NodeProto>& nodes_;
  std::shared_ptr<const void> owner_;
  Graph graph_;
  Builder builder_{graph_};
  std::map<std::string_view, LayerId> producers_;
  std::map<std::string_view, NodeId> values_;
};

}  // namespace

std::vector<Layer> layers_of(const GraphProto& graph) {
  std::vector<Layer> layers;
  layers.reserve(graph.nodes.size());
  for (const NodeProto& node : graph.nodes) {
    const bool named = !node.name.empty() || node.outputs.empty();
    layers.push_back({std::string(named ? node.name : node.outputs[0]), node.op});
  }
  return layers;
}

Graph import_graph(const ModelProto& model, const std::shared_ptr<const void>& owner,
                   std::span<const InputSpec> specs, std::span<const Shape> shapes) {
  require(model.opset >= kFirstOpset, "opset {} is not supported: export with opset {} or later",
          model.opset, kFirstOpset);
  require_supported(layers_of(model.graph), is_supported);
  require(!model.graph.has_sparse_initializers, "sparse weights are not supported");
  return Importer(model, owner).run(specs, shapes);
}

}  // namespace ferrule::onnx
