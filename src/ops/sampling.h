#pragma once

#include "graph/op.h"

// Operators that read an image between its pixels, at places that are data.

namespace ferrule {

/// The weights that linear and cubic interpolation give a pixel at `distance`. `slope` is that of
/// Keys' cubic at a distance of 1.
double linear_weight(double distance);
double cubic_weight(double distance, double slope);

/// Inputs: an image [N, ..., C] with R spatial axes, and points [N, P, R] in pixels. Gives [N, P,
/// C].
struct SamplePoints {
  static constexpr std::string_view kName = "SamplePoints";
  enum class Filter : uint8_t { kNearest, kLinear, kCubic };
  /// What lies outside the image. A mirror stands on the centres of the outer pixels, or their
  /// edges.
  enum class Outside : uint8_t { kZero, kEdge, kMirrorAtCentre, kMirrorAtEdge };
  Filter filter = Filter::kLinear;
  Outside outside = Outside::kZero;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Inputs: images [N, H, W, C], regions [R, 4] as x1, y1, x2, y2 in pixels, and each one's image
/// [R]. Cuts each region into bins, and pools bilinear samples of each. Gives [R, height, width,
/// C].
struct RoiAlign {
  static constexpr std::string_view kName = "RoiAlign";
  static constexpr int64_t kMaxSamples = 1024;
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;    ///< Along each side of a bin. With 0, about one for each pixel.
  double least_side = 0;  ///< If positive, smaller regions grow to it.
  bool maximum = false;   ///< Takes the largest weighted pixel of any sample, as ONNX does.

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
  int64_t macs(Types inputs, const TensorType& result) const;
};

}  // namespace ferrule
