#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "plugins/host_graph.h"
#include "plugins/ort/reader.h"

namespace ferrule::provider {

inline constexpr const char* kName = "FerruleExecutionProvider";

/// A copy of a graph that ONNX Runtime offers, weights included: the host frees its own.
class OfferedGraph final : public plugin::HostGraph {
 public:
  /// What the host knows a node by.
  struct Origin {
    const host::Node* node = nullptr;  ///< Valid while the graph is on offer.
    size_t id = 0;
    bool assigned = false;  ///< Some provider has it already.
  };

  struct Initializer {
    onnx::TensorProto proto;
    Blob bytes;
    const void* host_address = nullptr;  ///< Where it was copied from. Not to be read.
  };

  OfferedGraph(const host::Api& api, const host::Graph* graph);

  std::shared_ptr<const Model> model_of(const plugin::Cut& cut) const override;
  std::vector<plugin::Indices> groups_of(const std::vector<bool>& claimed) const override;

  const Origin& origin(int node) const { return origins_[node]; }
  std::string_view name_of(int value) const { return infos_[value].name; }
  /// For a value that is not computed, and that a node without a refusal reads.
  const Initializer& initializer(int value) const { return initializers_.at(value); }

 private:
  void add_node(const host::Node* node);
  std::string refusal_of(const host::Node* node, const plugin::HostNode& entry) const;
  int find_value(const host::ValueInfo* value);
  void copy_initializer(const host::ValueInfo* value);

  const host::Api& api_;
  Reader reader_{api_};
  int64_t opset_;
  std::vector<Origin> origins_;
  std::vector<onnx::NodeProto> protos_;
  std::vector<onnx::ValueInfoProto> infos_;
  std::unordered_map<std::string_view, int> by_name_;
  std::map<int, Initializer> initializers_;
};

}  // namespace ferrule::provider
