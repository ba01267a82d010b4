#pragma once

#include "vision/image.h"
#include "vision/prediction.h"

namespace ferrule {

/// Outlines and captions each prediction, in its class's colour and at a size that suits the image.
/// Those without a box are listed in the corner, and a mask tints all classes but 0. Captions show
/// ASCII alone.
void draw_findings(Image& image, const Findings& findings);

}  // namespace ferrule
