#pragma once

#include "ops/nms.h"

namespace ferrule {

struct Survivor {
  int32_t index;
  float score;
};

/// Like `suppress`, but each survivor also multiplies the scores of the boxes left by
/// exp(-iou^2 / (2 * sigma)), which may reorder or remove them. A sigma of 0 changes no score.
std::vector<Survivor> suppress_softly(std::span<const float> boxes, std::span<const float> scores,
                                      const Suppression& rule, float sigma);

}  // namespace ferrule
