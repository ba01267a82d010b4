#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/digest.h"
#include "graph/graph.h"

namespace ferrule {

/// For an Archive. Reading checks the dtype, and leaves the rest to `validate`.
void transfer(Archive& archive, Element& element);

/// Gives the digest of a constant whose elements can be left out, and otherwise nothing.
using Omission = std::function<std::optional<Digest>(const Tensor& constant)>;

/// Throws if the graph has an operator that cannot be kept.
Record write_graph(const Graph& graph, const Omission& omission);

struct StoredGraph {
  Graph graph;
  /// Its constants that were left out, with their digests. Reading their elements throws.
  std::vector<std::pair<Tensor, Digest>> omitted;
};

/// Holds the record to the same rules as an imported model, and throws if it breaks one. Constants
/// refer to the record's arrays.
StoredGraph read_graph(const Record& record);

}  // namespace ferrule
