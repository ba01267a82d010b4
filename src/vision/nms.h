#pragma once

#include <vector>

#include "vision/prediction.h"

namespace ferrule {

/// Intersection over union; 0 for boxes with no area.
float iou(const BoundingBox& a, const BoundingBox& b);

/// Greedy non-maximum suppression within each class: the best `limit` candidates that overlap no
/// better survivor by more than `max_iou`, best first. Ties keep their order.
std::vector<Prediction> suppress_overlaps(std::vector<Prediction> candidates, float max_iou,
                                          int limit);

}  // namespace ferrule
