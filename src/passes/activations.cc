#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

bool close(std::optional<double> value, double expected) {
  return value && std::abs(*value - expected) <= 1e-6 * std::abs(expected);
}

bool is_binary(const Patch& patch, NodeId id, BinaryKind kind) {
  const auto* binary = patch.as<Binary>(id);
  return binary && binary->kind == kind;
}

/// The attributes of a float Unary of this kind that one input alone uses.
const Unary* inner_unary(const Patch& patch, NodeId id, UnaryKind kind) {
  const auto* unary = patch.as<Unary>(id);
  return unary && unary->kind == kind && patch.is_f32(id) && patch.uses(id) == 1 ? unary : nullptr;
}

/// The scalar of a float `x <kind> scalar` that one input alone uses, and that keeps x's shape.
std::optional<double> inner_scalar(const Patch& patch, NodeId id, BinaryKind kind) {
  if (!is_binary(patch, id, kind) || !patch.is_f32(id) || patch.uses(id) > 1) return {};
  if (patch.shape(id) != patch.shape(patch[id].inputs[0])) return {};
  return patch.scalar(patch[id].inputs[1]);
}

std::optional<Unary> as_unary(BinaryKind kind, double operand) {
  const auto value = static_cast<float>(operand);
  if (std::isnan(value)) return {};
  if (kind == BinaryKind::kMin) return Unary::clamp(-Unary::kInfinity, value);
  if (kind == BinaryKind::kMax) return Unary::clamp(value);
  if (kind == BinaryKind::kPrelu) return Unary{UnaryKind::kLeakyRelu, value};
  if (kind == BinaryKind::kPow && value == 2) return Unary{UnaryKind::kSquare};
  if (kind == BinaryKind::kPow && value == 0.5F) return Unary{UnaryKind::kSqrt};
  return {};
}

/// A factor that is `gain` times the gate of `activation`, computed from `source` by `nodes`.
struct Gate {
  UnaryKind activation;
  NodeId source;
  double gain;
  std::vector<NodeId> nodes;
};

std::optional<Gate> match_gate(const Patch& patch, NodeId id) {
  if (!patch[id].op) return {};
  const NodeId input = patch[id].inputs[0];
  if (inner_unary(patch, id, UnaryKind::kSigmoid)) return Gate{UnaryKind::kSilu, input, 1, {id}};

  const Unary* hard = inner_unary(patch, id, UnaryKind::kHardSigmoid);
  if (hard && close(hard->alpha, 1.0 / 6) && hard->beta == 0.5F) {
    return Gate{UnaryKind::kHardSwish, input, 1, {id}};
  }
  const Unary* relu6 = inner_unary(patch, id, UnaryKind::kClamp);
  if (relu6 && relu6->alpha == 0 && relu6->beta == 6 &&
      inner_scalar(patch, input, BinaryKind::kAdd) == 3.0) {
    return Gate{UnaryKind::kHardSwish, patch[input].inputs[0], 6, {input, id}};
  }
  return {};
}

/// Also matches a gate times a scalar.
std::optional<Gate> match_scaled_gate(const Patch& patch, NodeId id) {
  const std::optional<double> factor = inner_scalar(patch, id, BinaryKind::kMul);
  std::optional<Gate> gate = match_gate(patch, factor ? patch[id].inputs[0] : id);
  if (gate && factor) {
    gate->gain *= *factor;
    gate->nodes.push_back(id);
  }
  return gate;
}

/// `node * factor`, where a factor that misses 1 only by rounding counts as 1.
NodeId scaled(Builder& builder, NodeId node, double factor, const Element& element) {
  const NodeId constant = builder.filled({}, close(factor, 1) ? 1 : factor);
  return builder.add(Binary{BinaryKind::kMul}, {node, constant}, element);
}

}  // namespace

Outcome simplify_constant_operand(Patch& patch) {
  const auto* binary = patch.as<Binary>(patch.id());
  const Element& element = patch.root().type.element;
  if (!binary || !element.real()) return {};
  const BinaryKind kind = binary->kind;
  const NodeId x = patch.input(0);
  const NodeId c = patch.input(1);
  const auto build = [&]() -> Builder& { return patch.replacing({patch.id()}); };

  if (patch[x].constant && (kind == BinaryKind::kAdd || kind == BinaryKind::kMul ||
                            kind == BinaryKind::kMin || kind == BinaryKind::kMax)) {
    return build().add(*binary, {c, x}, element);
  }
  const std::optional<Tensor>& constant = patch[c].constant;
  if (!constant) return {};
  const std::optional<double> scalar = patch.scalar(c);
  if (scalar && patch.shape(x) == patch.root().type.shape) {
    if (const auto unary = as_unary(kind, *scalar)) return build().add(*unary, {x}, element);
  }

  if (!patch.is_f32(c) || (kind != BinaryKind::kSub && kind != BinaryKind::kDiv)) return {};
  const bool divides = kind == BinaryKind::kDiv;
  std::vector<double> values = constant->reals();
  for (double& value : values) {
    value = divides ? 1 / value : -value;
    if (divides && !std::isnormal(static_cast<float>(value))) {
      return Decline{"the divisor has no accurate reciprocal"};
    }
  }
  const NodeId opposite = build().constant(Tensor::from_reals(constant->type(), values));
  return build().add(Binary{divides ? BinaryKind::kMul : BinaryKind::kAdd}, {x, opposite}, element);
}

Outcome merge_arithmetic(Patch& patch) {
  const NodeId inner = patch.input(0);
  const Element& element = patch.root().type.element;
  if (patch.shape(inner) != patch.root().type.shape) return {};

  const auto* second = patch.as<Unary>(patch.id());
  const Unary* first = inner_unary(patch, inner, UnaryKind::kClamp);
  if (first && second && second->kind == UnaryKind::kClamp) {
    const auto limit = [&](float x) { return std::min(std::max(x, second->alpha), second->beta); };
    return patch.replacing({inner, patch.id()})
        .add(Unary::clamp(limit(first->alpha), limit(first->beta)), patch[inner].inputs, element);
  }

  if (!is_binary(patch, patch.id(), BinaryKind::kMul) || !element.real()) return {};
  const std::optional<double> a = inner_scalar(patch, inner, BinaryKind::kMul);
  const std::optional<double> b = patch.scalar(patch.input(1));
  if (!a || !b || !std::isnormal(static_cast<float>(*a * *b))) return {};
  return scaled(patch.replacing({inner, patch.id()}), patch[inner].inputs[0], *a * *b, element);
}

Outcome recognize_gate(Patch& patch) {
  const Element& element = patch.root().type.element;
  if (!is_binary(patch, patch.id(), BinaryKind::kMul) || !element.real()) return {};
  for (const size_t side : {0, 1}) {
    std::optional<Gate> gate = match_scaled_gate(patch, patch.input(side));
    if (!gate || gate->source != patch.input(1 - side)) continue;
    gate->nodes.push_back(patch.id());
    Builder& builder = patch.replacing(gate->nodes);
    const NodeId activation = builder.add(Unary{gate->activation}, {gate->source}, Element{});
    return scaled(builder, activation, gate->gain, element);
  }
  return {};
}

}  // namespace ferrule
