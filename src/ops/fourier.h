#pragma once

#include "graph/op.h"

namespace ferrule {

/// The discrete Fourier transform of [..., N, 2], whose last axis holds the real and imaginary
/// parts. The inverse divides by N. It takes N log N steps for any N.
struct Fourier {
  static constexpr std::string_view kName = "Fourier";
  bool inverse = false;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

}  // namespace ferrule
