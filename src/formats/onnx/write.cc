#include <protozero/pbf_writer.hpp>

#include "formats/onnx/proto.h"

// The numbers here are those of fields in onnx.proto.

namespace ferrule::onnx {
namespace {

using Writer = protozero::pbf_writer;

void write_text(Writer& writer, uint32_t field, std::string_view text) {
  writer.add_string(field, text.data(), text.size());
}

void write_tensor(Writer writer, const TensorProto& tensor) {
  writer.add_packed_int64(1, tensor.shape.begin(), tensor.shape.end());
  writer.add_int64(2, tensor.data_type);
  write_text(writer, 8, tensor.name);
  if (tensor.external.empty()) return write_text(writer, 9, tensor.bytes);
  for (const auto& [key, value] : tensor.external) {
    Writer entry(writer, 13);
    write_text(entry, 1, key);
    write_text(entry, 2, value);
  }
  writer.add_int64(14, 1);
}

void write_attribute(Writer writer, const AttributeProto& attribute) {
  using enum AttributeProto::Type;
  write_text(writer, 1, attribute.name);
  for (const float real : attribute.reals) writer.add_float(attribute.type == kFloat ? 2 : 7, real);
  for (const int64_t n : attribute.integers) writer.add_int64(attribute.type == kInt ? 3 : 8, n);
  if (attribute.type == kString) write_text(writer, 4, attribute.text);
  if (attribute.tensor) write_tensor({writer, 5}, *attribute.tensor);
  for (const std::string_view text : attribute.texts) write_text(writer, 9, text);
  writer.add_int64(20, static_cast<int64_t>(attribute.type));
}

void write_node(Writer writer, const NodeProto& node) {
  for (const std::string_view name : node.inputs) write_text(writer, 1, name);
  for (const std::string_view name : node.outputs) write_text(writer, 2, name);
  write_text(writer, 3, node.name);
  const size_t colon = node.op.rfind(':');
  write_text(writer, 4, node.op.substr(colon + 1));
  for (const AttributeProto& attribute : node.attributes) write_attribute({writer, 5}, attribute);
  if (colon != std::string::npos) write_text(writer, 7, node.op.substr(0, colon));
}

void write_value_info(Writer writer, const ValueInfoProto& value) {
  write_text(writer, 1, value.name);
  Writer type(writer, 2);
  Writer tensor_type(type, 1);
  tensor_type.add_int64(1, value.data_type);
}

void write_graph(Writer writer, const GraphProto& graph) {
  for (const NodeProto& node : graph.nodes) write_node({writer, 1}, node);
  for (const auto& [name, tensor] : graph.initializers) write_tensor({writer, 5}, tensor);
  for (const ValueInfoProto& input : graph.inputs) write_value_info({writer, 11}, input);
  for (const ValueInfoProto& output : graph.outputs) write_value_info({writer, 12}, output);
}

}  // namespace

std::string write(const GraphProto& graph, int64_t opset) {
  constexpr int64_t kIrVersion = 10;
  std::string file;
  Writer writer(file);
  writer.add_int64(1, kIrVersion);
  write_graph({writer, 7}, graph);
  Writer(writer, 8).add_int64(2, opset);
  return file;
}

}  // namespace ferrule::onnx
