#pragma once

#include <optional>

#include "graph/op.h"
#include "ops/elementwise.h"

// Every form of gathering and scattering is two steps: one turns the indices into int64 offsets in
// a dense tensor, and a Gather or a Scatter then reads or writes at those. A negative index counts
// from the end, and one that is out of range is an Error.

namespace ferrule {

/// For each index, the offset of its own position in `shape`, with the index in place of `axis`.
struct AxisOffsets {
  static constexpr std::string_view kName = "AxisOffsets";
  Shape shape;
  int axis = 0;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// The offsets in `shape` of the coordinates that the input's last axis holds. The first
/// `batch_axes` coordinates are not listed: they are the position in the input itself.
struct CoordinateOffsets {
  static constexpr std::string_view kName = "CoordinateOffsets";
  Shape shape;
  int batch_axes = 0;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// Inputs: a matrix [N, C], updates [M, C], and the rows [M] that they go to, in order.
struct Scatter {
  static constexpr std::string_view kName = "Scatter";
  /// How an update joins what is there. With none, it replaces it.
  std::optional<BinaryKind> reduction;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

}  // namespace ferrule
