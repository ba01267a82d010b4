#include "plugins/tflite/subgraph.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "formats/tflite/import.h"
#include "formats/tflite/translation.h"
#include "plugins/refusals.h"
#include "plugins/tflite/builtin_data.h"

namespace ferrule::delegate {
namespace {

constexpr std::string_view kDelegated = "another delegate was applied first, and has it";

void check(host::Status status) {
  require(status == host::Status::kOk, "TFLite does not show its graph");
}

/// Computed tensors have the file's shapes, or those from before the last resize.
std::optional<Shape> expected_shape(const host::Tensor& tensor, bool is_computed) {
  const std::span dims = host::items(tensor.dims);
  const std::span signature = host::items(tensor.dims_signature);
  if (dims.empty() && is_computed) return {};  // Converters write no shape as they do a scalar's.
  Shape shape(dims.begin(), dims.end());
  for (size_t axis = 0; signature.size() == shape.size() && axis < shape.size(); ++axis) {
    const bool is_chosen_batch = axis == 0 && shape[0] > 1;
    if (signature[axis] < 0 && !is_chosen_batch) shape[axis] = kUnbound;
  }
  return shape;
}

plugin::Indices present(const host::IntArray* tensors) {
  plugin::Indices indices;
  std::ranges::remove_copy(host::items(tensors), std::back_inserter(indices), tflite::kOmitted);
  return indices;
}

}  // namespace

Subgraph::Subgraph(host::Context& context, int number) : context_(context), number_(number) {
  const host::IntArray* plan = nullptr;
  check(context.get_execution_plan(&context, &plan));
  plan_ = present(plan);

  values.resize(context.tensor_count);
  for (const int index : plan_) {
    const Operator op = operator_at(index);
    const bool is_layer = op.node->delegate == nullptr;
    add({layer_of(op), is_layer ? std::optional(plugin::RowKey{number, index}) : std::nullopt,
         present(op.node->inputs), present(op.node->outputs), refusal_of(op)});
  }
  const bool resized = disown_tensors();
  for (size_t i = 0; i < values.size(); ++i) {
    const host::Tensor& tensor = context.tensors[i];
    std::optional<Shape>& shape = values[i].shape;
    shape = expected_shape(tensor, values[i].writer.has_value());
    if (resized && values[i].writer && shape) std::ranges::fill(*shape, kUnbound);
    if (tensor.allocation == host::Allocation::kModel) {
      values[i].kind = plugin::HostValue::Kind::kConstant;
    }
  }
  // The ABI has no list of a graph's outputs, but they are those of a partition of all its nodes.
  for (const host::Partition& whole : preview(plan_)) {
    for (const int output : host::items(whole.outputs)) values[output].leaves_graph = true;
  }
}

std::shared_ptr<const Model> Subgraph::model_of(const plugin::Cut& cut) const {
  std::vector<Operator> operators;
  operators.reserve(cut.nodes.size());
  for (const int node : cut.nodes) operators.push_back(operator_at(plan_[node]));
  return delegate::model_of(context_, operators, cut.inputs, cut.outputs);
}

std::vector<plugin::Indices> Subgraph::groups_of(const std::vector<bool>& claimed) const {
  std::vector<int> host_indices;
  std::map<int, int> node_at;
  for (int node = 0; node < std::ssize(plan_); ++node) {
    if (claimed[node]) node_at[host_indices.emplace_back(plan_[node])] = node;
  }
  std::vector<plugin::Indices> groups;
  for (const host::Partition& partition : preview(host_indices)) {
    plugin::Indices& group = groups.emplace_back();
    for (const int index : host::items(partition.nodes)) group.push_back(node_at.at(index));
  }
  return groups;
}

void Subgraph::enter_delegated(plugin::Ledger& ledger) const {
  // Delegates add their own nodes after all those of the file.
  const std::set<int> planned(plan_.begin(), plan_.end());
  const auto added = std::ranges::find_if(
      planned, [&](int index) { return operator_at(index).node->delegate != nullptr; });
  for (int index = 0; added != planned.end() && index < *added; ++index) {
    const Operator op = operator_at(index);
    if (planned.contains(index) || op.node->delegate != nullptr) continue;
    ledger.enter_left({number_, index}, layer_of(op), std::string(kDelegated), Device::kUnknown);
  }
}

bool Subgraph::disown_tensors() {
  bool any = false;
  for (size_t i = 0; i < values.size(); ++i) {
    host::Tensor& tensor = context_.tensors[i];
    const std::optional<int> writer = values[i].writer;
    if (writer && nodes[*writer].row && tensor.buffer_handle == host::kNoBufferHandle) {
      any |= std::exchange(tensor.delegate, nullptr) != nullptr;
    }
  }
  return any;
}

int Subgraph::last_callee() const {
  int last = 0;
  for (int node = 0; node < std::ssize(nodes); ++node) {
    const void* data = operator_at(plan_[node]).node->builtin_data;
    for (const int callee : callees_of(nodes[node].layer.op, data)) last = std::max(last, callee);
  }
  return last;
}

Operator Subgraph::operator_at(int host_index) const {
  Operator op;
  check(context_.get_node(&context_, host_index, &op.node, &op.registration));
  return op;
}

Layer Subgraph::layer_of(const Operator& op) const {
  const plugin::Indices outputs = present(op.node->outputs);
  const char* name = outputs.empty() ? nullptr : context_.tensors[outputs.front()].name;
  return {name != nullptr ? name : "", name_of(op)};
}

std::string Subgraph::refusal_of(const Operator& op) const {
  static const std::set<std::string_view> kOnState{"ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE",
                                                   "VAR_HANDLE"};
  const std::string name = name_of(op);
  const auto is_variable = [&](int tensor) { return context_.tensors[tensor].is_variable; };
  if (op.node->delegate != nullptr) return std::string(kDelegated);
  // Applications reset and read state through the interpreter, and signatures share it.
  if (kOnState.contains(name) || std::ranges::any_of(present(op.node->inputs), is_variable)) {
    return "the host owns a model's state";
  }
  // The ABI does not tell which tensors are a subgraph's inputs.
  if (tflite::structural_operators().contains(name)) return std::string(plugin::kControlFlow);
  if (!tflite::is_supported(name)) return std::string(plugin::kNoSuchOperator);
  const auto is_double = [&](int tensor) {
    return context_.tensors[tensor].type == host::kFloat64;
  };
  const bool has_doubles = std::ranges::any_of(present(op.node->inputs), is_double) ||
                           std::ranges::any_of(present(op.node->outputs), is_double);
  return has_doubles ? std::string(plugin::kFloat64) : "";
}

std::span<const host::Partition> Subgraph::preview(const std::vector<int>& host_indices) const {
  const host::Partition* partitions = nullptr;
  int32_t count = 0;
  check(context_.preview_partitions(&context_, host::make_array(host_indices).get(), &partitions,
                                    &count));
  return {partitions, static_cast<size_t>(count)};
}

}  // namespace ferrule::delegate
