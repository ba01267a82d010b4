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

/// Extends `slice` by `next` along `axis`, if they adjoin.
bool extend(Slice& slice, const Slice& next, int axis) {
  Slice after = slice;
  Range& range = slice.ranges[axis];
  after.ranges[axis] = {range.start + range.count * range.step, next.ranges[axis].count,
                        range.step};
  if (after.ranges != next.ranges) return false;
  range.count += next.ranges[axis].count;
  return true;
}

/// `indices` as ranges that count up or down, or nothing if one is outside the axis.
std::optional<std::vector<Range>> runs_of(const std::vector<int64_t>& indices, int64_t extent) {
  std::vector<Range> runs;
  for (int64_t index : indices) {
    if (index < -extent || index >= extent) return {};
    if (index < 0) index += extent;
    if (!runs.empty() && runs.back().count == 1 && index == runs.back().start - 1) {
      runs.back().step = -1;
    }
    if (!runs.empty() && index == runs.back().start + runs.back().count * runs.back().step) {
      ++runs.back().count;
    } else {
      runs.push_back({index, 1});
    }
  }
  return runs;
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
  const std::vector<NodeId>& inputs = patch.root().inputs;
  std::vector<NodeId> parts;
  for (auto first = inputs.begin(), end = first; first != inputs.end(); first = end) {
    ++end;
    parts.push_back(*first);
    if (!patch.as<Slice>(*first)) continue;
    Slice whole = *patch.as<Slice>(*first);
    while (end != inputs.end() && patch.as<Slice>(*end) &&
           patch[*end].inputs == patch[*first].inputs &&
           extend(whole, *patch.as<Slice>(*end), concat->axis)) {
      ++end;
    }
    if (end - first == 1) continue;
    parts.back() = patch.replacing(std::span(first, end)).add(whole, patch[*first].inputs);
  }
  if (parts.size() == patch.root().inputs.size()) return {};
  return patch.replacing({patch.id()}).add(*concat, parts);
}

Outcome gather_to_slice(Patch& patch) {
  constexpr size_t kMostRuns = 8;
  constexpr size_t kShortestRun = 8;
  const auto* gather = patch.as<Gather>(patch.id());
  if (!gather || !patch[patch.input(1)].constant) return {};
  const Shape& shape = patch.shape(patch.input(0));
  const std::vector<int64_t> indices = patch[patch.input(1)].constant.value().integers();
  const auto runs = runs_of(indices, shape[gather->axis]);
  if (!runs) return Decline{"an index is out of range"};
  if (runs->size() > std::clamp<size_t>(indices.size() / kShortestRun, 1, kMostRuns)) {
    return Decline{"the indices are scattered"};
  }

  Builder& builder = patch.replacing({patch.id()});
  std::vector<NodeId> parts;
  for (const Range& run : *runs) {
    parts.push_back(builder.add(Slice::along(shape, gather->axis, run), {patch.input(0)}));
  }
  return builder.reshape(builder.add(Concat{gather->axis}, parts), patch.root().type.shape);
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
