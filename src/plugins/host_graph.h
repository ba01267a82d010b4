#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/model.h"
#include "formats/survey.h"

namespace ferrule::plugin {

/// Of nodes or of values, in a HostGraph.
using Indices = std::vector<int>;

/// A layer's place in the report.
struct RowKey {
  int graph = 0;  ///< The main graph is 0.
  int64_t position = 0;

  auto operator<=>(const RowKey&) const = default;
};

struct HostValue {
  enum class Kind : uint8_t {
    kComputed,  ///< By a node, or as an input of the graph.
    kConstant,
    kDefault,  ///< Built in like a constant, though a run may replace it.
  };

  Kind kind = Kind::kComputed;
  bool leaves_graph = false;
  std::optional<Shape> shape;  ///< As the host expects it, with kUnbound where that is open.

  std::optional<int> writer;
  Indices readers;
};

struct HostNode {
  Layer layer;
  std::optional<RowKey> row;  ///< None for a node that is only the host's bookkeeping.
  Indices inputs;             ///< Without those that are left out.
  Indices outputs;
  std::string refusal;  ///< Why Ferrule cannot compute it, if it cannot.
};

/// Some nodes in order, with the values that cross their boundary at run time.
struct Cut {
  Indices nodes;
  Indices inputs;
  Indices outputs;

  auto operator<=>(const Cut&) const = default;
};

/// One graph of a model that another runtime has loaded.
class HostGraph {
 public:
  virtual ~HostGraph() = default;

  /// The cut as a model in the host's own format, so that it takes a file's way through Ferrule.
  /// Its layers are the cut's nodes, and its inputs may have any shape.
  virtual std::shared_ptr<const Model> model_of(const Cut& cut) const = 0;

  /// The `claimed` nodes as the sets that the host will run as one, in the order that it will.
  virtual std::vector<Indices> groups_of(const std::vector<bool>& claimed) const = 0;

  /// Each node must come after those that it reads from.
  void add(HostNode node);

  /// The cut of the nodes in `sorted`. A value of theirs is an output if it leaves the graph, or if
  /// a node outside reads it that cannot make it `again`.
  Cut cut_of(Indices sorted, const std::vector<bool>& again = {}) const;

  /// The likeliest type of a value that has elements of this kind, and if that is open, this batch.
  /// Throws if it is past the limits.
  Assumption assume(int value, const Element& element, int64_t batch = 1) const;

  std::vector<HostValue> values;
  std::vector<HostNode> nodes;
};

}  // namespace ferrule::plugin
