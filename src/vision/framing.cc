#include "vision/framing.h"

#include <algorithm>
#include <cmath>

namespace ferrule {

Framing::Framing(const Recipe& recipe, ImageSize image, ImageSize input) {
  const auto [contain, cover] = std::minmax({static_cast<double>(input.width) / image.width,
                                             static_cast<double>(input.height) / image.height});
  const double zoom = recipe.fit == ImageFit::kCenterCrop ? cover / recipe.crop : contain;
  const auto frame = [&](int64_t source, int64_t target) -> AxisFraming {
    if (recipe.fit == ImageFit::kStretch) return {source, target, 0};
    const int64_t resized = std::max<int64_t>(std::llrint(source * zoom), 1);
    return {source, resized,
            recipe.fit == ImageFit::kLetterboxTopLeft ? 0 : (target - resized) / 2};
  };
  x = frame(image.width, input.width);
  y = frame(image.height, input.height);
}

BoundingBox Framing::to_source(const BoundingBox& box) const {
  const auto map = [](const AxisFraming& axis, float position) {
    return static_cast<float>(std::clamp<double>(axis.to_source(position), 0, axis.source));
  };
  return {map(x, box.x1), map(y, box.y1), map(x, box.x2), map(y, box.y2)};
}

}  // namespace ferrule
