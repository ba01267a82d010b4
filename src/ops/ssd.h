#pragma once

#include <array>

#include "graph/op.h"

namespace ferrule {

/// Turns the heads of an SSD into detections. The inputs, float32 or quantized, are the boxes'
/// offsets [1, N, 4 or more], their scores [1, N, classes], perhaps after one for the background,
/// and the anchors [N, 4]. Offsets and anchors are (y, x, height, width).
struct SsdDecoder {
  std::array<float, 4> divisors{1, 1, 1, 1};  ///< Of the offsets.
  int64_t classes = 1;
  float min_score = 0;  ///< Inclusive.
  float max_iou = 1;
  int64_t max_boxes = 1;
  /// Suppresses within each class, keeping `boxes_per_class`. Otherwise each box competes with its
  /// best score, and is listed with its best `classes_per_box`.
  bool per_class = false;
  int64_t boxes_per_class = 1;
  int64_t classes_per_box = 1;

  /// Gives four float32 tensors, best first and then zeros: the boxes [1, M, 4] as (top, left,
  /// bottom, right), their classes [1, M] and scores [1, M], and the count of boxes [1]. M is
  /// `max_boxes * classes_per_box`. Throws if the attributes or inputs make no sense.
  std::vector<Tensor> operator()(Tensors inputs) const;
};

}  // namespace ferrule
