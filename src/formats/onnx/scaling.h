#pragma once

#include <optional>

#include "formats/onnx/translation.h"

namespace ferrule::onnx {

/// What an operator says that integers mean: (q - zero_point) * scale. Constant parameters go into
/// the tensor's type. Blocks, and parameters computed at run time, become arithmetic on floats.
struct Scaling {
  /// The scale at input `index`, and the optional zero point after it.
  static Scaling at(const Translation& t, size_t index, int64_t axis = 1, int64_t block = 0);

  /// A node that stands for the numbers that the integers `x` mean: quantized, or else float32.
  NodeId numbers(NodeId x) const;

  /// What to compute a result as, before `integers` hands it over: quantized, or else float32.
  Element element(DType dtype, size_t rank = 0) const;

  /// The integers that mean the numbers `x`, as ONNX sees them.
  NodeId integers(NodeId x, DType dtype) const;

  /// The scale or zero point as float32, shaped to broadcast against `shape`.
  Expr spread(Expr parameter, const Shape& shape) const;

  Expr scale;
  std::optional<Expr> zero_point;
  int64_t axis = 1;   ///< Along which a list of scales, or the blocks, lie.
  int64_t block = 0;  ///< How many elements share a scale, if the scales have the tensor's rank.
};

/// DynamicQuantizeLinear: the uint8 integers of `x`, whose range decides their scale and zero
/// point.
struct DynamicallyQuantized {
  explicit DynamicallyQuantized(Expr x);

  Expr scale;
  Expr zero_point;
  Expr integers;
};

/// The int32 product of the bytes `a` and those of input 1, each less its optional zero point.
Expr integer_product(Translation& t, Expr a, std::optional<Expr> a_zero_point, size_t b_zero_point);

}  // namespace ferrule::onnx
