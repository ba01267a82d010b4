#include "vision/nms.h"

#include <algorithm>
#include <functional>
#include <unordered_map>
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
  std::unordered_map<int64_t, std::vector<BoundingBox>> kept_by_class;
  for (Prediction& candidate : candidates) {
    if (std::ssize(kept) == limit) break;
    std::vector<BoundingBox>& rivals = kept_by_class[candidate.class_id];
    const auto hides = [&](const BoundingBox& box) { return iou(box, *candidate.box) > max_iou; };
    if (max_iou < 1 && std::ranges::any_of(rivals, hides)) continue;
    rivals.push_back(*candidate.box);
    kept.push_back(std::move(candidate));
  }
  return kept;
}

}  // namespace ferrule
