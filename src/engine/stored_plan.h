#pragma once

#include <string>

#include "base/digest.h"
#include "engine/target.h"

namespace ferrule {

/// What it took time to work out about a model's first segment, as bundles and cache entries keep
/// it. The steps are made from it again, so a file never holds an address or an offset to trust.
struct StoredPlan {
  std::string backend;
  std::string device_detail;
  CompileOptions options;
  int tuning = 0;
  Digest input_types;

  Record graph;        ///< After Backend::simplify, without the filters.
  bool whole = false;  ///< No other segment follows.
  Choices choices;
  StoredWeights weights;

  void members(Archive& archive) {
    archive(backend, device_detail, options.threads, options.max_workspace, options.fast_math,
            options.fp16, tuning, input_types, graph, whole, choices, weights);
  }
};

}  // namespace ferrule
