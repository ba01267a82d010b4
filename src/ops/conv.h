#pragma once

#include "graph/op.h"
#include "ops/window.h"

namespace ferrule {

/// Inputs: an image [N, H, W, C], weights [O, KH, KW, C / groups] and a bias [O]. Padding reads as
/// zero. With `groups` equal to C it is depthwise.
struct Conv {
  static constexpr std::string_view kName = "Conv";
  Window window;
  int64_t groups = 1;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
  int64_t macs(Types inputs, const TensorType& result) const;
};

// What Conv and ConvTranspose share.

/// Throws unless the image, weights and bias fit each other.
void validate_convolution(Types inputs, const Window& window, int64_t groups);

/// The reference, given the input index that a tap of an output index reads.
Tensor convolve(Tensors inputs, const TensorType& result, const Window& window, int64_t groups,
                int64_t (Slide::*source)(int64_t index, int64_t tap) const);

}  // namespace ferrule
