#pragma once

#include <optional>
#include <vector>

#include "graph/recipe.h"
#include "graph/tensor.h"
#include "vision/detector.h"
#include "vision/framing.h"
#include "vision/labels.h"
#include "vision/prediction.h"

namespace ferrule {

/// Turns a model's output into labelled results.
class Decoder {
 public:
  /// Throws unless `output` fits the recipe's kind of head and its labels.
  Decoder(Recipe recipe, const TensorType& output, ImageSize input);

  /// The detections in the source image's pixels, or the five likeliest classes. Best first.
  /// `output` must have the constructor's type.
  std::vector<Prediction> decode(const Tensor& output, const Framing& framing) const;

  bool detects() const { return head_.has_value(); }

 private:
  Recipe recipe_;
  std::optional<YoloHead> head_;
  Labels labels_;  ///< One for each class; blank where its number has to do.
};

}  // namespace ferrule
