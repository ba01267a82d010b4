#pragma once

#include "formats/tflite/translation.h"

// What builtin and custom operators on images share.

namespace ferrule::tflite {

/// The shape of an input, which must be [N, H, W, C].
const Shape& image_shape(const Translation& t, size_t index);

/// The options' window, with the size of a filter [O, H, W, C].
Window filter_window(const Options& options, const TensorType& filter);

/// `window` with the padding that the options ask for over `image`.
Window padded(const Options& options, Window window, const Shape& image);

}  // namespace ferrule::tflite
