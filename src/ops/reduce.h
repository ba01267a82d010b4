#pragma once

#include "graph/op.h"

namespace ferrule {

enum class ReduceKind : uint8_t { kSum, kMean, kMax, kMin };

/// The reduced axes stay, with extent 1.
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  ReduceKind kind = ReduceKind::kSum;
  Axes axes;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// exp(beta * x), normalized along `axis`.
struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  int axis = 0;
  float beta = 1;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

}  // namespace ferrule
