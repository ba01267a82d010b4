#include "plugins/ort/graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/memory.h"
#include "formats/onnx/import.h"
#include "formats/onnx/translation.h"
#include "plugins/refusals.h"

namespace ferrule::provider {

using Kind = plugin::HostValue::Kind;

OfferedGraph::OfferedGraph(const host::Api& api, const host::Graph* graph)
    : api_(api), opset_(reader_.opset(graph)) {
  for (const host::Node* node : api.list(api.node_count, api.nodes, graph)) add_node(node);
  for (const auto* output : api.list(api.graph_output_count, api.graph_outputs, graph)) {
    values[find_value(output)].leaves_graph = true;
  }
}

void OfferedGraph::add_node(const host::Node* node) {
  onnx::NodeProto& proto = protos_.emplace_back(reader_.node(node));
  plugin::HostNode entry{onnx::layer_of(proto)};

  std::vector inputs = api_.list(api_.input_count, api_.inputs, node);
  std::ranges::copy(api_.list(api_.capture_count, api_.captures, node), std::back_inserter(inputs));
  std::erase(inputs, nullptr);
  for (const auto* input : inputs) entry.inputs.push_back(find_value(input));
  for (const auto* output : api_.list(api_.output_count, api_.outputs, node)) {
    entry.outputs.push_back(find_value(output));
  }
  entry.refusal = refusal_of(node, entry);
  const auto* provider = api_.get<const char*>(api_.node_provider, node);
  const bool assigned = provider != nullptr && *provider != '\0';
  if (assigned && entry.refusal.empty()) entry.refusal = fmt::format("{} comes first", provider);
  if (entry.refusal.empty()) {
    try {
      proto.attributes = reader_.attributes(node);
      for (const auto* input : inputs) copy_initializer(input);
    } catch (const Error& error) {
      entry.refusal = error.what();
    }
  }

  origins_.push_back({node, api_.get<size_t>(api_.node_id, node), assigned});
  add(std::move(entry));
}

std::string OfferedGraph::refusal_of(const host::Node* node, const plugin::HostNode& entry) const {
  // The host offers subgraphs before the nodes that call them, and has changed them by then.
  if (api_.get<size_t>(api_.subgraph_count, node) > 0) return std::string(plugin::kControlFlow);
  const std::string& op = entry.layer.op;
  if (!onnx::is_supported(op)) return std::string(plugin::kNoSuchOperator);

  constexpr int64_t kDouble = 11;
  const auto is_double = [&](int value) { return infos_[value].data_type == kDouble; };
  if (std::ranges::any_of(entry.inputs, is_double) ||
      std::ranges::any_of(entry.outputs, is_double)) {
    return std::string(plugin::kFloat64);
  }
  if (op == "LSTM" || op == "GRU" || op == "RNN") {
    const std::optional<Shape>& shape = values[entry.inputs.front()].shape;
    if (!shape || shape->empty() || shape->front() == kUnbound) {
      return "its length is open, and Ferrule unrolls a limited number of steps for each";
    }
  }
  return "";
}

int OfferedGraph::find_value(const host::ValueInfo* value) {
  const auto next = static_cast<int>(values.size());
  if (value == nullptr) {  // An output that is left out keeps its position.
    constexpr int64_t kFloat = 1;
    infos_.push_back({"unused", kFloat});
    values.emplace_back();
    return next;
  }
  const auto known = by_name_.find(api_.get<const char*>(api_.value_name, value));
  if (known != by_name_.end()) return known->second;

  const onnx::ValueInfoProto& info = infos_.emplace_back(reader_.value_info(value));
  by_name_[info.name] = next;
  values.push_back({.shape = info.shape});
  return next;
}

void OfferedGraph::copy_initializer(const host::ValueInfo* value) {
  const int index = find_value(value);
  if (initializers_.contains(index) || values[index].writer) return;
  const auto* tensor = api_.get<const host::Value*>(api_.initializer, value);
  if (tensor == nullptr) return;
  const auto [data_type, shape, bytes] = view_of(api_, tensor);
  const auto copy = allocate_bytes(std::ssize(bytes));
  std::ranges::copy(bytes, copy.get());
  const std::string_view name = name_of(index);
  initializers_[index] = {
      {.name = name, .data_type = data_type, .shape = shape, .external = {{"location", name}}},
      {copy, bytes.size()},
      bytes.data()};
  values[index].kind = api_.get<bool>(api_.is_constant, value) ? Kind::kConstant : Kind::kDefault;
}

std::shared_ptr<const Model> OfferedGraph::model_of(const plugin::Cut& cut) const {
  const auto port = [&](int value) {
    return onnx::ValueInfoProto{name_of(value), infos_[value].data_type};
  };
  onnx::GraphProto graph;
  std::ranges::transform(cut.inputs, std::back_inserter(graph.inputs), port);
  std::ranges::transform(cut.outputs, std::back_inserter(graph.outputs), port);

  const std::set<int> given(cut.inputs.begin(), cut.inputs.end());
  ExternalData data;
  for (const int node : cut.nodes) {
    graph.nodes.push_back(protos_[node]);
    for (const int input : nodes[node].inputs) {
      if (values[input].kind == Kind::kComputed || given.contains(input)) continue;
      graph.initializers[name_of(input)] = initializer(input).proto;
      data[std::string(name_of(input))] = initializer(input).bytes;
    }
  }
  return load_model(Blob::of(onnx::write(graph, opset_)), data);
}

std::vector<plugin::Indices> OfferedGraph::groups_of(const std::vector<bool>& claimed) const {
  // The host and we take turns: it has the even stages. Each node first gets its earliest.
  std::vector<int> stages(nodes.size());
  int last = 0;
  for (size_t node = 0; node < nodes.size(); ++node) {
    int& stage = stages[node];
    for (const int input : nodes[node].inputs) {
      if (const auto writer = values[input].writer) stage = std::max(stage, stages[*writer]);
    }
    if (stage % 2 != (claimed[node] ? 1 : 0)) ++stage;
    if (claimed[node]) last = std::max(last, stage);
  }
  // Then ours wait until they are needed, which keeps each dequantization with its reader.
  std::map<int, plugin::Indices> by_stage;
  for (int node = static_cast<int>(nodes.size()); node-- > 0;) {
    if (!claimed[node]) continue;
    int& stage = stages[node] = last;
    for (const int output : nodes[node].outputs) {
      for (const int reader : values[output].readers) {
        stage = std::min(stage, stages[reader] - (claimed[reader] ? 0 : 1));
      }
    }
    by_stage[stage].push_back(node);
  }
  std::vector<plugin::Indices> groups;
  groups.reserve(by_stage.size());
  for (const auto& [stage, group] : by_stage) groups.emplace_back(group.rbegin(), group.rend());
  return groups;
}

}  // namespace ferrule::provider
