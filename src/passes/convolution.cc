#include <algorithm>
#include <cmath>

#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

/// Whether broadcasting `constant` against `shape` only repeats it along the outer axes.
bool varies_by_channel_alone(const Shape& constant, const Shape& shape) {
  return constant.empty() ||
         (constant.size() <= shape.size() && element_count(constant) == constant.back() &&
          (constant.back() == 1 || constant.back() == shape.back()));
}

NodeId bias_of(Builder& builder, const Node& node) {
  return node.inputs.size() > 2 ? node.inputs[2] : builder.filled({node.type.shape.back()}, 0);
}

}  // namespace

Outcome fold_pad(Patch& patch) {
  const Node& root = patch.root();
  const auto* conv = root.op.as<Conv>();
  const NodeId padded = patch.input(0);
  const auto* pad = patch.as<Pad>(padded);
  if (!conv || !pad) return {};
  if (pad->value != 0) return Decline{"the padding is not zero"};
  if (pad->before[0] + pad->after[0] + pad->before[3] + pad->after[3] != 0) {
    return Decline{"it pads the batch or the channels"};
  }
  std::vector<NodeId> inputs = root.inputs;
  inputs[0] = patch[padded].inputs[0];

  Conv folded = *conv;
  folded.window.y.pad_before += pad->before[1];
  folded.window.y.pad_after += pad->after[1];
  folded.window.x.pad_before += pad->before[2];
  folded.window.x.pad_after += pad->after[2];
  return patch.replacing({patch.id(), padded}).add(folded, inputs, root.type.element);
}

Outcome trim_pool(Patch& patch) {
  const auto* pool = patch.as<Pool>(patch.id());
  if (!pool) return {};
  const Pool trimmed = pool->trimmed(patch[patch.input(0)].type.shape);
  if (trimmed.window == pool->window) return {};
  return patch.replacing({patch.id()}).add(trimmed, {patch.input(0)}, patch.root().type.element);
}

Outcome fold_scale_and_shift(Patch& patch) {
  constexpr int kMostCopies = 16;
  const auto* binary = patch.as<Binary>(patch.id());
  if (!binary) return {};
  const bool divides = binary->kind == BinaryKind::kDiv;
  const bool scales = divides || binary->kind == BinaryKind::kMul;
  if (!scales && binary->kind != BinaryKind::kAdd) return {};
  const NodeId product = patch.input(0);
  const Node& producer = patch[product];
  const std::optional<Tensor>& operand = patch[patch.input(1)].constant;
  const bool is_conv = patch.as<Conv>(product) || patch.as<ConvTranspose>(product);
  if ((!is_conv && !patch.as<MatMul>(product)) || !operand) return {};

  const auto is_constant = [&](NodeId id) { return patch[id].constant.has_value(); };
  if (!patch.is_f32(product)) return Decline{"the product is rounded first"};
  if (patch.uses(product) > 1) return kShared;
  if (!varies_by_channel_alone(operand->shape(), producer.type.shape)) {
    return Decline{"the constant varies by position"};
  }
  if (!std::all_of(producer.inputs.begin() + (scales ? 1 : 2), producer.inputs.end(),
                   is_constant)) {
    return Decline{"the weights are not constant"};
  }
  if (scales && !patch.is_f32(producer.inputs[1])) return Decline{"the weights are quantized"};
  if (scales && patch.uses(producer.inputs[1]) > kMostCopies) return kShared;
  const auto is_tame = [&](double value) { return std::isfinite(divides ? 1 / value : value); };
  if (!std::ranges::all_of(operand->reals(), is_tame)) return Decline{"the result is not finite"};

  Builder& builder = patch.replacing({product, patch.id()});
  const int64_t count = operand->type().count();
  const NodeId per_channel = builder.reshape(patch.input(1), {count});
  NodeId weights = producer.inputs[1];
  if (scales) {
    const NodeId factor = is_conv ? builder.reshape(per_channel, {count, 1, 1, 1}) : per_channel;
    weights = builder.add(*binary, {weights, factor});
  }
  const NodeId bias = builder.add(*binary, {bias_of(builder, producer), per_channel}, Element{});
  return builder.add(producer.op, {producer.inputs[0], weights, bias}, patch.root().type.element);
}

Outcome matmul_to_conv(Patch& patch) {
  const Node& root = patch.root();
  if (!root.op.as<MatMul>() || !patch[patch.input(1)].constant) return {};
  const int64_t depth = patch.shape(patch.input(0)).back();
  const int64_t outputs = root.type.shape.back();
  if (depth == 0 || root.type.quant().per_channel()) return {};
  const TensorType& weights = patch[patch.input(1)].type;
  const int64_t groups = weights.count() / (depth * outputs);
  // A batch of weights is a group for each. For floats, the plain product does as well.
  const auto batch = [&](const Shape& shape) {
    const Shape full = with_rank(shape, root.type.rank());
    return Shape(full.begin(), full.end() - 2);
  };
  if (groups > 1 && (patch.is_f32(patch.input(0)) || weights.quant().per_channel() ||
                     root.inputs.size() > 2 || patch.element(patch.input(0)).quant.per_channel() ||
                     batch(weights.shape) != batch(patch.shape(patch.input(0))))) {
    return Decline{"the weights differ across the batch"};
  }

  Builder& builder = patch.replacing({patch.id()});
  const int64_t rows = root.type.count() / (groups * outputs);
  const auto swapped = [&](NodeId id, const Shape& parts, const Axes& order, const Shape& shape) {
    return builder.reshape(builder.transpose(builder.reshape(id, parts), order), shape);
  };
  const Axes by_group = groups > 1 ? Axes{1, 0, 2} : identity_axes(3);
  const NodeId pixels =
      swapped(patch.input(0), {groups, rows, depth}, by_group, {1, 1, rows, groups * depth});
  const NodeId filter = patch.derive("filter", patch.input(1), [&] {
    return swapped(patch.input(1), {groups, depth, outputs}, {0, 2, 1},
                   {groups * outputs, 1, 1, depth});
  });
  const NodeId bias = groups > 1 ? builder.filled({groups * outputs}, 0) : bias_of(builder, root);
  const NodeId product = builder.add(Conv{{}, groups}, {pixels, filter, bias}, root.type.element);
  return swapped(product, {rows, groups, outputs}, by_group, root.type.shape);
}

}  // namespace ferrule
