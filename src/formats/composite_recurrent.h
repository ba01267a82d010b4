#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "formats/expr.h"

// Recurrent layers, unrolled.

namespace ferrule {

/// Every step adds nodes, and a file can ask for any number at no cost to itself.
inline constexpr int64_t kMaxRecurrentSteps = 4096;

/// Throws if there are more.
void require_unrollable(int64_t steps);

/// Matrices with a row for each sequence of the batch. The first is also the step's output.
using RecurrentState = std::vector<Expr>;

struct Unrolled {
  NodeId outputs;  ///< [steps, batch, width]
  RecurrentState state;
};

/// Applies `step` to each matrix of `inputs` [steps, batch, any], backwards if `reverse`. With
/// `lengths` [batch], a sequence's state stands still beyond its length, and its outputs are zero.
Unrolled unroll(Builder& builder, NodeId inputs, RecurrentState state, bool reverse,
                std::optional<NodeId> lengths,
                const std::function<RecurrentState(Expr input, const RecurrentState&)>& step);

}  // namespace ferrule
