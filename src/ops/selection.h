#pragma once

#include <vector>

#include "graph/op.h"

// Work on tensors whose results are as large as their values decide, so that it cannot be a node.

namespace ferrule {

/// Validates and evaluates `op` at once. Inputs that it moves must have its result's element type.
Tensor evaluate(const Op& op, const std::vector<Tensor>& inputs);

/// An int64 tensor with one axis.
Tensor list_of(std::span<const int64_t> integers);

/// The int64 coordinates [rank, count] of the elements that stand for another number than zero.
Tensor non_zero(const Tensor& x);

/// Four results: the distinct slices along `axis`, in ascending order or else as they first occur;
/// where each first occurs; which of them each slice is; and how often each occurs.
std::vector<Tensor> unique(const Tensor& x, int axis, bool sorted);

}  // namespace ferrule
