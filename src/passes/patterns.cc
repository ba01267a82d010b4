#include <cmath>

#include "passes/patterns.h"

namespace ferrule {

bool close(std::optional<double> value, double expected) {
  return value && std::abs(*value - expected) <= 1e-6 * std::abs(expected);
}

bool is_binary(const Patch& patch, NodeId id, BinaryKind kind) {
  const auto* binary = patch.as<Binary>(id);
  return binary && binary->kind == kind;
}

bool is_inner(const Patch& patch, NodeId id) { return patch.is_f32(id) && patch.uses(id) == 1; }

const Unary* inner_unary(const Patch& patch, NodeId id, UnaryKind kind) {
  const auto* unary = patch.as<Unary>(id);
  return unary && unary->kind == kind && is_inner(patch, id) ? unary : nullptr;
}

std::optional<double> scalar_operand(const Patch& patch, NodeId id, BinaryKind kind) {
  if (!is_binary(patch, id, kind) || !patch.element(id).real()) return {};
  if (patch.shape(id) != patch.shape(patch[id].inputs[0])) return {};
  return patch.scalar(patch[id].inputs[1]);
}

std::optional<double> factor_of(const Patch& patch, NodeId id) {
  if (const auto divisor = scalar_operand(patch, id, BinaryKind::kDiv)) return 1 / *divisor;
  return scalar_operand(patch, id, BinaryKind::kMul);
}

std::optional<double> inner_factor(const Patch& patch, NodeId id) {
  return is_inner(patch, id) ? factor_of(patch, id) : std::nullopt;
}

}  // namespace ferrule
