#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/block.h"

namespace ferrule {

// These two end a graph early. They are not Errors, and pass through a translation unseen.

/// The instruction needs the value of something that is computed at run time.
struct NeedsValue {};

/// The instruction has work to do between two graphs.
struct NeedsInterlude {
  std::string kernel;
  Interlude::Work work;
  Operands::List operands;
  std::optional<std::vector<TensorType>> result_types;
};

/// The values of one block that have been given, computed or loaded so far.
struct Scope {
  const Block& block;
  std::map<ValueId, NodeId> computed;
  std::unordered_map<ValueId, NodeId> loaded;
};

/// Translates instructions into one graph.
class Assembler {
 public:
  /// With `arguments`, the values of the graph's inputs, translations may consult those.
  Assembler(Graph& graph, std::optional<Tensors> arguments);

  Builder& builder() { return builder_; }

  NodeId find(Scope& scope, ValueId value);
  Operands::List operands(Scope& scope, const Instruction& instruction);
  void add(Scope& scope, const Instruction& instruction);
  /// The graph's id for a layer of the file.
  LayerId layer_id(const Layer& layer);

  /// `node` as float32, converted once for all its readers.
  NodeId widened(NodeId node);

  /// Adds all of `block`. Gives nothing, and leaves only unused nodes, if no graph can hold it.
  std::optional<Results> add_inline(const Block& block, const std::vector<NodeId>& arguments);

  /// Throws NeedsValue unless it is a constant, or follows from arguments that may be consulted.
  const Tensor& value_of(NodeId node);
  std::vector<size_t> consulted() const { return {consulted_.begin(), consulted_.end()}; }

  /// The results of the interlude that the next instruction to be added has already had.
  std::optional<Results> interlude_results;

 private:
  Graph& graph_;
  Builder builder_;
  std::optional<Tensors> arguments_;
  std::unordered_map<LayerId, LayerId> layer_ids_;
  std::unordered_map<NodeId, NodeId> widened_;
  std::map<NodeId, Tensor> evaluated_;
  std::set<size_t> consulted_;
};

}  // namespace ferrule
