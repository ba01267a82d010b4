#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace ferrule {

/// Intersection over union. A box is four numbers, two opposite corners in either order.
float iou(std::span<const float> a, std::span<const float> b);

/// Both comparisons are strict. To include a threshold, pass the float just below it.
struct Suppression {
  float max_iou = 0;  ///< A box goes if it overlaps a better survivor by more than this.
  float min_score = -std::numeric_limits<float>::infinity();  ///< Only scores above this take part.
  int64_t limit = 0;                                          ///< The most survivors.
};

/// Greedy non-maximum suppression: the survivors' indices, best first, and in order among equals.
/// Box i has `scores[i *
/// score_stride]`. The time grows as the candidates times the survivors, and it throws once that
/// passes 2^30.
std::vector<int64_t> suppress(std::span<const float> boxes, const float* scores,
                              int64_t score_stride, const Suppression& rule);

}  // namespace ferrule
