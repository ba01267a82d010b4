#include "plugins/ort/reader.h"

#include <algorithm>
#include <array>

#include "formats/model.h"

namespace ferrule::provider {
namespace {

void read_shape(const host::Api& api, const host::TensorInfo* info, Shape& shape) {
  shape.resize(api.get<size_t>(api.rank, info));
  api.check(api.extents(info, shape.data(), shape.size()));
}

host::Api::Owned<host::TensorInfo> info_of(const host::Api& api, const host::Value* value) {
  return {api.get<host::TensorInfo*>(api.tensor_info, value), api.release_tensor_info};
}

}  // namespace

const void* read_tensor(const host::Api& api, const host::Value* value, Shape& shape) {
  read_shape(api, info_of(api, value).get(), shape);
  return api.get<const void*>(api.tensor_data, value);
}

TensorView view_of(const host::Api& api, const host::Value* value) {
  constexpr int64_t kString = 8;
  TensorView view{api.get<int32_t>(api.element_type, info_of(api, value).get())};
  if (view.data_type == kString) onnx::dtype_of(kString);
  view.bytes = {static_cast<const std::byte*>(read_tensor(api, value, view.shape)),
                api.get<size_t>(api.tensor_bytes, value)};
  return view;
}

onnx::NodeProto Reader::node(const host::Node* node) {
  onnx::NodeProto proto{keep(api_.get<const char*>(api_.node_name, node)),
                        onnx::qualified(api_.get<const char*>(api_.node_domain, node),
                                        api_.get<const char*>(api_.node_operator, node))};
  for (const auto* input : api_.list(api_.input_count, api_.inputs, node)) {
    proto.inputs.push_back(name_of(input));
  }
  for (const auto* output : api_.list(api_.output_count, api_.outputs, node)) {
    proto.outputs.push_back(name_of(output));
  }
  return proto;
}

std::vector<onnx::AttributeProto> Reader::attributes(const host::Node* node) {
  std::vector<onnx::AttributeProto> all;
  for (const auto* each : api_.list(api_.attribute_count, api_.attributes, node)) {
    all.push_back(attribute(each));
  }
  // The host keeps them in a hash table, and the cache's key must not depend on that.
  std::ranges::sort(all, {}, &onnx::AttributeProto::name);
  return all;
}

onnx::AttributeProto Reader::attribute(const host::Attribute* attribute) {
  using enum onnx::AttributeProto::Type;
  constexpr onnx::AttributeProto::Type kOther{};
  constexpr std::array kByHostKind{kOther,  kInt,     kInts,  kFloat, kFloats,
                                   kString, kStrings, kOther, kTensor};
  const auto kind = api_.get<int32_t>(api_.attribute_type, attribute);
  onnx::AttributeProto proto{.name = keep(api_.get<const char*>(api_.attribute_name, attribute)),
                             .type = kind < std::ssize(kByHostKind) ? kByHostKind[kind] : kOther};
  if (proto.type == kInt || proto.type == kInts) {
    proto.integers = contents<int64_t>(attribute, kind);
  } else if (proto.type == kFloat || proto.type == kFloats) {
    proto.reals = contents<float>(attribute, kind);
  } else if (proto.type == kString || proto.type == kStrings) {
    // Each of a list ends in a null character.
    const std::vector<char> letters = contents<char>(attribute, kind);
    const std::string& all = texts_.emplace_back(letters.begin(), letters.end());
    if (proto.type == kString) proto.text = all;
    for (size_t at = 0; proto.type == kStrings && at < all.size();) {
      at += proto.texts.emplace_back(&all[at]).size() + 1;
    }
  } else if (proto.type == kTensor) {
    const host::Api::Owned<host::Value> value(
        api_.get<host::Value*>(api_.attribute_tensor, attribute), api_.release_value);
    const auto [data_type, shape, bytes] = view_of(api_, value.get());
    proto.tensor = {.data_type = data_type,
                    .shape = shape,
                    .bytes = keep({reinterpret_cast<const char*>(bytes.data()), bytes.size()})};
  } else {
    fail(Fault::kUnsupported, "the attribute '{}' is of a kind that is not supported", proto.name);
  }
  return proto;
}

template <class T>
std::vector<T> Reader::contents(const host::Attribute* attribute, int32_t kind) const {
  // Given too little room, the host fails and says how much it needs.
  size_t bytes = 0;
  api_.release_status(api_.read_attribute(attribute, kind, nullptr, 0, &bytes));
  std::vector<T> items(bytes / sizeof(T));
  if (bytes > 0) api_.check(api_.read_attribute(attribute, kind, items.data(), bytes, &bytes));
  return items;
}

onnx::ValueInfoProto Reader::value_info(const host::ValueInfo* value) {
  onnx::ValueInfoProto proto{name_of(value)};
  const host::TypeInfo* type = nullptr;
  api_.release_status(api_.value_type(value, &type));
  const auto* tensor =
      type ? api_.get<const host::TensorInfo*>(api_.as_tensor_info, type) : nullptr;
  if (tensor == nullptr) return proto;
  proto.data_type = api_.get<int32_t>(api_.element_type, tensor);
  read_shape(api_, tensor, proto.shape.emplace());
  for (int64_t& extent : *proto.shape) extent = std::max(extent, kUnbound);
  if (!api_.has_shape(tensor)) proto.shape.reset();
  return proto;
}

int64_t Reader::opset(const host::Graph* graph) const {
  const auto count = api_.get<size_t>(api_.opset_count, graph);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  api_.check(api_.opsets(graph, domains.data(), versions.data(), count));
  for (size_t i = 0; i < count; ++i) {
    if (onnx::qualified(domains[i], "").empty()) return versions[i];
  }
  return 0;
}

std::string_view Reader::name_of(const host::ValueInfo* value) {
  return value != nullptr ? keep(api_.get<const char*>(api_.value_name, value)) : "";
}

}  // namespace ferrule::provider
