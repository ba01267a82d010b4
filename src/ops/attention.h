#pragma once

#include "graph/op.h"

namespace ferrule {

/// softmax(scale * Q K + mask) V, along the keys. Inputs: queries [..., M, D], keys [..., D, N],
/// values [..., N, E], and optionally a mask that broadcasts to the scores [..., M, N].
struct Attention {
  static constexpr std::string_view kName = "Attention";
  float scale = 1;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
  int64_t macs(Types inputs, const TensorType& result) const;
};

}  // namespace ferrule
