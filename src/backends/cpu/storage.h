#pragma once

#include <optional>
#include <set>
#include <vector>

#include "backends/cpu/view.h"
#include "graph/graph.h"

namespace ferrule::cpu {

/// Finds memory for results. Where it can, it puts one straight where it is going: into its place
/// in a Concat, or into the caller's output, even through Reshapes and Transposes on the way.
class Storage {
 public:
  Storage(const Graph& graph, Plan& plan);

  /// Memory for the result of `id`, with the blocking of `layout`, and with as many of the
  /// innermost bytes of `layout` adjoining as `min_run` asks for.
  View allocate(NodeId id, const Layout& layout, int64_t min_run);

  /// The memory of a Concat: what an input has claimed a part of already; else where it is going,
  /// in any layout, since its inputs must be copied anyway; else memory of its own.
  View concat(NodeId id, const Layout& layout);

  /// With kMargin bytes on either side.
  View temporary(const Shape& shape, int64_t element_size, const Layout& layout);
  bool is_temporary(const View& view) const { return temporaries_.contains(view.buffer); }
  View output(size_t index) const;

 private:
  struct Destination {
    std::optional<size_t> output;
    std::optional<NodeId> user;
    int64_t start = 0;  ///< Along the axis, if the user is a Concat.
  };

  View allocate(NodeId id, const Layout& layout, int64_t min_run, int depth);
  std::optional<View> destination(NodeId id, const Layout& layout, int64_t min_run, int depth);
  Layout concat_layout(NodeId id, const Layout& layout) const;

  const Graph& graph_;
  Plan& plan_;
  std::vector<Destination> destinations_;
  std::vector<std::optional<View>> concats_;
  std::set<BufferId> temporaries_;
};

}  // namespace ferrule::cpu
