#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/host_graph.h"
#include "plugins/options.h"
#include "report/report.h"

namespace ferrule::plugin {

/// A plugin's lines on stderr. Hosts apply a plugin again as they see fit, so each is said once.
class Log {
 public:
  void say(std::string_view line);

 private:
  std::mutex mutex_;
  std::set<std::string> said_;
};

/// Says on stderr what `api::call` last failed with, after `outcome`. It needs no memory.
void log_last_error(const char* outcome) noexcept;

/// What a partition knows of itself.
struct PartitionRecord {
  std::vector<std::optional<RowKey>> rows;  ///< Of its layers.
  RunConditions conditions;
  std::string note;  ///< As in PlanOrigin.
  int runs = 0;
  std::optional<Placement> placement;  ///< None until the kernels of all its layers are known.
};

/// Where each layer of one hosted model runs, for the log and the report. Any number of threads may
/// use it at once.
class Ledger {
 public:
  /// `model` is its path, if the host tells.
  Ledger(Options options, std::shared_ptr<Log> log, std::string host, std::string model = {});

  bool wants_times() const { return !options_.report.empty(); }

  // Each of these replaces what its row, or a partition of the same rows, held before.
  void enter_claimed(RowKey key, const Layer& layer);
  void enter_left(RowKey key, const Layer& layer, std::string reason, Device device = Device::kCpu);
  /// For a layer of the file that the host's own rewrites have done away with.
  void enter_removed(RowKey key, const Layer& layer);
  void enter_partition(PartitionRecord record);

  /// Before the host presents a graph afresh.
  void forget(int graph);

  /// Writes the report, if one is wanted and there is news. A failure is logged, and stops nothing.
  void save();
  /// Logs the layers that stay with the host, if there is news. It is for when all graphs are in.
  void announce();

 private:
  void enter(RowKey key, LayerPlacement row);
  PluginReport compose() const;

  Options options_;
  std::shared_ptr<Log> log_;
  std::string host_;
  std::string model_;

  std::mutex mutex_;
  std::map<RowKey, LayerPlacement> rows_;
  std::map<std::vector<std::optional<RowKey>>, PartitionRecord> partitions_;
  bool saved_ = false;
  bool logged_ = false;
};

}  // namespace ferrule::plugin
