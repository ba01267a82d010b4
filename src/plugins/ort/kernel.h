#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "plugins/ledger.h"
#include "plugins/ort/graph.h"
#include "plugins/partition.h"

namespace ferrule::provider {

/// A partition that waits for the host to fuse its nodes.
struct Offer {
  std::shared_ptr<const OfferedGraph> graph;
  std::shared_ptr<plugin::Partition> partition;
  std::shared_ptr<plugin::Ledger> ledger;
  SessionOptions options;
};

/// What ONNX Runtime calls in place of the nodes of one partition, from any number of threads.
class Kernel : public host::ComputeInfo {
 public:
  Kernel(const host::Api& api, Offer offer, const host::Node* fused);

 private:
  /// A partition, and the positions of its inputs among the fused node's.
  struct Binding {
    std::shared_ptr<plugin::Partition> partition;
    std::vector<size_t> inputs;
  };

  /// An initializer that is built in, although the file lets a run replace it. Old exporters list
  /// all their weights as inputs.
  struct Default {
    int value = 0;
    size_t position = 0;
    bool seen_in_place = false;
  };

  class CallTensors;

  void run(host::KernelContext* context);
  /// Makes inputs of the defaults that this call replaces, from now on.
  std::shared_ptr<const Binding> binding_for(const host::KernelContext* context);
  bool is_replaced(Default& entry, const host::KernelContext* context) const;
  void bind(std::shared_ptr<plugin::Partition> partition);

  const host::Api& api_;
  Offer offer_;
  std::map<std::string, size_t, std::less<>> input_positions_;
  std::vector<size_t> outputs_;  ///< The positions of the partition's among the fused node's.

  std::mutex mutex_;  ///< For the next two.
  std::vector<Default> defaults_;
  std::shared_ptr<const Binding> binding_;
};

}  // namespace ferrule::provider
