#include "vision/nms.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace ferrule {

float iou(const BoundingBox& a, const BoundingBox& b) {
  const float shared = BoundingBox{std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2),
                                   std::min(a.y2, b.y2)}
                           .area();
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

std::vector<Prediction> suppress_overlaps(std::vector<Prediction> candidates, float max_iou,
                                          int limit) {
  std::ranges::stable_sort(candidates, std::greater{}, &Prediction::score);
  std::vector<Prediction> kept;
  for (Prediction& candidate : candidates) {
    if (std::ssize(kept) == limit) break;
    const auto hides = [&](const Prediction& better) {
      return better.class_id == candidate.class_id && iou(*better.box, *candidate.box) > max_iou;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(std::move(candidate));
  }
  return kept;
}

}  // namespace ferrule
