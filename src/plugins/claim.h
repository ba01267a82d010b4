#pragma once

#include <memory>
#include <vector>

#include "plugins/host_graph.h"
#include "plugins/ledger.h"
#include "plugins/partition.h"

namespace ferrule::plugin {

/// Nodes for the host to replace by one call.
struct Claim {
  Indices nodes;
  std::shared_ptr<Partition> partition;  ///< Null if nothing reads what they compute.
};

/// Takes all of `graph` that Ferrule can run, and enters every node in the ledger. Where shapes are
/// known the partitions are compiled, and one that fails is left to the host: this is the last
/// moment at which it can be.
std::vector<Claim> claim(HostGraph& graph, const SessionOptions& options,
                         const std::shared_ptr<Ledger>& ledger);

}  // namespace ferrule::plugin
