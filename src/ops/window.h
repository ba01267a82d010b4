#pragma once

#include <cstdint>

namespace ferrule {

/// How a window slides along one axis of an image.
struct Slide {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  /// The distance from the first tap to the last, inclusive.
  int64_t reach() const { return (size - 1) * dilation + 1; }

  /// The input index that `tap` of output `index` reads. Outside the input, it reads padding.
  int64_t source(int64_t index, int64_t tap) const {
    return index * stride + tap * dilation - pad_before;
  }

  /// The same for a transposed convolution, or -1 where the tap falls between two inputs.
  int64_t transposed_source(int64_t index, int64_t tap) const {
    const int64_t position = index + pad_before - tap * dilation;
    return position % stride == 0 ? position / stride : -1;
  }

  /// How many inputs, padding included, `outputs` neighbouring outputs need.
  int64_t inputs_for(int64_t outputs) const { return (outputs - 1) * stride + reach(); }

  /// The output's extent. Throws if a parameter makes no sense, or the window does not fit.
  int64_t output_extent(int64_t input) const;

  /// The extent of a transposed convolution's output, whose pads may be negative. Throws likewise.
  int64_t transposed_extent(int64_t input) const;

  /// Pads so that there are ceil(input / stride) outputs. An odd one goes after, or else before.
  void pad_same(int64_t input, bool odd_after = true);

  bool padded() const { return pad_before != 0 || pad_after != 0; }
  bool operator==(const Slide&) const = default;
};

struct Window {
  Slide y;
  Slide x;

  int64_t taps() const { return y.size * x.size; }
  bool padded() const { return y.padded() || x.padded(); }
  /// Whether each output reads the one input pixel at its own position.
  bool pointwise() const { return taps() == 1 && y.stride == 1 && x.stride == 1 && !padded(); }
  bool operator==(const Window&) const = default;
};

}  // namespace ferrule
