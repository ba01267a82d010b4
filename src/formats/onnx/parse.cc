#include <bit>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "base/error.h"
#include "formats/model.h"
#include "formats/onnx/narrow_types.h"
#include "formats/onnx/proto.h"

// The numbers here are those of fields in onnx.proto.

namespace ferrule::onnx {
namespace {

static_assert(std::endian::native == std::endian::little);

using protozero::pbf_wire_type;
using Reader = protozero::pbf_reader;

// A field's number together with its encoding, so that one in another encoding is an unknown field.
constexpr uint32_t varint(uint32_t field) { return tag_and_type(field, pbf_wire_type::varint); }
constexpr uint32_t fixed32(uint32_t field) { return tag_and_type(field, pbf_wire_type::fixed32); }
constexpr uint32_t sized(uint32_t field) {
  return tag_and_type(field, pbf_wire_type::length_delimited);
}

std::string_view text(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// Reads one value of a repeated field, or a packed run of them.
void append(Reader& reader, std::vector<int64_t>& list) {
  if (reader.wire_type() == pbf_wire_type::varint) return list.push_back(reader.get_int64());
  for (const int64_t value : reader.get_packed_int64()) list.push_back(value);
}

void append(Reader& reader, std::vector<float>& list) {
  if (reader.wire_type() == pbf_wire_type::fixed32) return list.push_back(reader.get_float());
  for (const float value : reader.get_packed_float()) list.push_back(value);
}

/// One field of a message, as a `Reader` or a `std::string_view`. An absent one is empty.
Reader message_at(Reader reader, uint32_t field) {
  return reader.next(field, pbf_wire_type::length_delimited) ? reader.get_message() : Reader{};
}

std::string_view text_at(Reader reader, uint32_t field) {
  return reader.next(field, pbf_wire_type::length_delimited) ? text(reader) : std::string_view{};
}

int64_t integer_at(Reader reader, uint32_t field, int64_t otherwise = 0) {
  return reader.next(field, pbf_wire_type::varint) ? reader.get_int64() : otherwise;
}

bool is_onnx_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

TensorProto parse_tensor(Reader reader) {
  TensorProto tensor;
  bool external = false;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1):
      case sized(1): append(reader, tensor.shape); break;
      case varint(2): tensor.data_type = reader.get_int64(); break;
      case sized(4):  // Packed floats and doubles are laid out like raw data.
      case sized(10):
      case sized(9): tensor.bytes = text(reader); break;
      case varint(5):
      case sized(5):
      case varint(7):
      case sized(7):
      case varint(11):
      case sized(11): append(reader, tensor.integers); break;
      case sized(8): tensor.name = text(reader); break;
      case sized(13): {
        const Reader entry = reader.get_message();
        tensor.external[text_at(entry, 1)] = text_at(entry, 2);
        break;
      }
      case varint(14): external = reader.get_int64() != 0; break;
      default: reader.skip();
    }
  }
  if (external) tensor.external.try_emplace("location");
  if (!external) tensor.external.clear();
  return tensor;
}

TensorProto parse_sparse_tensor(Reader reader) {
  TensorProto tensor = parse_tensor(message_at(reader, 1));
  tensor.indices = std::make_shared<TensorProto>(parse_tensor(message_at(reader, 2)));
  while (reader.next(3)) {
    require(reader.tag_and_type() == varint(3) || reader.tag_and_type() == sized(3),
            "a field is malformed");
    append(reader, tensor.dense_shape);
  }
  return tensor;
}

GraphProto parse_graph(Reader reader, int depth);

AttributeProto parse_attribute(Reader reader, int depth) {
  using Type = AttributeProto::Type;
  AttributeProto attribute;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): attribute.name = text(reader); break;
      case fixed32(2):
      case fixed32(7):
      case sized(7): append(reader, attribute.reals); break;
      case varint(3):
      case varint(8):
      case sized(8): append(reader, attribute.integers); break;
      case sized(4): attribute.text = text(reader); break;
      case sized(5): attribute.tensor = parse_tensor(reader.get_message()); break;
      case sized(6):
        attribute.graphs.push_back(parse_graph(reader.get_message(), depth + 1));
        break;
      case sized(9): attribute.texts.push_back(text(reader)); break;
      case sized(22): attribute.tensor = parse_sparse_tensor(reader.get_message()); break;
      case sized(21): attribute.reference = text(reader); break;
      case varint(20): attribute.type = static_cast<Type>(reader.get_int64()); break;
      default: reader.skip();
    }
  }
  // Writers that follow proto3 leave out a zero.
  if (attribute.type == Type::kFloat) attribute.reals.resize(1);
  if (attribute.type == Type::kInt) attribute.integers.resize(1);
  return attribute;
}

NodeProto parse_node(Reader reader, int depth) {
  NodeProto node;
  std::string_view domain;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): node.inputs.push_back(text(reader)); break;
      case sized(2): node.outputs.push_back(text(reader)); break;
      case sized(3): node.name = text(reader); break;
      case sized(4): node.op = text(reader); break;
      case sized(5): node.attributes.push_back(parse_attribute(reader.get_message(), depth)); break;
      case sized(7): domain = text(reader); break;
      case sized(8): node.overload = text(reader); break;
      default: reader.skip();
    }
  }
  node.op = qualified(domain, node.op);
  return node;
}

/// Sets `version` if `opset` is that of ONNX's own domain.
void parse_opset(const Reader& opset, int64_t& version) {
  if (is_onnx_domain(text_at(opset, 1))) version = integer_at(opset, 2);
}

FunctionProto parse_function(Reader reader, int64_t& opset) {
  FunctionProto function;
  NodeProto& call = function.prototype;
  call.op = qualified(text_at(reader, 10), text_at(reader, 1));
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(4): call.inputs.push_back(text(reader)); break;
      case sized(5): call.outputs.push_back(text(reader)); break;
      case sized(7): function.nodes.push_back(parse_node(reader.get_message(), 0)); break;
      case sized(9): parse_opset(reader.get_message(), opset); break;
      case sized(11): call.attributes.push_back(parse_attribute(reader.get_message(), 0)); break;
      case sized(13): call.overload = text(reader); break;
      default: reader.skip();
    }
  }
  return function;
}

ValueInfoProto parse_value_info(const Reader& reader) {
  Reader tensor_type = message_at(message_at(reader, 2), 1);
  ValueInfoProto value{text_at(reader, 1), integer_at(tensor_type, 1)};
  if (tensor_type.next(2, pbf_wire_type::length_delimited)) {
    Shape& shape = value.shape.emplace();
    for (Reader dims = tensor_type.get_message(); dims.next(1, pbf_wire_type::length_delimited);) {
      shape.push_back(std::max(integer_at(dims.get_message(), 1, kUnbound), kUnbound));
    }
  }
  return value;
}

GraphProto parse_graph(Reader reader, int depth) {
  require_nesting(depth);
  GraphProto graph;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): graph.nodes.push_back(parse_node(reader.get_message(), depth)); break;
      case sized(5):
      case sized(15): {
        const auto parse_initializer = reader.tag() == 5 ? parse_tensor : parse_sparse_tensor;
        const TensorProto tensor = parse_initializer(reader.get_message());
        graph.initializers[tensor.name] = tensor;
        break;
      }
      case sized(11): graph.inputs.push_back(parse_value_info(reader.get_message())); break;
      case sized(12): graph.outputs.push_back(parse_value_info(reader.get_message())); break;
      default: reader.skip();
    }
  }
  return graph;
}

ModelProto parse_model(Reader reader) {
  ModelProto model;
  bool names_opset = false;
  int64_t functions_opset = 0;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(2): model.metadata["producer"] = text(reader); break;
      case sized(3): model.metadata["producer_version"] = text(reader); break;
      case sized(7): model.graph = parse_graph(reader.get_message(), 0); break;
      case sized(8):
        names_opset = true;
        parse_opset(reader.get_message(), model.opset);
        break;
      case sized(14): {
        const Reader entry = reader.get_message();
        model.metadata.emplace(text_at(entry, 1), text_at(entry, 2));
        break;
      }
      case sized(25):
        model.functions.push_back(parse_function(reader.get_message(), functions_opset));
        break;
      default: reader.skip();
    }
  }
  require(!model.graph.outputs.empty(), "it has no graph with outputs");
  require(names_opset, "it names no opset");
  // The two must agree on every operator, but a graph of nothing but calls need not name one.
  if (model.opset == 0) model.opset = functions_opset;
  model.metadata["opset"] = std::to_string(model.opset);
  std::erase_if(model.metadata, [](const auto& item) { return item.second.empty(); });
  return model;
}

}  // namespace

std::string qualified(std::string_view domain, std::string_view op) {
  return is_onnx_domain(domain) ? std::string(op) : fmt::format("{}:{}", domain, op);
}

ModelProto parse(std::string_view file) {
  ModelProto model = with_context("is a truncated or damaged ONNX model", [&] {
    try {
      return parse_model({file.data(), file.size()});
    } catch (const protozero::end_of_buffer_exception&) {
      fail("a field is cut short");
    } catch (const protozero::exception&) {
      fail("a field is malformed");
    }
  });
  declare_narrow_types(model);
  return model;
}

}  // namespace ferrule::onnx
