#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

// A Graph has fixed shapes and no control flow, which most models can do without. The others run as
// a series of graphs: where a layer's course or size depends on data, the graph ends, the layer
// runs as an interlude, and what follows is built for the shapes that came out.

namespace ferrule {

class Routine;

/// For all the loops of one run together.
inline constexpr int64_t kMaxIterations = 1'000'000;

/// What an interlude may ask of the engine.
class Caller {
 public:
  virtual ~Caller() = default;

  /// Runs `routine` to its end. The results stay as they are while a copy of them is held.
  virtual std::vector<Tensor> call(const std::shared_ptr<const Routine>& routine,
                                   Tensors arguments) = 0;

  /// Announces `count` more iterations of a loop, and throws if that is over the limit.
  virtual void iterate(int64_t count) = 0;
};

/// A tensor that is at hand once a segment's graph has run.
struct Source {
  /// Counts through the segment's arguments, and then its graph's outputs.
  std::optional<size_t> index;
  Tensor constant;  ///< If there is no index. Empty for an absent operand.
};

/// The work of one layer, done between two graphs.
struct Interlude {
  using Work = std::function<std::vector<Tensor>(Tensors operands, Caller&)>;

  LayerId layer = 0;
  std::string kernel;
  Work work;
  std::vector<Source> operands;
  /// Known beforehand if only the work depends on data, and not the sizes of its results.
  std::optional<std::vector<TensorType>> result_types;
};

/// How a routine goes on after a graph that is not its last.
struct Sequel {
  Interlude interlude;
  /// Takes `carried`, and then the interlude's results.
  std::shared_ptr<const Routine> rest;
  std::vector<Source> carried;
};

/// As much of a routine as is fixed, for certain arguments.
struct Segment {
  /// Has an input for each argument, and lists only the layers that it reached. Without a sequel,
  /// its outputs are the routine's results.
  Graph graph;
  /// The arguments whose values it holds for, and not just their types.
  std::vector<size_t> consulted;
  std::optional<Sequel> sequel;

  std::vector<TensorType> output_types() const {
    std::vector<TensorType> types;
    types.reserve(graph.outputs.size());
    for (const Port& port : graph.outputs) types.push_back(graph[port.node].type);
    return types;
  }
};

/// A model, a subgraph of one, or what is left of either. Immutable.
class Routine {
 public:
  virtual ~Routine() = default;

  /// `values` are those of the arguments, and may be left out for a whole model. Errors name the
  /// layer and the cause.
  virtual Segment specialize(Types types, Tensors values) const = 0;
};

}  // namespace ferrule
