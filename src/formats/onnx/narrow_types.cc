#include "formats/onnx/narrow_types.h"

#include "base/error.h"

namespace ferrule::onnx {
namespace {

void set_attribute(NodeProto& node, std::string_view name, int64_t value) {
  std::erase_if(node.attributes, [&](const AttributeProto& old) { return old.name == name; });
  node.attributes.push_back({.name = name, .integers = {value}});
}

void declare(NodeProto& node, int64_t data_type) {
  const std::string_view op = std::string_view(node.op).substr(node.op.rfind(':') + 1);
  if (op == "Cast") return set_attribute(node, "from", data_type);
  if (data_type == kFloat16 || op == "DequantizeLinear") return;
  if (op != "QuantizeLinear") {
    fail(Fault::kUnsupported, "{} of integers narrower than a byte is not supported", node.op);
  }
  set_attribute(node, "output_dtype", data_type);
}

class NarrowTensors {
 public:
  void visit(GraphProto& graph) {
    for (const auto& [name, tensor] : graph.initializers) note(name, tensor);
    visit(graph.nodes);
  }

  void visit(std::vector<NodeProto>& nodes) {
    for (const NodeProto& node : nodes) note(node);
    for (NodeProto& node : nodes) {
      for (const std::string_view input : node.inputs) {
        if (const auto found = types_.find(input); found != types_.end())
          declare(node, found->second);
      }
      for (AttributeProto& attribute : node.attributes) {
        for (GraphProto& graph : attribute.graphs) visit(graph);
      }
    }
  }

 private:
  void note(std::string_view name, const TensorProto& tensor) {
    types_.erase(name);  // Two branches may each have a tensor of this name.
    if (packing_of(tensor.data_type)) types_[name] = tensor.data_type;
  }

  void note(const NodeProto& node) {
    for (const std::string_view name : node.outputs) types_.erase(name);
    if (node.outputs.empty() || node.outputs[0].empty()) return;
    for (const AttributeProto& attribute : node.attributes) {
      if (node.op == "Constant" && attribute.tensor) note(node.outputs[0], *attribute.tensor);
      if (node.op == "Cast" && attribute.name == "to" && attribute.integers == Shape{kFloat16})
        types_[node.outputs[0]] = kFloat16;
    }
  }

  std::map<std::string_view, int64_t> types_;
};

}  // namespace

void declare_narrow_types(ModelProto& model) {
  NarrowTensors().visit(model.graph);
  for (FunctionProto& function : model.functions) NarrowTensors().visit(function.nodes);
}

}  // namespace ferrule::onnx
