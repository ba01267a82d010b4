#include <algorithm>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

/// What `op` must be to do before a Transpose by `permutation` what it does after it, if it can.
Op before_transpose(const Op& op, const Axes& permutation) {
  const Axes back = inverse(permutation);
  if (is_pointwise(op)) return op;
  if (const auto* concat = op.as<Concat>()) return Concat{permutation[concat->axis]};
  if (const auto* slice = op.as<Slice>()) return Slice{permuted(slice->ranges, back)};
  if (const auto* pad = op.as<Pad>()) {
    return Pad{permuted(pad->before, back), permuted(pad->after, back), pad->value};
  }
  if (const auto* softmax = op.as<Softmax>()) {
    return Softmax{permutation[softmax->axis], softmax->beta};
  }
  if (const auto* reduce = op.as<Reduce>()) {
    return Reduce{reduce->kind, permuted(permutation, reduce->axes)};
  }
  return {};
}

}  // namespace

Outcome sink_transpose(Patch& patch) {
  const Node& root = patch.root();
  const auto found = std::ranges::find_if(
      root.inputs, [&](NodeId input) { return patch.as<Transpose>(input) != nullptr; });
  if (found == root.inputs.end() || root.type.quant().per_channel()) return {};
  const Axes& permutation = patch.as<Transpose>(*found)->permutation;
  const size_t rank = root.type.rank();
  const Op op = permutation.size() == rank ? before_transpose(root.op, permutation) : Op{};
  if (!op) return {};
  for (const NodeId input : root.inputs) {
    const auto* transpose = patch.as<Transpose>(input);
    if (!patch[input].constant && (!transpose || transpose->permutation != permutation)) {
      return Decline{"its inputs are in different layouts"};
    }
  }

  Builder& builder = patch.replacing({patch.id()});
  std::vector<NodeId> inputs;
  for (const NodeId input : root.inputs) {
    if (patch[input].constant) {
      const NodeId full_rank = builder.reshape(input, with_rank(patch.shape(input), rank));
      inputs.push_back(builder.transpose(full_rank, inverse(permutation)));
    } else {
      if (input != *found) patch.fold(input);
      inputs.push_back(patch[input].inputs[0]);
    }
  }
  const NodeId result = builder.add(op, inputs, root.type.element);
  return patch.replacing({*found}).add(Transpose{permutation}, {result});
}

}  // namespace ferrule
