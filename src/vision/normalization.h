#pragma once

#include <optional>
#include <string>

#include "graph/element.h"
#include "graph/recipe.h"

namespace ferrule {

inline constexpr PixelNormalization kRawPixels{.scale = 1};

struct ChosenNormalization {
  PixelNormalization normalization;
  /// For the user, whenever it is not simply what the recipe states. Otherwise empty.
  std::string note;
};

/// What it makes of pixels: "in [-1, 1]".
std::string describe(const PixelNormalization& normalization);

/// The normalization for an input of `element`: the `stated` one, unless there is none or the input
/// holds plain bytes. Throws if the input can hold no image.
ChosenNormalization choose_normalization(const std::optional<PixelNormalization>& stated,
                                         const Element& element, bool channels_first);

}  // namespace ferrule
