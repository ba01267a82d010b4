#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "formats/onnx/proto.h"
#include "plugins/ort/abi.h"

namespace ferrule::provider {

/// A tensor of the host's, for as long as it keeps that.
struct TensorView {
  int64_t data_type = 0;
  Shape shape;
  std::span<const std::byte> bytes;
};

/// Throws for strings.
TensorView view_of(const host::Api& api, const host::Value* value);

/// Gives the elements of `value`, and sets `shape`.
const void* read_tensor(const host::Api& api, const host::Value* value, Shape& shape);

/// Copies what the host says of a graph into the structs that an ONNX file is parsed to. They refer
/// to text that this keeps.
class Reader {
 public:
  explicit Reader(const host::Api& api) : api_(api) {}

  /// Without its attributes.
  onnx::NodeProto node(const host::Node* node);
  /// Throws for a kind that no supported operator has.
  std::vector<onnx::AttributeProto> attributes(const host::Node* node);
  onnx::ValueInfoProto value_info(const host::ValueInfo* value);
  /// That of ONNX's own domain.
  int64_t opset(const host::Graph* graph) const;

  /// Empty for null, which stands for an operand that is left out.
  std::string_view name_of(const host::ValueInfo* value);
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

 private:
  onnx::AttributeProto attribute(const host::Attribute* attribute);
  template <class T>
  std::vector<T> contents(const host::Attribute* attribute, int32_t kind) const;

  const host::Api& api_;
  std::deque<std::string> texts_;
};

}  // namespace ferrule::provider
