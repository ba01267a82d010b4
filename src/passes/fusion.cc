#include <algorithm>
#include <utility>

#include "ops/fused.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

/// Makes the root's stages follow those of `producer`, its running value.
Outcome append_to(Patch& patch, std::vector<Stage> added, const std::vector<NodeId>& operands) {
  const NodeId producer = operands[0];
  const auto* chain = patch.as<Chain>(producer);
  const auto* conv = patch.as<FusedConv>(producer);
  if (!chain && !conv) return {};
  if (patch.uses(producer) > 1) return kShared;
  const auto keeps_size = [&](const Stage& stage) {
    const int64_t size = size_of(patch.element(producer).dtype);
    return size_of(stage.result.dtype) == size &&
           (!stage.operand || size_of(patch.element(operands[*stage.operand]).dtype) == size);
  };
  if (conv && !std::ranges::all_of(added, keeps_size)) {
    return Decline{"an epilogue works in place, so it cannot change the size of an element"};
  }

  std::vector<Stage> stages = conv ? conv->epilogue : chain->stages;
  if (stages.size() + added.size() > kMaxStages) return Decline{"the chain is long enough"};
  std::vector<NodeId> inputs = patch[producer].inputs;
  for (Stage& stage : added) {
    if (stage.operand) inputs.push_back(operands[std::exchange(*stage.operand, inputs.size())]);
    stages.push_back(std::move(stage));
  }
  Builder& builder = patch.replacing({producer, patch.id()});
  if (!conv) return builder.add(Chain{stages}, inputs);
  return builder.add(FusedConv{conv->conv, conv->conv_result, stages, conv->zero_point}, inputs);
}

}  // namespace

Outcome fuse_chain(Patch& patch) {
  const auto* chain = patch.as<Chain>(patch.id());
  if (!chain) return {};
  std::vector<Stage> stages = chain->stages;
  std::vector<NodeId> inputs = patch.root().inputs;
  const Outcome outcome = append_to(patch, stages, inputs);
  if (outcome.replacement) return outcome;

  // The first stage may as well run on its other operand, as in a residual add.
  Stage& first = stages.front();
  if (!first.operand || patch.shape(inputs[*first.operand]) != patch.root().type.shape) {
    return outcome;
  }
  std::swap(inputs[0], inputs[*first.operand]);
  first.operand_first = !first.operand_first;
  const Outcome swapped = append_to(patch, stages, inputs);
  return swapped.replacement ? swapped : outcome;
}

}  // namespace ferrule
