#pragma once

#include "graph/op.h"

namespace ferrule {

/// [..., M, K] times [..., K, N], with the leading axes broadcast. An optional third input, a bias
/// [N], is added before the result is rounded.
struct MatMul {
  static constexpr std::string_view kName = "MatMul";

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
  int64_t macs(Types inputs, const TensorType& result) const;
};

}  // namespace ferrule
