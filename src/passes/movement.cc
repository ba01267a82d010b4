#include "ops/movement.h"

#include <algorithm>

#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/resize.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

bool is_identity(const Patch& patch) {
  const Node& root = patch.root();
  const Op& op = root.op;
  if (patch[patch.input(0)].type != root.type) return false;
  if (const auto* transpose = op.as<Transpose>()) {
    return std::ranges::is_sorted(transpose->permutation);
  }
  if (const auto* slice = op.as<Slice>()) {
    return slice->ranges == Slice::whole(root.type.shape).ranges;
  }
  if (const auto* resize = op.as<Resize>()) {
    const auto stays = [](const Sampling& axis) { return axis.step == 1 && axis.origin == 0; };
    return stays(resize->y) && stays(resize->x);
  }
  if (const auto* lookup = op.as<Lookup>()) {
    int expected = 0;
    return std::ranges::all_of(lookup->table.values<uint8_t>(),
                               [&](int entry) { return entry == expected++; });
  }
  if (const auto* binary = op.as<Binary>()) {
    return binary->kind == BinaryKind::kMul && patch.scalar(patch.input(1)) == 1.0;
  }
  return op.as<Convert>() || op.as<Reinterpret>() || op.as<Reshape>() || op.as<Pad>() ||
         op.as<Broadcast>() || (op.as<Concat>() && root.inputs.size() == 1);
}

/// The one operator that does `inner` and then `outer`, if there is one.
Op compose(const Op& inner, const Op& outer) {
  if (inner.as<Reshape>() && outer.as<Reshape>()) return outer;
  if (inner.as<Reinterpret>() && outer.as<Reinterpret>()) return outer;
  if (inner.as<Transpose>() && outer.as<Transpose>()) {
    return Transpose{
        permuted(inner.as<Transpose>()->permutation, outer.as<Transpose>()->permutation)};
  }
  if (inner.as<Slice>() && outer.as<Slice>()) {
    Slice both = *outer.as<Slice>();
    for (size_t axis = 0; axis < both.ranges.size(); ++axis) {
      const Range& first = inner.as<Slice>()->ranges[axis];
      Range& range = both.ranges[axis];
      range.start = first.start + range.start * first.step;
      range.step = range.count > 1 ? range.step * first.step : 1;
    }
    return both;
  }
  return {};
}

/// The Slice that takes `first` and then `second` along `axis`, if they adjoin.
std::optional<Slice> join(const Patch& patch, NodeId first, NodeId second, int axis) {
  const auto* left = patch.as<Slice>(first);
  const auto* right = patch.as<Slice>(second);
  if (!left || !right || patch[first].inputs != patch[second].inputs) return {};
  Slice both = *left;
  Range& range = both.ranges[axis];
  range = {range.start + range.count * range.step, right->ranges[axis].count, range.step};
  if (both.ranges != right->ranges) return {};
  range = {left->ranges[axis].start, left->ranges[axis].count + range.count, range.step};
  return both;
}

/// Whether `id` ends a short line of pointwise operators, with no other users, after a Conv.
bool follows_conv(const Patch& patch, NodeId id, int depth = 5) {
  if (patch.uses(id) > 1 || patch[id].type.rank() != 4) return false;
  if (patch.as<Conv>(id)) return true;
  return depth > 0 && is_pointwise(patch[id].op) &&
         std::ranges::any_of(patch[id].inputs,
                             [&](NodeId input) { return follows_conv(patch, input, depth - 1); });
}

}  // namespace

Outcome drop_identity(Patch& patch) {
  if (!is_identity(patch)) return {};
  patch.fold(patch.id());
  return patch.input(0);
}

Outcome merge_movements(Patch& patch) {
  const NodeId inner = patch.input(0);
  const Op both = compose(patch[inner].op, patch.root().op);
  if (!both) return {};
  patch.fold(inner);
  return patch.replacing({patch.id()}).add(both, patch[inner].inputs, patch.root().type.element);
}

Outcome rejoin_slices(Patch& patch) {
  const auto* concat = patch.as<Concat>(patch.id());
  if (!concat) return {};
  std::vector<NodeId> parts;
  for (const NodeId part : patch.root().inputs) {
    const auto both = parts.empty() ? std::nullopt : join(patch, parts.back(), part, concat->axis);
    if (both) {
      parts.back() = patch.replacing({parts.back(), part}).add(*both, patch[part].inputs);
    } else {
      parts.push_back(part);
    }
  }
  if (parts.size() == patch.root().inputs.size()) return {};
  return patch.replacing({patch.id()}).add(*concat, parts);
}

Outcome gather_to_slice(Patch& patch) {
  const auto* gather = patch.as<Gather>(patch.id());
  const auto index = gather ? patch.scalar(patch.input(1)) : std::nullopt;
  if (!index) return {};
  const Shape& shape = patch.shape(patch.input(0));
  const auto extent = static_cast<double>(shape[gather->axis]);
  if (*index < -extent || *index >= extent) return Decline{"the index is out of range"};

  const Range range{static_cast<int64_t>(*index < 0 ? *index + extent : *index), 1};
  Builder& builder = patch.replacing({patch.id()});
  return builder.reshape(builder.add(Slice::along(shape, gather->axis, range), {patch.input(0)}),
                         patch.root().type.shape);
}

Outcome hoist_pointwise(Patch& patch) {
  constexpr size_t kMaxCopies = 8;
  const Node& root = patch.root();
  const NodeId mover = patch.input(0);
  const auto* resize = patch.as<Resize>(mover);
  const bool upsamples = resize && resize->nearest() &&
                         patch[patch[mover].inputs[0]].type.count() <= root.type.count() &&
                         patch.element(patch[mover].inputs[0]) == patch.element(mover);
  if (!is_pointwise(root.op) || root.inputs.size() != 1) return {};
  const bool trims = patch.as<Slice>(mover) && patch.uses(patch[mover].inputs[0]) == 1 &&
                     3 * patch[patch[mover].inputs[0]].type.count() <= 4 * root.type.count();
  const bool rearranges =
      patch.as<Reshape>(mover) || patch.as<Transpose>(mover) || patch.as<Concat>(mover);
  if (!upsamples && !trims && !rearranges) return {};
  if (root.type.quant().per_channel() || patch[mover].type.quant().per_channel()) return {};
  if (patch.uses(mover) > 1) return kShared;
  if (root.type.bytes() > patch[mover].type.bytes()) return Decline{"more bytes would move"};
  if (patch[mover].inputs.size() > kMaxCopies) return Decline{"it would become too many steps"};

  std::vector<NodeId> parts;
  for (const NodeId part : patch[mover].inputs) {
    parts.push_back(patch.replacing({patch.id()}).add(root.op, {part}, root.type.element));
  }
  return patch.replacing({mover}).add(patch[mover].op, parts);
}

Outcome hoist_binary(Patch& patch) {
  const Node& root = patch.root();
  if (!root.op.as<Binary>() || root.type.rank() == 0 || root.type.quant().per_channel()) return {};
  for (const size_t side : {0, 1}) {
    const NodeId reshape = patch.input(side);
    if (!patch.as<Reshape>(reshape) || patch.uses(reshape) > 1) continue;
    const NodeId source = patch[reshape].inputs[0];
    const Shape& shape = patch.shape(source);
    if (!follows_conv(patch, source) || patch.shape(reshape) != root.type.shape ||
        shape.back() != root.type.shape.back()) {
      continue;
    }
    const TensorType& other = patch[patch.input(1 - side)].type;
    const bool whole = other.count() == root.type.count();
    const bool by_column = other.rank() == 0 || other.count() == other.shape.back();
    if ((!whole && !by_column) || other.quant().per_channel()) continue;

    Builder& builder = patch.replacing({patch.id()});
    std::vector<NodeId> inputs(2, source);
    inputs[1 - side] = builder.reshape(patch.input(1 - side), whole ? shape : Shape{other.count()});
    const NodeId result = builder.add(root.op, inputs, root.type.element);
    return patch.replacing({reshape}).reshape(result, root.type.shape);
  }
  return {};
}

}  // namespace ferrule
