#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/importer.h"
#include "formats/onnx/proto.h"

// ONNX keeps scales in operators, and the graph keeps them in tensors. Two rules bridge the gap:
//
// - A quantized constant stands for an ONNX float tensor: weights that were not dequantized.
// - Any other quantized node stands for an ONNX integer tensor. Its one scale is a mere label,
//   which survives operators that move elements, and which the others remove through `value`.
//
// Floats of any width are held as float32.

namespace ferrule::onnx {

/// The element type that ONNX sees in `node`.
Element value_element(const Node& node);

/// `element`, or float32 if that is a float.
Element computed_as(const Element& element);

/// One ONNX operator on its way into the graph, wherever its description came from.
class Translation : public Operands {
 public:
  /// `owner` keeps the bytes of the node's attributes alive.
  Translation(Operands operands, const NodeProto& node, int64_t opset,
              std::shared_ptr<const void> owner);

  int64_t opset() const { return opset_; }
  size_t output_count() const { return node_.outputs.size(); }

  /// An input as the numbers that ONNX sees in it.
  NodeId value(size_t index) const;
  Element value_element(size_t index) const { return onnx::value_element(builder[node(index)]); }

  // Attributes. One without a default must be there.
  bool has_attribute(std::string_view name) const;
  int64_t int_attribute(std::string_view name, std::optional<int64_t> otherwise = {});
  float real_attribute(std::string_view name, std::optional<float> otherwise = {});
  std::string_view text_attribute(std::string_view name, std::string_view otherwise);
  std::vector<int64_t> ints_attribute(std::string_view name, std::vector<int64_t> otherwise = {});
  std::vector<float> reals_attribute(std::string_view name);
  Tensor tensor_attribute(std::string_view name);

  /// A list that was an attribute in early opsets and is an input in later ones. Empty if absent.
  std::vector<int64_t> ints_operand(std::string_view name, size_t index);

  /// Accepts an attribute only with its default.
  void require_default(std::string_view name, int64_t value);
  /// Accepts attributes that have no bearing on the result.
  void ignore(std::initializer_list<std::string_view> names);
  /// Throws if the node has an attribute that nothing has asked for.
  void require_all_read() const;

 private:
  const AttributeProto* read(std::string_view name);

  const NodeProto& node_;
  int64_t opset_;
  std::shared_ptr<const void> owner_;
  std::vector<bool> read_;
};

bool is_supported(std::string_view op);

/// Adds the nodes for a supported operator. Optional outputs, such as Dropout's mask, get no
/// result.
Results translate(std::string_view op, Translation& t);

/// Runs `body` on `x`, which is [N, C, H, W] or [N, C, W], as an image [N, H, W, C].
NodeId as_image(Builder& builder, NodeId x, const std::function<NodeId(NodeId)>& body);

/// Conv's attributes applied to these operands, in ONNX's layouts.
NodeId convolve(Translation& t, NodeId x, NodeId weights, std::optional<NodeId> bias,
                const Element& result);

/// NumPy's matmul.
NodeId multiply(Builder& builder, NodeId a, NodeId b, const Element& result);

using Mappings = std::map<std::string_view, Mapping<Results(Translation&)>>;

/// Every operator that has a mapping.
const Mappings& mappings();

Mappings arithmetic_mappings();
Mappings constant_mappings();
Mappings image_mappings();
Mappings movement_mappings();
Mappings quantized_mappings();
Mappings resize_mappings();

}  // namespace ferrule::onnx
