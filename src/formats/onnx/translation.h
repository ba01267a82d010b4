#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/expr.h"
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

/// What holds the values of ONNX's `data_type`.
Element computed_element(int64_t data_type);

/// Throws that something valid, which `format` names, "is not supported".
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  fail(Fault::kUnsupported, "{} is not supported",
       fmt::format(format, std::forward<Args>(args)...));
}

/// One ONNX operator on its way into the graph, wherever its description came from.
class Translation : public Operands {
 public:
  /// `owner` keeps the bytes of the node's attributes alive.
  Translation(Operands operands, const NodeProto& node, int64_t opset,
              std::shared_ptr<const void> owner);

  std::string_view op() const { return node_.op; }
  int64_t opset() const { return opset_; }
  size_t output_count() const { return node_.outputs.size(); }
  bool wants(size_t output) const {
    return output < output_count() && !node_.outputs[output].empty();
  }

  /// An input as the numbers that ONNX sees in it.
  NodeId value(size_t index) const;
  Element value_element(size_t index) const { return onnx::value_element(builder[node(index)]); }
  /// Likewise, and never quantized, so that any operator may move it.
  Expr expr(size_t index) const;
  std::optional<Expr> optional_expr(size_t index) const;
  /// `x` plus an input, if that is there.
  Expr plus_optional(Expr x, size_t index) const { return has(index) ? x + expr(index) : x; }

  // Attributes. One without a default must be there.
  bool has_attribute(std::string_view name) const;
  int64_t int_attribute(std::string_view name, std::optional<int64_t> otherwise = {});
  float real_attribute(std::string_view name, std::optional<float> otherwise = {});
  std::string_view text_attribute(std::string_view name, std::string_view otherwise);
  std::vector<int64_t> ints_attribute(std::string_view name, std::vector<int64_t> otherwise = {});
  std::vector<float> reals_attribute(std::string_view name);
  std::vector<std::string_view> texts_attribute(std::string_view name);
  Tensor tensor_attribute(std::string_view name);

  bool flag(std::string_view name, bool otherwise = false);
  /// An axis of the first input.
  int axis(std::string_view name, std::optional<int64_t> otherwise = {});
  /// A text that must be one of `options`, and is the first by default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> options);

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

/// Adds the nodes for a supported operator, and gives at most a result for each of its outputs.
Results translate(std::string_view op, Translation& t);

template <UnaryKind Kind>
Results unary_op(Translation& t) {
  return {unary(t.builder, Kind, t.value(0))};
}

/// Gemm's attributes but beta, applied to these operands.
NodeId gemm(Translation& t, NodeId a, NodeId b, std::optional<NodeId> bias);

/// Applies `function` to `x` along the axis of a Softmax of `opset`.
NodeId apply_softmax(Translation& t, NodeId x, int64_t opset,
                     NodeId (*function)(Builder&, NodeId, int));

/// NumPy's matmul.
NodeId multiply(Builder& builder, NodeId a, NodeId b, const Element& result);

using Mappings = std::map<std::string_view, Mapping<Results(Translation&)>>;

/// Every operator that has a mapping.
const Mappings& mappings();

Mappings activation_mappings();
Mappings arithmetic_mappings();
Mappings attention_mappings();
Mappings constant_mappings();
Mappings convolution_mappings();
Mappings embedding_mappings();
Mappings indexing_mappings();
Mappings integer_mappings();
Mappings movement_mappings();
Mappings normalization_mappings();
Mappings pooling_mappings();
Mappings product_mappings();
Mappings quantized_mappings();
Mappings recurrent_mappings();
Mappings reduction_mappings();
Mappings resize_mappings();
Mappings sampling_mappings();
Mappings selection_mappings();
Mappings signal_mappings();

}  // namespace ferrule::onnx
