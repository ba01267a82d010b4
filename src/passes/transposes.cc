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
  if (const auto* top = op.as<TopK>()) {
    return TopK{permutation[top->axis], top->count, top->smallest, top->prefer_last};
  }
  return {};
}

/// Whether transposing it would only change its shape, as for a scale that is computed at run time.
bool is_vector(const TensorType& type) {
  return std::ranges::count(type.shape, 1) + 1 >= std::ssize(type.shape) &&
         !type.quant().per_channel();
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
  const auto is_alike = [&](NodeId input) {
    const auto* transpose = patch.as<Transpose>(input);
    return transpose && transpose->permutation == permutation;
  };
  for (const NodeId input : root.inputs) {
    const bool adapts = patch[input].constant || (is_pointwise(op) && is_vector(patch[input].type));
    if (!adapts && !is_alike(input)) return Decline{"its inputs are in different layouts"};
  }

  Builder& builder = patch.replacing({patch.id()});
  std::vector<NodeId> inputs;
  for (const NodeId input : root.inputs) {
    const Shape full_rank = with_rank(patch.shape(input), rank);
    if (is_alike(input)) {
      if (input != *found) patch.fold(input);
      inputs.push_back(patch[input].inputs[0]);
    } else if (patch[input].constant) {
      inputs.push_back(builder.transpose(builder.reshape(input, full_rank), inverse(permutation)));
    } else {
      inputs.push_back(builder.reshape(input, permuted(full_rank, inverse(permutation))));
    }
  }
  const NodeId result = builder.add(op, inputs, root.type.element);
  return patch.replacing({*found}).add(Transpose{permutation}, {result});
}

}  // namespace ferrule
