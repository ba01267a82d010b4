#pragma once

#include <span>

#include "vision/image.h"
#include "vision/prediction.h"

namespace ferrule {

/// Outlines and captions each prediction, in its class's colour and at a size that suits the image.
/// Those without a box are listed in the corner. Captions show ASCII alone.
void draw_predictions(Image& image, std::span<const Prediction> predictions);

}  // namespace ferrule
