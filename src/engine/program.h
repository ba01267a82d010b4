#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/compiled_segment.h"
#include "engine/stored_plan.h"
#include "formats/model.h"

namespace ferrule {

class Bundle;
class SegmentCompiler;

/// A model, and the plans and packed weights that its sessions share. Any number of threads may use
/// it at once.
class Program {
 public:
  /// Throws if the model has operators that are not supported, or is not well formed.
  explicit Program(std::shared_ptr<const Model> model);

  const Model& model() const { return *model_; }
  const Entry& entry() const { return entry_; }
  /// The model, if it is one.
  const Bundle* bundle() const { return bundle_; }

  /// Compiles the segment, unless a session holds it already. The model's first comes from its
  /// bundle or the target's cache if it can, and is otherwise tuned on `pool`, which must be idle.
  std::shared_ptr<const CompiledSegment> segment(const std::shared_ptr<const Routine>& routine,
                                                 Types types, Tensors values,
                                                 const Backend& backend, const Target& target,
                                                 ThreadPool& pool);

  /// Compiles the model's first segment afresh, for a bundle.
  StoredPlan plan_to_store(Types types, const Backend& backend, const Target& target,
                           ThreadPool& pool);

  /// Throws if a file that the model or `segment` refers to has been lost; see base/mapping.h.
  void require_files(const CompiledSegment* segment = nullptr) const;

 private:
  std::shared_ptr<WeightStore> weights_for(const Target& target);
  CompiledSegment compile_entry(SegmentCompiler& compiler, const Target& target);
  CompiledSegment compile_through_cache(SegmentCompiler& compiler, const Target& target);
  CompiledSegment compile_stored(const SegmentCompiler& compiler, const StoredPlan& stored) const;
  Digest model_digest();

  std::shared_ptr<const Model> model_;
  const Bundle* bundle_;
  std::vector<Blob> files_;  ///< Those of the model's that are mapped.
  Entry entry_;

  std::mutex mutex_;
  std::unordered_multimap<const Routine*, std::weak_ptr<const CompiledSegment>> segments_;
  size_t next_sweep_ = 0;
  /// So that sessions which come and go one at a time do not each pack the weights.
  std::shared_ptr<const CompiledSegment> latest_entry_;
  /// By backend, device, and whether they are locked in memory.
  std::map<std::tuple<std::string, std::string, bool>, std::shared_ptr<WeightStore>> weights_;
  std::optional<Digest> model_digest_;
};

}  // namespace ferrule
