#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/session.h"
#include "plugins/host_graph.h"
#include "plugins/ledger.h"

namespace ferrule::plugin {

/// The host's tensors during one call, in the order of the cut's inputs and outputs.
class HostTensors {
 public:
  virtual ~HostTensors() = default;

  virtual const void* input(size_t index, Shape& shape) = 0;
  /// Gives the output this shape, and then its memory. It is asked once for each.
  virtual void* output(size_t index, const Shape& shape) = 0;
};

/// A cut of a host's graph, compiled for whichever shapes come. Any number of threads may run it.
class Partition {
 public:
  Partition(const HostGraph& graph, Cut cut, SessionOptions options);
  ~Partition();

  const Cut& cut() const { return cut_; }

  /// Keeps `ledger` up to date from now on. The last partition of a graph also has it saved, which
  /// does for them all.
  void report_to(std::shared_ptr<Ledger> ledger, bool is_last);

  /// Gives the shapes of the outputs, unless only a run can tell them.
  std::optional<std::vector<Shape>> prepare(std::span<const Shape> inputs);

  /// Reads and writes the host's memory in place, but for outputs whose shapes depend on data.
  void run(HostTensors& host);

 private:
  struct Lane;
  class Lease;

  void follow_shapes(Lane& lane);
  void record(const Lane& lane, Tensors results = {}) const;
  void publish() const;

  Cut cut_;
  SessionOptions options_;
  std::shared_ptr<Program> program_;
  std::vector<std::optional<RowKey>> rows_;  ///< Of the program's layers.
  /// For each input and then each output, whether it counts as bytes at a boundary.
  std::vector<bool> crossing_;

  std::shared_ptr<Ledger> ledger_;
  bool is_last_ = false;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace ferrule::plugin
