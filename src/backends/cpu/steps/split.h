#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "ops/movement.h"

namespace ferrule::cpu {

/// `total` items cut into pieces of nearly equal length, each but the last a multiple of `unit`.
class Split {
 public:
  Split() = default;
  Split(int64_t total, int64_t pieces, int64_t unit = 1)
      : total_(total),
        unit_(unit),
        units_(ceil_div(total, unit)),
        pieces_(std::clamp<int64_t>(pieces, 1, units_)) {}

  int64_t pieces() const { return pieces_; }
  int64_t begin(int64_t piece) const { return std::min(piece * units_ / pieces_ * unit_, total_); }
  int64_t length(int64_t piece) const { return begin(piece + 1) - begin(piece); }
  /// The piece that is the lowest digit of `task`, which keeps its other digits.
  Range take(int64_t& task) const {
    const int64_t piece = task % pieces_;
    task /= pieces_;
    return {begin(piece), length(piece)};
  }
  int64_t longest() const { return std::min(ceil_div(units_, pieces_) * unit_, total_); }

 private:
  int64_t total_ = 1;
  int64_t unit_ = 1;
  int64_t units_ = 1;
  int64_t pieces_ = 1;
};

/// How many of `threads` are worth waking for this many vector operations.
inline int64_t useful_threads(int64_t vector_operations, int threads) {
  constexpr int64_t kLeastWork = 4096;
  return std::clamp<int64_t>(vector_operations / kLeastWork, 1, threads);
}

}  // namespace ferrule::cpu
