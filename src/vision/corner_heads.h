#pragma once

#include <span>
#include <vector>

#include "graph/recipe.h"
#include "graph/tensor.h"
#include "vision/image.h"
#include "vision/prediction.h"

// Detectors that give their boxes by the corners: SSD's heads, and YOLO's that need no NMS.
// Candidates are those above the recipe's threshold, unlabelled, in the pixels of `input`.

namespace ferrule {

/// Whether `output` is rows of x1, y1, x2, y2, score and class.
bool is_box_list(const Shape& output);

std::vector<Prediction> box_list_candidates(const Recipe& recipe, const Tensor& output,
                                            ImageSize input);

/// The class count, less the background, of a raw SSD head: scores and boxes, and perhaps the
/// anchors that the boxes are relative to. 0 for the four outputs of TFLite_Detection_PostProcess,
/// which do not tell it. Throws if `outputs` are neither.
int64_t count_ssd_classes(std::span<const TensorType> outputs);

std::vector<Prediction> ssd_candidates(const Recipe& recipe, std::span<const Tensor> outputs,
                                       ImageSize input);

}  // namespace ferrule
