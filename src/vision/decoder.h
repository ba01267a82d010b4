#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/recipe.h"
#include "graph/tensor.h"
#include "vision/framing.h"
#include "vision/labels.h"
#include "vision/prediction.h"

namespace ferrule {

/// Turns a model's outputs into labelled results. Threads may share one.
class Decoder {
 public:
  /// Throws unless `outputs` fit the recipe's kind of head and its labels.
  Decoder(Recipe recipe, std::span<const TensorType> outputs, ImageSize input);

  /// `outputs` must have the constructor's types, but for their number of boxes.
  Findings decode(std::span<const Tensor> outputs, const Framing& framing) const;

  Task task() const { return task_of(recipe_.head); }
  /// One for each class, blank where its number has to do. None, if neither the outputs nor the
  /// recipe tell how many classes there are.
  const Labels& labels() const { return labels_; }
  /// What was assumed beyond the recipe, which callers must pass on to the user. Often empty.
  const std::string& note() const { return note_; }

 private:
  int64_t count_classes_of(std::span<const TensorType> outputs) const;
  void name_classes();
  std::vector<Prediction> detect(std::span<const Tensor> outputs, const Framing& framing) const;

  Recipe recipe_;
  ImageSize input_;
  int64_t classes_ = 0;  ///< 0 where the outputs hold class numbers, not a score for each class.
  Labels labels_;
  std::string note_;
};

}  // namespace ferrule
