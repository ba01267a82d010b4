#pragma once

#include "graph/op.h"

namespace ferrule {

/// (x - mean) / sqrt(variance + epsilon), over all the axes from `axis` on. Without `centre` the
/// mean counts as zero, which gives RMS normalization. A scale and a shift are separate operators.
struct Normalize {
  static constexpr std::string_view kName = "Normalize";
  int axis = 0;
  double epsilon = 0;
  bool centre = true;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

}  // namespace ferrule
