#pragma once

#include "graph/op.h"
#include "ops/elementwise.h"

namespace ferrule {

enum class ReduceKind : uint8_t { kSum, kMean, kMax, kMin, kProduct };

/// The reduced axes stay, with extent 1. Of bool, the maximum is "any" and the minimum "all".
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  ReduceKind kind = ReduceKind::kSum;
  Axes axes;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// The running totals along `axis`, each with its own element: sums, if `kind` is kAdd.
struct Accumulate {
  static constexpr std::string_view kName = "Accumulate";
  BinaryKind kind = BinaryKind::kAdd;
  int axis = 0;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// The int64 indices of the `count` largest numbers along `axis`, best first. NaN beats any number.
/// With a count of 1 this is ArgMax, and with the whole axis it sorts.
struct TopK {
  static constexpr std::string_view kName = "TopK";
  int axis = 0;
  int64_t count = 1;
  bool smallest = false;     ///< Takes the smallest instead.
  bool prefer_last = false;  ///< Among equals, the last comes first.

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
