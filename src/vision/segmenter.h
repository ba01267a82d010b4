#pragma once

#include <vector>

#include "graph/tensor.h"
#include "vision/framing.h"
#include "vision/mask.h"
#include "vision/prediction.h"

namespace ferrule {

/// The class count of a map of scores, NCHW or NHWC. 0 for one number a pixel, which is a class, or
/// else the score of class 1 against 0. Throws unless `output` is a map with the sides of `input`,
/// at any scale.
int64_t count_segment_classes(const TensorType& output, ImageSize input);

/// The classes of the source image's own pixels. Scores are interpolated before they are compared.
ClassMask segment(const Tensor& output, ImageSize input, const Framing& framing);

/// The classes in `mask`, unlabelled, scored by their shares of it. Largest first.
std::vector<Prediction> class_shares(const ClassMask& mask);

}  // namespace ferrule
