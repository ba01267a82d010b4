#include "plugins/ort/rows.h"

#include <utility>

#include "base/file.h"
#include "formats/onnx/import.h"

namespace ferrule::provider {
namespace {

std::vector<Layer> main_layers_of(const std::string& path) {
  try {
    const Blob file = map_file(path);
    const onnx::GraphProto graph = onnx::parse(file.text()).graph;
    std::vector<Layer> layers = onnx::layers_of(graph);
    layers.resize(graph.nodes.size());
    return layers;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Rows::Rows(const std::string& path) {
  for (const Layer& layer : main_layers_of(path)) {
    expected_[{0, file_layers_++}] = layer;
    if (layer.op != "Constant") by_id_.push_back(layer);
  }
}

std::optional<plugin::RowKey> Rows::row_in_main(const Layer& layer, size_t id) const {
  if (id < by_id_.size() && by_id_[id].op == layer.op) return plugin::RowKey{0, by_id_[id].index};
  // The host gives each reader of a dequantized tensor a node of its own.
  if (layer.op == "DequantizeLinear" && layer.name.find("/duplicated") != std::string::npos) {
    return {};
  }
  return plugin::RowKey{0, file_layers_ + static_cast<int64_t>(id)};
}

void Rows::number_main(OfferedGraph& graph, plugin::Ledger& ledger) {
  std::map<plugin::RowKey, Layer> missing = std::exchange(expected_, {});
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    plugin::HostNode& node = graph.nodes[index];
    const std::optional<plugin::RowKey> row = row_in_main(node.layer, graph.origin(index).id);
    if (!row) continue;
    if (auto known = missing.extract(*row)) node.layer.name = known.mapped().name;
    if (has_seen_main_ && graph.origin(index).assigned) continue;
    node.row = row;
    expected_[*row] = node.layer;
  }
  for (const auto& [row, layer] : missing) ledger.enter_removed(row, layer);
  has_seen_main_ = true;
}

void Rows::number_subgraph(OfferedGraph& graph) {
  ++subgraphs_;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (has_seen_main_ && graph.origin(index).assigned) continue;
    graph.nodes[index].row = {subgraphs_, static_cast<int64_t>(graph.origin(index).id)};
  }
}

void Rows::settle(const OfferedGraph& graph, const plugin::Indices& claimed) {
  for (const int node : claimed) {
    if (graph.nodes[node].row) expected_.erase(*graph.nodes[node].row);
  }
}

}  // namespace ferrule::provider
