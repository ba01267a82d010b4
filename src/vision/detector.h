#pragma once

#include <vector>

#include "graph/recipe.h"
#include "graph/tensor.h"
#include "vision/image.h"
#include "vision/prediction.h"

namespace ferrule {

/// The layout of a YOLO output: a matrix with, for each candidate, the fields centre x, centre y,
/// width, height, perhaps objectness, and a score for each class.
struct YoloHead {
  int64_t candidates = 0;
  int64_t classes = 0;
  int64_t candidate_stride = 0;
  int64_t field_stride = 0;
  ImageSize input;  ///< The model's.
};

/// Works out which axis of `output` is which. Throws if it cannot be the recipe's kind of head.
YoloHead find_yolo_head(const Recipe& recipe, const TensorType& output, ImageSize input);

/// The best class of each candidate that scores above the recipe's threshold, unlabelled, with its
/// box in the input's pixels. Throws if the scores are not probabilities.
std::vector<Prediction> yolo_candidates(const Recipe& recipe, const YoloHead& head,
                                        const Tensor& output);

}  // namespace ferrule
