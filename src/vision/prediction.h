#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "vision/mask.h"

namespace ferrule {

struct BoundingBox {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;

  /// 0 if its corners are out of order, or NaN.
  float area() const { return x1 < x2 && y1 < y2 ? (x2 - x1) * (y2 - y1) : 0; }
};

/// A detected object or, without a box, a class of the whole image or of a share of its pixels.
struct Prediction {
  int64_t class_id = 0;
  float score = 0;
  std::optional<BoundingBox> box;
  std::string label;
};

/// What a model makes of one image, in that image's pixels.
struct Findings {
  ImageSize size;
  /// The detections, the five likeliest classes, or the classes in the mask. Best first.
  std::vector<Prediction> predictions;
  std::optional<ClassMask> mask;
};

}  // namespace ferrule
