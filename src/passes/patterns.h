#pragma once

#include <optional>

#include "ops/elementwise.h"
#include "passes/rewrite.h"

namespace ferrule {

// The small matches that rules are made of.

/// Equal but for the rounding of a constant to float32.
bool close(std::optional<double> value, double expected);

bool is_binary(const Patch& patch, NodeId id, BinaryKind kind);

/// Whether a node can vanish into its user: it has no other, and does not round to fewer bits.
bool is_inner(const Patch& patch, NodeId id);

const Unary* inner_unary(const Patch& patch, NodeId id, UnaryKind kind);

/// The scalar of `x <kind> scalar`, if the result is real and has x's shape.
std::optional<double> scalar_operand(const Patch& patch, NodeId id, BinaryKind kind);

/// What `x * scalar` or `x / scalar` multiplies by.
std::optional<double> factor_of(const Patch& patch, NodeId id);
std::optional<double> inner_factor(const Patch& patch, NodeId id);

}  // namespace ferrule
