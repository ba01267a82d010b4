#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/target.h"
#include "formats/routine.h"

namespace ferrule {

/// Where a plan came from.
struct PlanOrigin {
  std::string_view source = "model";  ///< Or "bundle", or "cache".
  /// Why a bundle's plan or the cache was of no use, if that is worth telling the user.
  std::string note;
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

  PlanOrigin origin;
  Blob cache_entry;  ///< If the plan points into one.
};

}  // namespace ferrule
