#include "formats/onnx/packed.h"

#include "base/error.h"

namespace ferrule::onnx {
namespace {

class PackedConstants {
 public:
  void visit(GraphProto& graph) {
    for (const auto& [name, tensor] : graph.initializers) note(name, tensor);
    visit(graph.nodes);
  }

  void visit(std::vector<NodeProto>& nodes) {
    for (const NodeProto& node : nodes) {
      if (node.op != "Constant" || node.attributes.empty() || node.outputs.empty()) continue;
      if (const auto& tensor = node.attributes[0].tensor) note(node.outputs[0], *tensor);
    }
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
    if (packing_of(tensor.data_type)) types_[name] = tensor.data_type;
  }

  static void declare(NodeProto& node, int64_t data_type) {
    const std::string_view op = std::string_view(node.op).substr(node.op.rfind(':') + 1);
    if (op == "QuantizeLinear") {
      std::erase_if(node.attributes, [](const auto& old) { return old.name == "output_dtype"; });
      node.attributes.push_back({.name = "output_dtype", .integers = {data_type}});
    } else if (op != "DequantizeLinear" && op != "Cast") {
      fail(Fault::kUnsupported, "{} of integers narrower than a byte is not supported", node.op);
    }
  }

  std::map<std::string_view, int64_t> types_;
};

}  // namespace

void declare_packed_types(ModelProto& model) {
  PackedConstants().visit(model.graph);
  for (FunctionProto& function : model.functions) PackedConstants().visit(function.nodes);
}

}  // namespace ferrule::onnx
