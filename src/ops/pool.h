#pragma once

#include "graph/op.h"
#include "ops/window.h"

namespace ferrule {

enum class PoolKind : uint8_t { kMax, kAverage };

/// Pools an image [N, H, W, C]. Padding takes no part, neither in a maximum nor in an average's
/// divisor: to count it, put a Pad in front.
struct Pool {
  static constexpr std::string_view kName = "Pool";
  PoolKind kind = PoolKind::kMax;
  Window window;

  /// The same for this image, without the taps that read nothing but padding.
  Pool trimmed(const Shape& image) const;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

}  // namespace ferrule
