#pragma once

#include <cstdint>

#include "graph/recipe.h"
#include "vision/image.h"
#include "vision/prediction.h"

namespace ferrule {

/// Where an image lies along one axis of a model's input: its `source` pixels are resized to
/// `resized`, and start at `offset`, which is negative if they are cropped.
struct AxisFraming {
  int64_t source = 0;
  int64_t resized = 0;
  int64_t offset = 0;

  /// The coordinate in the image of one in the input. Both have 0 at their first pixel's edge.
  double to_source(double position) const { return (position - offset) * source / resized; }
  double to_input(double position) const { return position * resized / source + offset; }
};

/// The one geometry that preprocessing applies and decoding undoes.
struct Framing {
  Framing(const Recipe& recipe, ImageSize image, ImageSize input);

  /// A box in the input's pixels as one in the image's, clipped to the image.
  BoundingBox to_source(const BoundingBox& box) const;

  AxisFraming x;
  AxisFraming y;
};

}  // namespace ferrule
