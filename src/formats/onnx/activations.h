#pragma once

#include <span>
#include <string_view>

#include "formats/expr.h"

namespace ferrule::onnx {

/// Applies the activation that ONNX calls `name`, in any letter case, as recurrent layers and fused
/// operators list them. Its parameters come off the front of `alphas` and `betas`, while those
/// last.
struct Activation {
  Activation(std::string_view name, std::span<const float>& alphas, std::span<const float>& betas);

  Expr operator()(Expr x) const { return formula(x, alpha, beta); }

  Expr (*formula)(Expr x, float alpha, float beta);
  float alpha;
  float beta;
};

}  // namespace ferrule::onnx
