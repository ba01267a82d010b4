#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"
#include "passes/patterns.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

std::optional<Unary> as_unary(BinaryKind kind, double operand) {
  const auto value = static_cast<float>(operand);
  if (std::isnan(value)) return {};
  if (kind == BinaryKind::kMin) return Unary::clamp(-Unary::kInfinity, value);
  if (kind == BinaryKind::kMax) return Unary::clamp(value);
  if (kind == BinaryKind::kPrelu) return Unary{UnaryKind::kLeakyRelu, value};
  if (kind == BinaryKind::kPow && value == 2) return Unary{UnaryKind::kSquare};
  if (kind == BinaryKind::kPow && value == 0.5F) return Unary{UnaryKind::kSqrt};
  if (kind == BinaryKind::kPow && value == -0.5F) return Unary{UnaryKind::kRsqrt};
  return {};
}

/// Any other small whole power, as products.
Outcome multiply_out(Builder& builder, NodeId x, double exponent, const Element& element) {
  const auto square = [&] { return builder.add(Unary{UnaryKind::kSquare}, {x}, Element{}); };
  if (exponent == 1) return builder.add(Convert{}, {x}, element);
  if (exponent == 3) return builder.add(Binary{BinaryKind::kMul}, {square(), x}, element);
  if (exponent == 4) return builder.add(Unary{UnaryKind::kSquare}, {square()}, element);
  if (exponent != -1 && exponent != -2) return {};
  const NodeId divisor = exponent == -1 ? x : square();
  return builder.add(Binary{BinaryKind::kDiv}, {builder.filled({}, 1), divisor}, element);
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
  if (relu6 && relu6->alpha == 0 && relu6->beta == 6 && is_inner(patch, input) &&
      scalar_operand(patch, input, BinaryKind::kAdd) == 3.0) {
    return Gate{UnaryKind::kHardSwish, patch[input].inputs[0], 6, {input, id}};
  }
  return {};
}

/// Also matches a gate times a scalar.
std::optional<Gate> match_scaled_gate(const Patch& patch, NodeId id) {
  const std::optional<double> factor = inner_factor(patch, id);
  std::optional<Gate> gate = match_gate(patch, factor ? patch[id].inputs[0] : id);
  if (gate && factor) {
    gate->gain *= *factor;
    gate->nodes.push_back(id);
  }
  return gate;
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
    if (kind == BinaryKind::kPow && element.dtype != DType::kF64) {
      return multiply_out(build(), x, *scalar, element);
    }
  }

  // A division stays: with a reciprocal, 21 / 7 would not be 3, which a Floor would show.
  if (kind != BinaryKind::kSub || !patch.is_f32(c)) return {};
  return build().add(Binary{BinaryKind::kAdd}, {x, build().add(Unary{UnaryKind::kNeg}, {c})},
                     element);
}

Outcome join_scale_and_shift(Patch& patch) {
  const auto scalar_of = [&](NodeId id, BinaryKind kind) -> std::optional<double> {
    const auto* binary = patch.as<Binary>(id);
    if (!binary || binary->kind != kind) return {};
    const std::vector<NodeId>& inputs = patch[id].inputs;
    const bool plain =
        patch.is_f32(id) && patch.is_f32(inputs[1]) && patch[inputs[0]].type == patch[id].type;
    return plain ? patch.scalar(inputs[1]) : std::nullopt;
  };
  const std::optional<double> shift = scalar_of(patch.id(), BinaryKind::kAdd);
  if (!shift) return {};
  const NodeId product = patch.input(0);
  const std::optional<double> scale = scalar_of(product, BinaryKind::kMul);
  if (!scale) return {};
  if (patch.uses(product) > 1) return kShared;
  return patch.replacing({product, patch.id()})
      .add(Unary{UnaryKind::kAffine, static_cast<float>(*scale), static_cast<float>(*shift)},
           {patch[product].inputs[0]});
}

Outcome merge_clamps(Patch& patch) {
  const NodeId inner = patch.input(0);
  const Unary* first = inner_unary(patch, inner, UnaryKind::kClamp);
  const auto* second = patch.as<Unary>(patch.id());
  if (!first || !second || second->kind != UnaryKind::kClamp) return {};
  const auto limit = [&](float x) { return std::min(std::max(x, second->alpha), second->beta); };
  return patch.replacing({inner, patch.id()})
      .add(Unary::clamp(limit(first->alpha), limit(first->beta)), patch[inner].inputs,
           patch.root().type.element);
}

Outcome cancel_gate_gain(Patch& patch) {
  const NodeId inner = patch.input(0);
  const std::optional<double> gain = inner_factor(patch, inner);
  const std::optional<double> factor = factor_of(patch, patch.id());
  if (!gain || !factor || !close(*gain * *factor, 1)) return {};
  const NodeId gate = patch[inner].inputs[0];
  const auto is = [&](UnaryKind kind) { return inner_unary(patch, gate, kind) != nullptr; };
  if (!is(UnaryKind::kHardSwish) && !is(UnaryKind::kGelu) && !is(UnaryKind::kGeluTanh)) return {};
  return patch.replacing({gate, inner, patch.id()})
      .add(patch[gate].op, patch[gate].inputs, patch.root().type.element);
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
    const NodeId gain = builder.filled({}, close(gate->gain, 1) ? 1 : gate->gain);
    return builder.add(Binary{BinaryKind::kMul}, {activation, gain}, element);
  }
  return {};
}

}  // namespace ferrule
