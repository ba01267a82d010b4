#include "plugins/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"

namespace ferrule::plugin {
namespace {

using Rows = std::vector<const LayerPlacement*>;

Rows rows_on(std::string_view backend, const Placement& placement) {
  Rows rows;
  for (const LayerPlacement& row : placement.layers) {
    if (row.backend == backend) rows.push_back(&row);
  }
  return rows;
}

/// Items joined by `separator`, of which only the first few are spelled out.
std::string abridged(std::vector<std::string> items, size_t most, std::string_view separator) {
  if (const size_t all = items.size(); all > most + 1) {
    items.resize(most);
    items.push_back(fmt::format("and {} more", all - most));
  }
  return fmt::format("{}", fmt::join(items, separator));
}

/// The keys of `counts`, the most frequent first.
std::vector<std::string> by_frequency(const std::map<std::string, Rows>& counts) {
  std::vector<std::string> keys;
  keys.reserve(counts.size());
  for (const auto& entry : counts) keys.push_back(entry.first);
  std::ranges::stable_sort(keys, std::greater{}, [&](auto& key) { return counts.at(key).size(); });
  return keys;
}

/// "2 ADD, 1 MUL: the commonest reason; 1 SUB: the next".
std::string main_reasons(const Rows& rows) {
  constexpr size_t kMostReasons = 3;
  constexpr size_t kMostOperators = 5;
  std::map<std::string, Rows> by_reason;
  for (const LayerPlacement* row : rows) by_reason[row->reason].push_back(row);

  std::vector<std::string> reasons = by_frequency(by_reason);
  for (std::string& reason : reasons) {
    std::map<std::string, Rows> by_operator;
    for (const LayerPlacement* row : by_reason[reason]) by_operator[row->layer.op].push_back(row);
    std::vector<std::string> operators = by_frequency(by_operator);
    for (std::string& op : operators) op = fmt::format("{} {}", by_operator[op].size(), op);
    reason = fmt::format("{}: {}", abridged(operators, kMostOperators, ", "), reason);
  }
  return abridged(reasons, kMostReasons, "; ");
}

}  // namespace

std::vector<std::string> summarize(const PluginReport& report, bool verbose) {
  const auto& [conditions, runs, placement] = report.profile;
  const auto share = [total = std::ssize(placement.layers)](const Rows& rows) {
    return fmt::format("{} of {} ({:.3g}%)", rows.size(), counted(total, "layer"),
                       100 * share_of(rows.size(), total));
  };
  const std::string partitions = counted(placement.partitions, "partition");

  std::vector<std::string> lines;
  const Rows left = rows_on(PluginReport::kHostBackend, placement);
  if (!left.empty()) {
    lines.push_back(fmt::format("{} keeps {}, and Ferrule has {}. {}", report.host, share(left),
                                partitions, main_reasons(left)));
  }
  if (const Rows slow = rows_on("reference", placement);
      !slow.empty() && conditions.backend != "reference") {
    lines.push_back(
        fmt::format("slow reference kernels run {}. {}", share(slow), main_reasons(slow)));
  }
  if (!verbose) return lines;

  if (placement.partitions > 0) {
    lines.push_back(fmt::format("{} in {} on {} ({}) with {}, planned from the {}",
                                counted(placement.layers.size() - left.size(), "layer"), partitions,
                                conditions.backend, conditions.isa,
                                counted(conditions.threads, "thread"), conditions.plan_source));
  }
  for (const LayerPlacement* row : left) {
    Layer layer = row->layer;
    layer.index = static_cast<LayerId>(row - placement.layers.data());
    lines.push_back(fmt::format("{} stays with {}: {}", describe(layer), report.host, row->reason));
  }
  return lines;
}

}  // namespace ferrule::plugin
