#pragma once

#include <optional>
#include <vector>

#include "base/error.h"
#include "graph/op.h"
#include "ops/conv.h"

namespace ferrule {

inline constexpr size_t kMaxStages = 8;

/// A pointwise operator applied to a running value, which keeps its shape.
struct Stage {
  Op op;
  Element result;
  /// For a Binary: the input of the node that is the other operand, and whether that comes first.
  std::optional<size_t> operand;
  bool operand_first = false;

  /// What `op` takes, given the running value and the node's inputs: types or tensors.
  template <class T>
  std::vector<T> arguments(const T& value, std::span<const T> inputs) const {
    if (!operand) return {value};
    require(*operand < inputs.size(), "a stage's operand is missing");
    if (operand_first) return {inputs[*operand], value};
    return {value, inputs[*operand]};
  }
};

/// Pointwise operators in one pass. Inputs: the running value, then the stages' operands.
struct Chain {
  static constexpr std::string_view kName = "Chain";
  std::vector<Stage> stages;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
};

/// A convolution with an epilogue. Inputs: those of Conv, then the stages' operands. Every stage
/// rounds as it would alone, so fusing changes no result.
struct FusedConv {
  static constexpr std::string_view kName = "FusedConv";
  Conv conv;
  Element conv_result;
  std::vector<Stage> epilogue;
  /// For an image of integers: the input, a scalar, that is subtracted from them first.
  std::optional<size_t> zero_point;

  TensorType infer(Types inputs) const;
  Tensor evaluate(Tensors inputs, const TensorType& result) const;
  int64_t macs(Types inputs, const TensorType& result) const { return conv.macs(inputs, result); }
};

}  // namespace ferrule
