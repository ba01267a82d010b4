#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/compiled_segment.h"
#include "engine/stored_plan.h"

namespace ferrule {

/// Compiles one segment for one target. Whatever it is given must outlive it.
class SegmentCompiler {
 public:
  SegmentCompiler(std::shared_ptr<const Routine> routine, Types types, Tensors values,
                  const Backend& backend, const Target& target, ThreadPool& pool,
                  std::shared_ptr<WeightStore> weights);

  Digest input_types() const;

  /// Why the graph in `stored` does not suit, if it does not.
  std::optional<std::string> mismatch(const StoredPlan& stored) const;

  /// Makes the functions below take what they can from `stored`: its packed weights, and if it
  /// suits, its choices.
  void draw_on(const StoredPlan& stored);

  /// From the graph in `stored`, which must suit and have been drawn on, without a pass over the
  /// model or its weights. Throws if it is malformed, or lacks weights in the form needed here.
  CompiledSegment from_stored(const StoredPlan& stored) const;

  /// From the routine, with `tuning` unless the choices have had it. Fills in `to_store`, if given.
  CompiledSegment from_model(int tuning, StoredPlan* to_store = nullptr);

 private:
  Segment specialize() const;
  Compilation compilation(Choices choices) const;
  Choices tuned(const Graph& graph, int tuning) const;
  CompiledSegment finish(Segment segment, Compilation& job) const;
  Record graph_without_filters(const Graph& graph, const WeightMemo& packed) const;

  std::shared_ptr<const Routine> routine_;
  Types types_;
  Tensors values_;
  const Backend& backend_;
  const Target& target_;
  ThreadPool& pool_;
  std::shared_ptr<WeightStore> weights_;

  const StoredWeights* stored_weights_ = nullptr;
  Choices choices_;
  int tuning_ = 0;  ///< That `choices_` have had.
};

}  // namespace ferrule
