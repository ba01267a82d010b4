#pragma once

#include "graph/op.h"
#include "ops/window.h"

namespace ferrule {

/// Inputs: an image [N, H, W, C], weights [O, KH, KW, C / groups] and a bias [O]. Tap t of input i
/// adds to output `i * stride + t * dilation - pad_before`. So the pads crop the full result, and
/// negative ones extend it with outputs that hold the bias alone.
struct ConvTranspose {
  static constexpr std::string_view kName = "ConvTranspose";
  Window window;
  int64_t groups = 1;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
  int64_t macs(Types inputs, const TensorType& result) const;
};

}  // namespace ferrule
