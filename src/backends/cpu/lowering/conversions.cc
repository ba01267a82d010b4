#include <algorithm>

#include "backends/cpu/lowering/rules.h"
#include "backends/cpu/native_bytes.h"
#include "backends/cpu/steps/stage_program.h"
#include "backends/cpu/support.h"
#include "ops/elementwise.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace ferrule::cpu {
namespace {

bool has_conversion(const Element& from, const Element& to) {
  const TensorType type{from};
  const Element& other = from.dtype == DType::kF32 ? to : from;
  return from == to || has_stage_kernel(Convert{}, {&type, 1}, to) ||
         (other.quant.per_channel() && is_narrow(other));
}

/// Whether the result is one of the inputs' numbers.
bool only_picks(const Op& op) {
  if (const auto* reduce = op.as<Reduce>()) {
    return reduce->kind == ReduceKind::kMax || reduce->kind == ReduceKind::kMin;
  }
  if (const auto* pool = op.as<Pool>()) return pool->kind == PoolKind::kMax;
  if (const auto* resize = op.as<Resize>()) return resize->nearest();
  return op.as<Unary>() && op.as<Unary>()->kind == UnaryKind::kClamp;
}

/// Plain integers must come out exactly, and wrap around where floats would saturate.
bool floats_suffice(const Patch& patch) {
  const Node& root = patch.root();
  if (root.type.element.real()) return true;
  if (only_picks(root.op)) return is_narrow(patch.element(patch.input(0)));
  const auto* binary = root.op.as<Binary>();
  return (root.op.as<Convert>() || (binary && is_comparison(binary->kind))) &&
         std::ranges::all_of(root.inputs, [&](NodeId id) { return patch.element(id).real(); });
}

}  // namespace

Outcome read_native_bytes(Patch& patch) {
  const Node& root = patch.root();
  if (!is_pointwise(root.op) || root.op.as<Lookup>() || !root.type.element.real()) return {};
  std::vector<NodeId> inputs = root.inputs;
  for (NodeId& input : inputs) {
    const Element& element = patch.element(input);
    if (!is_byte(element.dtype) || element.quant.per_channel() || is_native(element)) continue;
    if (root.op.as<Convert>() && root.type.element == native_twin(element)) continue;
    input = patch.replacing({patch.id()}).convert(input, native_twin(element));
  }
  if (inputs == root.inputs) return {};
  return patch.replacing({patch.id()}).add(root.op, inputs, root.type.element);
}

Outcome quantize_bound(Patch& patch) {
  const auto* binary = patch.as<Binary>(patch.id());
  if (!binary || (binary->kind != BinaryKind::kMin && binary->kind != BinaryKind::kMax)) return {};
  const Element& element = patch.root().type.element;
  const NodeId bound = patch.input(1);
  if (!is_native(element) || patch.element(patch.input(0)) != element) return {};
  if (!patch[bound].constant || patch.element(bound) == element) return {};
  Builder& builder = patch.replacing({patch.id()});
  return builder.add(*binary, {patch.input(0), builder.convert(bound, element)}, element);
}

Outcome clamp_before_quantize(Patch& patch) {
  const auto* unary = patch.as<Unary>(patch.id());
  const Element& element = patch.root().type.element;
  const NodeId rounded = patch.input(0);
  if (!unary || unary->kind != UnaryKind::kClamp || !patch.as<Convert>(rounded)) return {};
  if (!element.quantized() || is_byte(element.dtype) || patch.element(rounded) != element)
    return {};
  if (patch.uses(rounded) > 1 || !patch.is_f32(patch[rounded].inputs[0])) return {};
  const NodeId clamped = patch.replacing({patch.id()}).add(*unary, patch[rounded].inputs);
  return patch.replacing({rounded}).convert(clamped, element);
}

Outcome spell_out_scales(Patch& patch) {
  if (!patch.as<Convert>(patch.id())) return {};
  const NodeId x = patch.input(0);
  const bool quantizes = patch.is_f32(x);
  const Element& element = patch.element(quantizes ? patch.id() : x);
  if (!quantizes && !patch.is_f32(patch.id())) return {};
  if (!element.quant.per_channel() || !is_narrow(element)) return {};

  Builder& builder = patch.replacing({patch.id()});
  const auto apply = [&](BinaryKind kind, NodeId value, const auto& by_channel) {
    Shape shape(patch.shape(x).size(), 1);
    shape[element.quant.axis] = std::ssize(by_channel);
    const std::vector<double> numbers(by_channel.begin(), by_channel.end());
    return builder.add(Binary{kind},
                       {value, builder.constant(Tensor::from_reals({{}, shape}, numbers))});
  };
  const auto& [scales, zero_points, axis] = element.quant;
  if (!quantizes) {
    const NodeId stored = builder.convert(builder.add(Reinterpret{}, {x}), {});
    return apply(BinaryKind::kMul, apply(BinaryKind::kSub, stored, zero_points), scales);
  }
  // Through int32, so that NaN becomes zero before the zero point is added.
  const NodeId steps = builder.add(Unary{UnaryKind::kRound}, {apply(BinaryKind::kDiv, x, scales)});
  const NodeId whole = builder.convert(builder.convert(steps, {DType::kI32}), {});
  const NodeId stored =
      builder.convert(apply(BinaryKind::kAdd, whole, zero_points), {element.dtype});
  return builder.add(Reinterpret{element.quant}, {stored});
}

Outcome rank_into_int32(Patch& patch) {
  const Node& root = patch.root();
  if (!root.op.as<TopK>() || !why_no_kernel(patch.graph(), root)) return {};
  const TensorType& input = patch[patch.input(0)].type;
  if (!is_narrow(input.element) && input.dtype() != DType::kF32 && input.dtype() != DType::kF16) {
    return Decline{"float32 could not tell its numbers apart"};
  }
  Builder& builder = patch.replacing({patch.id()});
  const NodeId x = ranks_bytes(*root.op.as<TopK>(), input) ? patch.input(0)
                                                           : builder.convert(patch.input(0), {});
  return builder.convert(builder.add(root.op, {x}, Element{DType::kI32}), root.type.element);
}

Outcome compute_in_float(Patch& patch) {
  const Node& root = patch.root();
  const std::optional<Objection> objection = why_no_kernel(patch.graph(), root);
  if (!objection || !objection->float_would_do || !floats_suffice(patch)) return {};
  if (!has_conversion({}, root.type.element)) return Decline{"the result has no fast conversion"};
  if (!std::ranges::all_of(root.inputs, [&](NodeId id) {
        return patch[id].constant || has_conversion(patch.element(id), {});
      })) {
    return Decline{"an input has no fast conversion"};
  }

  Builder& builder = patch.replacing({patch.id()});
  std::vector<NodeId> inputs = root.inputs;
  for (NodeId& input : inputs) {
    const auto to_float = [&] { return builder.convert(input, {}); };
    const bool shared = patch[input].constant && !patch.is_f32(input);
    input = shared ? patch.derive("float", input, to_float) : to_float();
  }
  if (inputs == root.inputs && patch.is_f32(patch.id())) return {};
  const NodeId result = root.op.as<Convert>() ? inputs[0] : builder.add(root.op, inputs, Element{});
  return builder.convert(result, root.type.element);
}

}  // namespace ferrule::cpu
