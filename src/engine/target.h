#pragma once

#include <string>

#include "runtime/backend.h"

namespace ferrule {

inline constexpr int kMaxTuning = 3;

/// All that a plan depends on, besides its graph.
struct Target {
  std::string backend;
  std::string device_detail;
  CompileOptions options;
  int tuning = 0;  ///< How many kinds of Knob are measured.
  bool lock_memory = false;
  std::string cache_dir;  ///< Empty for none.

  bool operator==(const Target&) const = default;
};

}  // namespace ferrule
