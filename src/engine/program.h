#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formats/model.h"
#include "runtime/backend.h"

namespace ferrule {

/// All that a plan depends on, besides its graph.
struct Target {
  std::string backend;
  std::string device_detail;
  int threads = 1;
  bool lock_memory = false;

  bool operator==(const Target&) const = default;
};

/// A Segment with its plan. Immutable.
struct CompiledSegment {
  /// Whether it holds for these arguments. `values` are left out as for Routine::specialize.
  bool takes(Types types, Tensors values) const;
  bool takes(Tensors arguments) const;

  std::shared_ptr<const Routine> routine;
  Target target;
  std::vector<TensorType> input_types;
  /// The arguments whose values it was built for.
  std::vector<std::pair<size_t, Tensor>> consulted;

  Plan plan;
  std::vector<TensorType> output_types;
  std::vector<Layer> layers;  ///< What the plan's and the interlude's LayerIds refer to.
  std::optional<Sequel> sequel;
  int64_t constant_bytes = 0;
};

/// A model, and the plans that its sessions share. Any number of threads may use it at once.
class Program {
 public:
  /// Throws if the model has operators that are not supported, or is not well formed.
  explicit Program(std::shared_ptr<const Model> model);

  const Model& model() const { return *model_; }
  const Entry& entry() const { return entry_; }

  /// Compiles the segment, unless a session holds it already.
  std::shared_ptr<const CompiledSegment> segment(const std::shared_ptr<const Routine>& routine,
                                                 Types types, Tensors values,
                                                 const Backend& backend, const Target& target);

 private:
  std::shared_ptr<const Model> model_;
  Entry entry_;
  std::mutex mutex_;
  std::unordered_multimap<const Routine*, std::weak_ptr<const CompiledSegment>> segments_;
  size_t next_sweep_ = 0;
  /// So that sessions which come and go one at a time do not each pack the weights.
  std::shared_ptr<const CompiledSegment> latest_entry_;
};

}  // namespace ferrule
