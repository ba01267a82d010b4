#pragma once

#include "base/error.h"
#include "formats/expr.h"

// Heads are [batch, heads, positions, width], and joined they are [batch, positions, heads *
// width].

namespace ferrule::onnx {

/// `x` as heads, which it may be already.
inline Expr split_heads(Expr x, int64_t heads) {
  const Shape& shape = x.shape();
  if (shape.size() == 4) return x;
  require(shape.size() == 3 && heads > 0 && shape[2] % heads == 0,
          "the shape {} does not hold {} heads", to_string(shape), heads);
  return x.reshape({shape[0], shape[1], heads, shape[2] / heads}).transpose({0, 2, 1, 3});
}

inline Expr join_heads(Expr x) {
  const Shape& shape = x.shape();
  return x.transpose({0, 2, 1, 3}).reshape({shape[0], shape[2], shape[1] * shape[3]});
}

}  // namespace ferrule::onnx
