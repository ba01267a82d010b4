#include <algorithm>

#include "ops/normalize.h"
#include "ops/reduce.h"
#include "passes/patterns.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

/// The axes of a float mean, in order and once each.
std::optional<Axes> mean_axes(const Patch& patch, NodeId id) {
  const auto* reduce = patch.as<Reduce>(id);
  if (!reduce || reduce->kind != ReduceKind::kMean || !patch.is_f32(id)) return {};
  Axes axes = identity_axes(patch.shape(id).size());
  std::erase_if(axes, [&](int axis) { return std::ranges::count(reduce->axes, axis) == 0; });
  return axes;
}

/// `sqrt(mean(source * source) + epsilon)`, or its reciprocal.
struct Spread {
  NodeId source = 0;
  Axes axes;
  double epsilon = 0;
  std::vector<NodeId> nodes;
};

std::optional<Spread> match_spread(const Patch& patch, NodeId id, bool reciprocal) {
  Spread spread;
  const auto descend = [&](size_t input) {
    spread.nodes.push_back(id);
    id = patch[id].inputs[input];
  };
  if (reciprocal && is_inner(patch, id) && is_binary(patch, id, BinaryKind::kDiv) &&
      patch.scalar(patch[id].inputs[0]) == 1.0) {
    descend(1);
    reciprocal = false;
  }
  if (!inner_unary(patch, id, reciprocal ? UnaryKind::kRsqrt : UnaryKind::kSqrt)) return {};
  descend(0);
  const std::optional<double> epsilon = scalar_operand(patch, id, BinaryKind::kAdd);
  if (epsilon && is_inner(patch, id)) {
    spread.epsilon = *epsilon;
    descend(0);
  }
  const std::optional<Axes> axes = mean_axes(patch, id);
  if (!axes || axes->empty() || !is_inner(patch, id)) return {};
  spread.axes = *axes;
  descend(0);
  const bool product = is_binary(patch, id, BinaryKind::kMul) && is_inner(patch, id) &&
                       patch[id].inputs[0] == patch[id].inputs[1];
  if (!product && !inner_unary(patch, id, UnaryKind::kSquare)) return {};
  descend(0);
  spread.source = id;
  return spread;
}

/// Whether `id` is `x - mean(x)`.
bool is_centred(const Patch& patch, NodeId id, const Axes& axes) {
  if (!is_binary(patch, id, BinaryKind::kSub) || !patch.is_f32(id)) return false;
  const NodeId mean = patch[id].inputs[1];
  return mean_axes(patch, mean) == axes && patch[mean].inputs[0] == patch[id].inputs[0];
}

Outcome normalize(Patch& patch, NodeId x, Spread spread) {
  const bool centre = is_centred(patch, x, spread.axes);
  // Some exporters subtract the mean twice.
  const bool twin = centre && is_centred(patch, spread.source, spread.axes) &&
                    patch[spread.source].inputs[0] == patch[x].inputs[0];
  if ((spread.source != x && !twin) || patch.shape(x) != patch.root().type.shape) return {};
  spread.nodes.insert(spread.nodes.begin(), patch.id());
  if (centre) {
    for (const NodeId difference : {x, spread.source}) {
      spread.nodes.insert(spread.nodes.end(), {difference, patch[difference].inputs[1]});
    }
    x = patch[x].inputs[0];
  }
  if (!patch.element(x).real() || patch.root().type.quant().per_channel()) return {};

  Axes order = identity_axes(patch.shape(x).size());
  std::ranges::stable_partition(
      order, [&](int axis) { return std::ranges::count(spread.axes, axis) == 0; });
  const Normalize op{static_cast<int>(order.size() - spread.axes.size()), spread.epsilon, centre};
  Builder& builder = patch.replacing(spread.nodes);
  return builder.transpose(
      builder.add(op, {builder.transpose(x, order)}, patch.root().type.element), inverse(order));
}

}  // namespace

Outcome recognize_normalization(Patch& patch) {
  const bool divides = is_binary(patch, patch.id(), BinaryKind::kDiv);
  if (!divides && !is_binary(patch, patch.id(), BinaryKind::kMul)) return {};
  for (size_t side = divides ? 1 : 0; side < 2; ++side) {
    if (auto spread = match_spread(patch, patch.input(side), !divides)) {
      return normalize(patch, patch.input(1 - side), std::move(*spread));
    }
  }
  return {};
}

}  // namespace ferrule
