#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ferrule {

/// A buffer that is needed from step `first` to step `last`, inclusive.
struct Lifetime {
  int64_t bytes = 0;
  int64_t first = 0;
  int64_t last = 0;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  ///< One for each buffer, on a cache line.
  int64_t bytes = 0;
};

/// Places buffers so that two share memory only if they are never needed at the same step.
ArenaLayout plan_arena(std::span<const Lifetime> buffers);

}  // namespace ferrule
