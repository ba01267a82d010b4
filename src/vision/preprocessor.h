#pragma once

#include <optional>
#include <string>

#include "graph/recipe.h"
#include "graph/tensor.h"
#include "vision/framing.h"
#include "vision/image.h"

namespace ferrule {

/// Turns images into a model's input, in that input's own layout, dtype and quantization.
class Preprocessor {
 public:
  /// Throws unless `input` is one image, NCHW or NHWC with 1 or 3 channels, that can hold the
  /// recipe's values.
  Preprocessor(Recipe recipe, const TensorType& input);

  /// Overwrites all of `tensor()` with `image`, and returns where the image lies in it.
  Framing load(const Image& image);

  const Tensor& tensor() const { return tensor_; }
  ImageSize size() const { return size_; }
  /// What was assumed beyond the recipe, which callers must pass on to the user. Often empty.
  const std::string& note() const { return note_; }

 private:
  /// `T` is any type of the elements' size.
  template <class T>
  void fill(const Image& image, const Framing& framing);

  Recipe recipe_;
  Tensor tensor_;
  ImageSize size_;
  int64_t channels_ = 0;
  bool channels_first_ = false;
  Tensor tables_;  ///< For each channel, the element that stands for each of the 256 pixel values.
  /// Set where the input is just the RGB bytes plus this, as most 8-bit ones are.
  std::optional<uint8_t> shift_;
  std::string note_;
};

}  // namespace ferrule
