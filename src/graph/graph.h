#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "graph/op.h"

namespace ferrule {

/// Indexes `Graph::nodes`. A node has one result, so this names the value as well.
using NodeId = int32_t;
/// Indexes `Graph::layers`.
using LayerId = int32_t;

/// One operator of the user's file.
struct Layer {
  std::string name;
  std::string op;  ///< As the file's format spells it.
  int64_t macs = 0;
  /// Some of its work needs no node: it was done at load, cancelled out, or reaches no output.
  bool folded = false;
  /// Its place in the file, from 0. The layers of subgraphs follow those of the main graph.
  LayerId index = 0;
};

/// "layer 3 'conv1' (Conv)".
std::string describe(const Layer& layer);

/// An input (neither `op` nor `constant`), a constant, or an operator applied to other nodes.
struct Node {
  Op op;
  std::vector<NodeId> inputs;
  TensorType type;
  std::optional<Tensor> constant;
  /// The layers whose work this node does. Its time is charged to the first.
  std::vector<LayerId> layers;

  /// How many of its leading inputs the operator only moves.
  size_t moved_inputs() const { return std::min(op.moved_inputs(), inputs.size()); }
};

struct Port {
  std::string name;
  NodeId node = 0;
};

/// A model with every shape known. Nodes come after their inputs, except during a rewrite.
struct Graph {
  std::deque<Node> nodes;  ///< A deque, so that references survive additions.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Layer> layers;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }

  std::vector<TensorType> input_types(const Node& node) const;

  std::string describe(LayerId layer) const { return ferrule::describe(layers[layer]); }

  /// Drops the nodes that reach no output, and renumbers the others so that each comes after its
  /// inputs, as near to the file's order as that allows.
  void compact();
};

}  // namespace ferrule
