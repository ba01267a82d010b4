#pragma once

#include <vector>

#include "graph/tensor.h"
#include "vision/prediction.h"

namespace ferrule {

/// The class count of a classifier's output. Throws unless it is one row of scores.
int64_t count_classes(const Shape& output);

/// The `limit` likeliest classes, best first and unlabelled. Scores that are not probabilities
/// already go through a softmax. Throws if one is not finite.
std::vector<Prediction> top_classes(const Tensor& output, int64_t limit);

}  // namespace ferrule
