#pragma once

#include <map>
#include <string>
#include <vector>

#include "plugins/ledger.h"
#include "plugins/ort/graph.h"

namespace ferrule::provider {

/// Gives nodes their rows in the report. ONNX Runtime rewrites a graph before it offers it, so the
/// main graph's are matched to the layers of the user's file, where there is one.
class Rows {
 public:
  /// `path` may be empty, or name no ONNX model.
  explicit Rows(const std::string& path);

  /// Also enters the layers that the host has done away with, since the file or its last offer.
  void number_main(OfferedGraph& graph, plugin::Ledger& ledger);
  void number_subgraph(OfferedGraph& graph);
  /// Once it is known which of the main graph's nodes we take.
  void settle(const OfferedGraph& graph, const plugin::Indices& claimed);

  /// The host offers the main graph last. If it then expands functions, it offers what is left
  /// anew.
  bool has_seen_main() const { return has_seen_main_; }

 private:
  std::optional<plugin::RowKey> row_in_main(const Layer& layer, size_t id) const;

  /// The file's layers by the ids that the host gives them. It makes no node of a Constant.
  std::vector<Layer> by_id_;
  int64_t file_layers_ = 0;
  std::map<plugin::RowKey, Layer> expected_;  ///< In the next offer of the main graph.
  int subgraphs_ = 0;
  bool has_seen_main_ = false;
};

}  // namespace ferrule::provider
