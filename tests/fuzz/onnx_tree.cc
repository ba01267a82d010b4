#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "formats/onnx/translation.h"
#include "fuzz/tree.h"

namespace ferrule::fuzz {
namespace {

using enum Field::Kind;

/// The type of the message at a field of another. Model, Graph, Node, Attribute, Function, Tensor,
/// Sparse tensor, Opset, and ValueInfo with the types within it.
char message_type(char parent, int number) {
  static const std::map<std::pair<char, int>, char> kTypes{
      {{'M', 7}, 'G'}, {{'M', 8}, 'O'}, {{'M', 25}, 'F'}, {{'F', 7}, 'N'},  {{'F', 11}, 'A'},
      {{'G', 1}, 'N'}, {{'G', 5}, 'T'}, {{'G', 11}, 'V'}, {{'G', 12}, 'V'}, {{'G', 15}, 'S'},
      {{'N', 5}, 'A'}, {{'A', 5}, 'T'}, {{'A', 6}, 'G'},  {{'A', 22}, 'S'}, {{'S', 1}, 'T'},
      {{'S', 2}, 'T'}, {{'V', 2}, 'y'}, {{'y', 1}, 't'},  {{'t', 2}, 's'},  {{'s', 1}, 'd'}};
  const auto found = kTypes.find({parent, number});
  return found != kTypes.end() ? found->second : '\0';
}

void read(protozero::pbf_reader reader, Field& message) {
  while (reader.next()) {
    Field& field = message.fields.emplace_back(Field{static_cast<int>(reader.tag()), kNumber});
    switch (reader.wire_type()) {
      case protozero::pbf_wire_type::varint: field.value = reader.get_uint64(); break;
      case protozero::pbf_wire_type::fixed32:
        field.value = reader.get_fixed32();
        field.width = 4;
        break;
      case protozero::pbf_wire_type::length_delimited:
        field.type = message_type(message.type, field.number);
        field.kind = field.type != 0 ? kMessage : kBytes;
        if (field.kind == kMessage) {
          read(reader.get_message(), field);
        } else {
          field.bytes = reader.get_bytes();
        }
        break;
      default: reader.skip();
    }
  }
}

std::optional<Field> decode_onnx(std::string_view file) {
  try {
    Field model{.type = 'M'};
    read({file.data(), file.size()}, model);
    return model;
  } catch (const protozero::exception&) {
    return {};
  }
}

std::string encode_onnx(const Field& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : message.fields) {
    if (field.number == 0) continue;
    if (field.kind != kNumber) {
      writer.add_bytes(field.number, field.kind == kMessage ? encode_onnx(field) : field.bytes);
    } else if (field.width == 4) {
      writer.add_fixed32(field.number, static_cast<uint32_t>(field.value));
    } else {
      writer.add_uint64(field.number, field.value);
    }
  }
  return bytes;
}

/// The name of a graph's first input or output, or null.
Field* first_name(Field& graph, int ports) {
  for (Field* port : graph.all(ports)) {
    for (Field* name : port->all(1)) return name;
  }
  return nullptr;
}

void rename(Field& message, const std::string& suffix, const std::string& from,
            const std::string& to) {
  for (Field& field : message.fields) {
    rename(field, suffix, from, to);
    const bool names_tensor = (message.type == 'N' && field.number <= 2) ||
                              (message.type == 'T' && field.number == 8) ||
                              (message.type == 'V' && field.number == 1);
    if (!names_tensor || field.bytes.empty()) continue;
    field.bytes = field.bytes == from ? to : field.bytes + suffix;
  }
}

void append_onnx(Field& model, Field next) {
  if (model.all(7).empty() || next.all(7).empty()) return;
  Field& graph = *model.all(7).front();
  Field& more = *next.all(7).front();
  const Field* output = first_name(graph, 12);
  const Field* input = first_name(more, 11);
  if (output == nullptr || input == nullptr) return;
  const std::string joint = output->bytes;
  rename(more, std::to_string(graph.fields.size()), std::string(input->bytes), joint);
  std::erase_if(graph.fields, [](const Field& field) { return field.number == 12; });
  for (Field& field : more.fields) {
    const bool is_joint =
        field.number == 11 && !field.all(1).empty() && field.all(1)[0]->bytes == joint;
    if (!is_joint) graph.fields.push_back(std::move(field));
  }
}

}  // namespace

const Format& onnx_format() {
  static const Format kFormat = [] {
    Format format{
        decode_onnx, encode_onnx, append_onnx, {"", "com.microsoft", "SAME_UPPER", "SAME_LOWER"}};
    for (const auto& [op, mapping] : onnx::mappings()) {
      format.words.push_back(op.substr(op.find(':') + 1));
    }
    return format;
  }();
  return kFormat;
}

}  // namespace ferrule::fuzz
