#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.h"
#include "graph/half.h"
#include "graph/tensor.h"

namespace ferrule {

inline std::vector<TensorType> types_of(std::span<const Tensor> tensors) {
  std::vector<TensorType> types;
  for (const Tensor& tensor : tensors) types.push_back(tensor.type());
  return types;
}

/// Throws unless visit_stored can read a tensor of `type`, and a larger element is a larger number.
inline void require_scores(const TensorType& type) {
  require(type.element.real() && !type.quant().per_channel(),
          "boxes and scores must be float, or quantized with one scale");
}

/// Calls `visit` with a pointer to the elements as they are stored, which convert to float.
template <class Visit>
auto visit_stored(const Tensor& scores, Visit visit) {
  switch (scores.dtype()) {
    case DType::kF32: return visit(scores.values<float>().data());
    case DType::kF16: return visit(scores.values<Half>().data());
    case DType::kI8: return visit(scores.values<int8_t>().data());
    case DType::kU8: return visit(scores.values<uint8_t>().data());
    case DType::kI16: return visit(scores.values<int16_t>().data());
    default: fail("boxes and scores in {} are not supported", name_of(scores.dtype()));
  }
}

/// At most 1. Throws if `score` is further above that than quantization can explain.
inline float as_probability(double score) {
  constexpr double kMaxScore = 1.1;
  if (score > kMaxScore) fail("the score {:g} is no probability: is the preset right?", score);
  return static_cast<float>(std::clamp(score, 0.0, 1.0));
}

/// A box whose centre is above this is in pixels, not in fractions of the input.
inline constexpr float kMaxNormalizedCentre = 4;

}  // namespace ferrule
