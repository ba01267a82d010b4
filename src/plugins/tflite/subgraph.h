#pragma once

#include <vector>

#include "plugins/host_graph.h"
#include "plugins/ledger.h"
#include "plugins/tflite/writer.h"

namespace ferrule::delegate {

/// A subgraph of an interpreter, during a delegate's `prepare`. Its values are the host's tensors.
class Subgraph final : public plugin::HostGraph {
 public:
  /// `number` is its place in the report.
  Subgraph(host::Context& context, int number);

  std::shared_ptr<const Model> model_of(const plugin::Cut& cut) const override;
  std::vector<plugin::Indices> groups_of(const std::vector<bool>& claimed) const override;

  /// The host's index of a node.
  int host_index(int node) const { return plan_[node]; }

  /// Enters the layers that are no longer among the nodes, since another delegate has them.
  void enter_delegated(plugin::Ledger& ledger) const;

  /// The highest index of a subgraph that this one calls, or 0.
  int last_callee() const;

 private:
  /// When the host undoes its delegates for a resize, it leaves their marks on tensors, and then
  /// drops them all if a partition ends elsewhere than before. Gives whether it removed any.
  bool disown_tensors();
  Operator operator_at(int host_index) const;
  Layer layer_of(const Operator& op) const;
  std::string refusal_of(const Operator& op) const;
  std::span<const host::Partition> preview(const std::vector<int>& host_indices) const;

  host::Context& context_;
  int number_;
  std::vector<int> plan_;
};

}  // namespace ferrule::delegate
