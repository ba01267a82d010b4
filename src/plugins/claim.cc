#include "plugins/claim.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "plugins/refusals.h"

namespace ferrule::plugin {
namespace {

/// Marks the nodes that Ferrule can compute from constants alone, such as those that widen weights.
/// Every partition gets a copy of the ones it needs, so that its weights stay constants.
std::vector<bool> find_folded(const HostGraph& graph) {
  std::vector<bool> folded;
  const auto is_constant = [&](int index) {
    const HostValue& value = graph.values[index];
    return value.writer ? folded[*value.writer] : value.kind == HostValue::Kind::kConstant;
  };
  for (const HostNode& node : graph.nodes) {
    folded.push_back(node.refusal.empty() && std::ranges::all_of(node.inputs, is_constant));
  }
  return folded;
}

/// The host's layers need their weights as constants too, so it keeps the nodes that make those.
std::vector<bool> find_claimed(const HostGraph& graph, const std::vector<bool>& folded) {
  std::vector<bool> claimed(graph.nodes.size());
  const auto stays_here = [&](int value) {
    return std::ranges::all_of(graph.values[value].readers, [&](int n) { return claimed[n]; });
  };
  for (size_t i = claimed.size(); i-- > 0;) {
    const HostNode& node = graph.nodes[i];
    claimed[i] = folded[i] ? std::ranges::all_of(node.outputs, stays_here) : node.refusal.empty();
  }
  return claimed;
}

/// What must be computed for `group`: its own work, and the folded nodes behind that.
Cut work_of(const HostGraph& graph, const Indices& group, const std::vector<bool>& folded) {
  Indices pending = group;
  const auto leaves_graph = [&](int value) { return graph.values[value].leaves_graph; };
  std::erase_if(pending, [&](int node) {
    return folded[node] && std::ranges::none_of(graph.nodes[node].outputs, leaves_graph);
  });
  std::set<int> nodes;
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    if (!nodes.insert(node).second) continue;
    for (const int input : graph.nodes[node].inputs) {
      const std::optional<int> writer = graph.values[input].writer;
      if (writer && folded[*writer]) pending.push_back(*writer);
    }
  }
  Cut cut = graph.cut_of({nodes.begin(), nodes.end()}, folded);
  const std::set<int> own(group.begin(), group.end());
  std::erase_if(cut.outputs, [&](int value) { return !own.contains(*graph.values[value].writer); });
  return cut;
}

std::shared_ptr<Partition> compile(const HostGraph& graph, const Cut& cut,
                                   const SessionOptions& options) {
  auto partition = std::make_shared<Partition>(graph, cut, options);
  std::vector<Shape> shapes;
  bool certain = true;
  for (const int input : cut.inputs) {
    const Assumption assumption = graph.assume(input, {});
    if (assumption.guessed) return partition;
    certain &= shapes.emplace_back(assumption.type.shape) == graph.values[input].shape;
  }
  try {
    partition->prepare(shapes);
  } catch (const Error& error) {
    if (certain || error.fault() != Fault::kInvalid) throw;  // Else a batch of 1 does not suit it.
  }
  return partition;
}

/// Nothing if a partition fails, whose nodes are then refused. `compiled` lasts between attempts.
std::optional<std::vector<Claim>> attempt(HostGraph& graph, const SessionOptions& options,
                                          std::map<Cut, std::shared_ptr<Partition>>& compiled) {
  const std::vector<bool> folded = find_folded(graph);
  std::vector<Claim> claims;
  bool failed = false;
  for (const Indices& group : graph.groups_of(find_claimed(graph, folded))) {
    const Cut cut = work_of(graph, group, folded);
    std::shared_ptr<Partition>& partition = compiled[cut];
    try {
      if (!partition && !cut.outputs.empty()) partition = compile(graph, cut, options);
    } catch (const Error& error) {
      const std::string reason = fmt::format("its partition failed to compile: {}", error.what());
      for (const int node : cut.nodes) graph.nodes[node].refusal = reason;
      failed = true;
    }
    claims.push_back({group, partition});
  }
  return failed ? std::nullopt : std::optional(claims);
}

void enter_nodes(const HostGraph& graph, Ledger& ledger) {
  const std::vector<bool> claimed = find_claimed(graph, find_folded(graph));
  for (size_t i = 0; i < claimed.size(); ++i) {
    const HostNode& node = graph.nodes[i];
    if (!node.row) continue;
    if (claimed[i]) {
      ledger.enter_claimed(*node.row, node.layer);
    } else {
      ledger.enter_left(
          *node.row, node.layer,
          node.refusal.empty() ? "it makes a constant that the host needs" : node.refusal);
    }
  }
}

}  // namespace

std::vector<Claim> claim(HostGraph& graph, const SessionOptions& options,
                         const std::shared_ptr<Ledger>& ledger) {
  find_refusals(graph);
  std::map<Cut, std::shared_ptr<Partition>> compiled;
  std::optional<std::vector<Claim>> claims;
  while (!(claims = attempt(graph, options, compiled))) find_refusals(graph);

  enter_nodes(graph, *ledger);
  auto remaining =
      std::ranges::count_if(*claims, [](auto& each) { return each.partition != nullptr; });
  for (const Claim& each : *claims) {
    if (each.partition) each.partition->report_to(ledger, --remaining == 0);
  }
  return *claims;
}

}  // namespace ferrule::plugin
