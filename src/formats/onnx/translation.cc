#include "formats/onnx/translation.h"

#include <algorithm>
#include <utility>

namespace ferrule::onnx {
namespace {

constexpr int64_t kFirstOpset = 7;

template <class T>
T number(std::string_view name, const AttributeProto* attribute,
         std::vector<T> AttributeProto::*list, std::optional<T> otherwise) {
  if (attribute == nullptr && otherwise) return *otherwise;
  require(attribute != nullptr, "the attribute '{}' is missing", name);
  require((attribute->*list).size() == 1, "the attribute '{}' has the wrong type", name);
  return (attribute->*list).front();
}

}  // namespace

Element value_element(const Node& node) {
  return {node.constant && node.type.element.quantized() ? DType::kF32 : node.type.dtype()};
}

Element computed_as(const Element& element) {
  return is_float(element.dtype) ? Element{} : element;
}

Element computed_element(int64_t data_type) {
  return data_type == kBfloat16 ? Element{} : computed_as({dtype_of(data_type)});
}

Translation::Translation(Operands operands, const NodeProto& node, int64_t opset,
                         std::shared_ptr<const void> owner)
    : Operands(std::move(operands)),
      node_(node),
      opset_(opset),
      owner_(std::move(owner)),
      read_(node.attributes.size()) {}

NodeId Translation::value(size_t index) const {
  return is_constant(index) ? node(index) : relabel(builder, node(index), {});
}

Expr Translation::expr(size_t index) const {
  return {builder, builder.convert(value(index), value_element(index))};
}

std::optional<Expr> Translation::optional_expr(size_t index) const {
  return has(index) ? std::optional(expr(index)) : std::nullopt;
}

bool Translation::has_attribute(std::string_view name) const {
  return std::ranges::count(node_.attributes, name, &AttributeProto::name) > 0;
}

int64_t Translation::int_attribute(std::string_view name, std::optional<int64_t> otherwise) {
  return number(name, read(name), &AttributeProto::integers, otherwise);
}

float Translation::real_attribute(std::string_view name, std::optional<float> otherwise) {
  return number(name, read(name), &AttributeProto::reals, otherwise);
}

std::string_view Translation::text_attribute(std::string_view name, std::string_view otherwise) {
  const AttributeProto* attribute = read(name);
  return attribute != nullptr ? attribute->text : otherwise;
}

std::vector<int64_t> Translation::ints_attribute(std::string_view name,
                                                 std::vector<int64_t> otherwise) {
  if (const AttributeProto* attribute = read(name)) return attribute->integers;
  return otherwise;
}

std::vector<float> Translation::reals_attribute(std::string_view name) {
  const AttributeProto* attribute = read(name);
  return attribute != nullptr ? attribute->reals : std::vector<float>{};
}

std::vector<std::string_view> Translation::texts_attribute(std::string_view name) {
  const AttributeProto* attribute = read(name);
  return attribute != nullptr ? attribute->texts : std::vector<std::string_view>{};
}

Tensor Translation::tensor_attribute(std::string_view name) {
  const AttributeProto* attribute = read(name);
  if (attribute != nullptr && attribute->tensor) return attribute->tensor->load(owner_);
  fail("the attribute '{}' is missing, or not a tensor", name);
}

bool Translation::flag(std::string_view name, bool otherwise) {
  return int_attribute(name, otherwise ? 1 : 0) != 0;
}

int Translation::axis(std::string_view name, std::optional<int64_t> otherwise) {
  return resolve_axis(int_attribute(name, otherwise), rank(0));
}

std::string_view Translation::choice(std::string_view name,
                                     std::initializer_list<std::string_view> options) {
  const std::string_view given = text_attribute(name, *options.begin());
  if (std::ranges::count(options, given) == 0) refuse("the {} '{}'", name, given);
  return given;
}

std::vector<int64_t> Translation::ints_operand(std::string_view name, size_t index) {
  return has(index) ? integers(index) : ints_attribute(name);
}

void Translation::require_default(std::string_view name, int64_t value) {
  const int64_t given = int_attribute(name, value);
  if (given != value) refuse("{} = {}", name, given);
}

void Translation::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) read(name);
}

void Translation::require_all_read() const {
  for (size_t i = 0; i < read_.size(); ++i) {
    if (!read_[i]) refuse("the attribute '{}'", node_.attributes[i].name);
  }
}

const AttributeProto* Translation::read(std::string_view name) {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeProto::name);
  if (found == node_.attributes.end()) return nullptr;
  read_[found - node_.attributes.begin()] = true;
  return &*found;
}

const Mappings& mappings() {
  static const Mappings kAll = [] {
    Mappings all;
    for (const auto family :
         {activation_mappings, arithmetic_mappings, attention_mappings, constant_mappings,
          convolution_mappings, embedding_mappings, indexing_mappings, integer_mappings,
          movement_mappings, normalization_mappings, pooling_mappings, product_mappings,
          quantized_mappings, recurrent_mappings, reduction_mappings, resize_mappings,
          sampling_mappings, selection_mappings, signal_mappings})
      all.merge(family());
    return all;
  }();
  return kAll;
}

bool is_supported(std::string_view op) { return mappings().contains(op); }

Results translate(std::string_view op, Translation& t) {
  // Not is the one operator that has stayed as it was in the first opset.
  if (t.opset() < kFirstOpset && op != "Not" && op.find(':') == std::string_view::npos) {
    fail(Fault::kUnsupported, "opset {} is not supported: export with opset {} or later", t.opset(),
         kFirstOpset);
  }
  require(t.output_count() > 0, "has no outputs");
  Results results = mappings().at(op).translate(t);
  t.require_all_read();
  if (results.size() > t.output_count()) results.resize(t.output_count());
  return results;
}

}  // namespace ferrule::onnx
