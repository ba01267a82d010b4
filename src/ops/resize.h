#pragma once

#include "graph/op.h"

namespace ferrule {

/// Where the outputs along one axis sample the input: output i lies at `i * step + origin`, counted
/// in input pixels and clamped to the image. Every format's coordinate mode is such a line.
struct Sampling {
  int64_t extent = 1;
  double step = 1;
  double origin = 0;
};

enum class Interpolation : uint8_t {
  kFloor,  ///< Nearest, and with `origin` raised by a half, rounding ties up.
  kCeil,   ///< Nearest, and with `origin` lowered by a half, rounding ties down.
  kLinear,
};

/// The two inputs that an output blends, and the share of the second. Nearest modes use `first`.
struct Sample {
  int64_t first = 0;
  int64_t second = 0;
  double share = 0;
};

/// Resizes an image [N, H, W, C].
struct Resize {
  static constexpr std::string_view kName = "Resize";
  Interpolation interpolation = Interpolation::kFloor;
  Sampling y;
  Sampling x;

  bool nearest() const { return interpolation != Interpolation::kLinear; }
  std::vector<Sample> samples(const Sampling& sampling, int64_t input_extent) const;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

}  // namespace ferrule
