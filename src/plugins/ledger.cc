#include "plugins/ledger.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "ferrule/ferrule.h"
#include "plugins/summary.h"

namespace ferrule::plugin {
namespace {

/// Puts the rows of one partition in their places among the whole model's.
void merge(const PartitionRecord& record, const std::map<RowKey, LayerId>& places,
           Placement& whole) {
  const auto place_of = [&](std::optional<LayerId> own) -> std::optional<LayerId> {
    const auto found = own && record.rows[*own] ? places.find(*record.rows[*own]) : places.end();
    return found != places.end() ? std::optional(found->second) : std::nullopt;
  };
  for (LayerId i = 0; i < std::ssize(record.rows); ++i) {
    const std::optional<LayerId> place = place_of(i);
    if (!place || whole.layers[*place].backend == PluginReport::kHostBackend) continue;
    LayerPlacement& row = whole.layers[*place];
    if (!record.placement) {
      row.state = LayerState::kRan;
      row.evidence = Evidence::kPredicted;
      continue;
    }
    const std::string name = row.layer.name;
    row = record.placement->layers[i];
    row.layer.name = name;
    row.fused_into = place_of(row.fused_into);
    row.multiplied_in = place_of(row.multiplied_in);
  }
  if (!record.placement) return;
  whole.boundary_bytes += record.placement->boundary_bytes;
  whole.reference_ms += record.placement->reference_ms;
  whole.total_ms += record.placement->total_ms;
}

}  // namespace

void Log::say(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (said_.emplace(line).second) std::fprintf(stderr, "ferrule: %s\n", printable(line).c_str());
}

void log_last_error(const char* outcome) noexcept {
  std::fprintf(stderr, "ferrule: %s: %s\n", outcome, ferrule_last_error());
}

Ledger::Ledger(Options options, std::shared_ptr<Log> log, std::string host, std::string model)
    : options_(std::move(options)),
      log_(std::move(log)),
      host_(std::move(host)),
      model_(std::move(model)) {}

void Ledger::enter_claimed(RowKey key, const Layer& layer) {
  enter(key, {.layer = layer, .backend = options_.session.backend});
}

void Ledger::enter_left(RowKey key, const Layer& layer, std::string reason, Device device) {
  // The host does not say what it goes on to do with the layer.
  enter(key, {.layer = layer,
              .state = LayerState::kRan,
              .device = device,
              .evidence = Evidence::kPredicted,
              .backend = std::string(PluginReport::kHostBackend),
              .reason = std::move(reason)});
}

void Ledger::enter_removed(RowKey key, const Layer& layer) {
  enter(key,
        {.layer = layer, .evidence = Evidence::kReported, .backend = options_.session.backend});
}

void Ledger::enter(RowKey key, LayerPlacement row) {
  const std::scoped_lock lock(mutex_);
  rows_[key] = std::move(row);
  saved_ = logged_ = false;
}

void Ledger::enter_partition(PartitionRecord record) {
  const std::scoped_lock lock(mutex_);
  PartitionRecord& known = partitions_[record.rows];
  if (!known.placement || known.note != record.note) logged_ = false;
  known = std::move(record);
  saved_ = false;
}

void Ledger::forget(int graph) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(rows_, [&](const auto& row) { return row.first.graph == graph; });
  std::erase_if(partitions_, [&](const auto& partition) {
    return std::ranges::any_of(partition.first,
                               [&](auto row) { return row && row->graph == graph; });
  });
}

void Ledger::save() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(saved_, true) || options_.report.empty()) return;
  try {
    const std::string json = to_json(compose());
    write_file(options_.report, std::as_bytes(std::span(json)));
  } catch (const Error& error) {
    log_->say(fmt::format("{}: {}", options_.report.native(), error.what()));
  }
}

void Ledger::announce() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(logged_, true)) return;
  for (const std::string& line : summarize(compose(), options_.verbose)) log_->say(line);
  for (const auto& [rows, record] : partitions_) {
    if (!record.note.empty()) log_->say(record.note);
  }
}

PluginReport Ledger::compose() const {
  PluginReport report{.host = host_};
  auto& [conditions, runs, placement] = report.profile;
  std::map<RowKey, LayerId> places;
  for (const auto& [key, row] : rows_) {
    places.emplace(key, places.size());
    placement.layers.push_back(row);
  }
  placement.partitions = std::ssize(partitions_);

  conditions = {.backend = options_.session.backend, .verdict = "cpu", .plan_source = "model"};
  bool all_cached = true;
  for (const auto& [rows, record] : partitions_) {
    merge(record, places, placement);
    conditions = record.conditions;
    runs = std::max(runs, record.runs);
    all_cached = all_cached && conditions.plan_source == "cache";
  }
  if (!all_cached) conditions.plan_source = "model";
  conditions.model = model_;
  return report;
}

}  // namespace ferrule::plugin
