#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace ferrule {

inline constexpr NodeId kMaxNodes = 1 << 20;
inline constexpr int64_t kMaxFoldedBytes = int64_t{8} << 30;

/// The one way to add to a graph, for importers, rewrites and tests. It validates each operator and
/// infers its shape. An operator on constants alone becomes a constant, so shape arithmetic never
/// becomes a node. References to nodes stay valid.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  /// Starts the next layer of the user's file. The nodes added from now on come from it.
  LayerId begin_layer(std::string name, std::string op);

  /// The nodes added from now on do the work of these existing layers.
  void work_for(std::vector<LayerId> layers);

  NodeId input(std::string name, TensorType type);
  NodeId constant(Tensor tensor);
  /// A float32 constant with `value` in every element.
  NodeId filled(const Shape& shape, double value);
  void output(std::string name, NodeId node);

  /// Applies `op`. The result is rounded to `element`, by default to what the operator infers. An
  /// operator that only moves elements gets a Convert in front of each input of another type.
  NodeId add(const Op& op, std::vector<NodeId> inputs, const std::optional<Element>& element = {});

  /// These three add nothing where nothing would change.
  NodeId convert(NodeId node, const Element& element);
  NodeId reshape(NodeId node, const Shape& shape);
  NodeId transpose(NodeId node, const Axes& permutation);

  /// Ends an import: drops what reaches no output, records the layers that have no node as folded,
  /// and counts the others' multiply-accumulates. Earlier ids are void afterwards.
  void finish();

  const Node& operator[](NodeId node) const { return graph_[node]; }
  const TensorType& type(NodeId node) const { return graph_[node].type; }
  const Shape& shape(NodeId node) const { return graph_[node].type.shape; }

 private:
  NodeId append(Node node);
  NodeId apply(Node node);

  Graph& graph_;
  std::vector<LayerId> layers_;
  int64_t folded_bytes_ = 0;
};

}  // namespace ferrule
