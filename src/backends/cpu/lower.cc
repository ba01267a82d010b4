#include <utility>

#include "backends/cpu/lower.h"
#include "backends/cpu/lowering/rules.h"
#include "backends/cpu/native_bytes.h"
#include "backends/cpu/support.h"
#include "base/error.h"
#include "ops/elementwise.h"
#include "ops/fused.h"
#include "ops/movement.h"
#include "passes/optimize.h"
#include "passes/rules.h"

namespace ferrule::cpu {
namespace {

/// Conv -> FusedConv, and a pointwise operator -> Chain, which fuse_chain can then join.
Outcome make_fusible(Patch& patch) {
  const Node& root = patch.root();
  const auto* conv = root.op.as<Conv>();
  if ((!conv && !is_pointwise(root.op)) || why_no_kernel(patch.graph(), root)) return {};
  Builder& builder = patch.replacing({patch.id()});
  if (conv) return builder.add(FusedConv{*conv, root.type.element}, root.inputs);

  Stage stage{root.op, root.type.element};
  std::vector<NodeId> inputs = root.inputs;
  if (inputs.size() == 2) {
    const auto runs = [&](NodeId id) {
      return !patch[id].constant && patch.shape(id) == root.type.shape;
    };
    stage.operand = 1;
    stage.operand_first = patch[inputs[0]].constant || (!runs(inputs[0]) && runs(inputs[1]));
    if (stage.operand_first) std::swap(inputs[0], inputs[1]);
    if (!runs(inputs[0])) inputs[0] = builder.add(Broadcast{root.type.shape}, {inputs[0]});
  }
  return builder.add(Chain{{stage}}, inputs);
}

/// Lowering fuses one thing early, a zero point that is computed. A stored graph may claim to.
void require_kernel_if_fused(const Graph& graph, const Node& node) {
  const auto* fused = node.op.as<FusedConv>();
  if (!fused) return;
  const Node plain{fused->conv, {node.inputs.begin(), node.inputs.begin() + 3}, node.type};
  require(fused->zero_point == 3 && is_byte(graph[node.inputs[3]].type.dtype()) &&
              node.type.element == fused->conv_result && !node.type.element.real() &&
              !why_no_kernel(graph, plain),
          "there is no kernel for a convolution with its zero point");
}

}  // namespace

void lower(Graph& graph) {
  use_native_bytes(graph);
  optimize(graph);
  // Products come first, since they look for what the conversions would hide.
  rewrite(graph, {FERRULE_RULE(average_to_conv), FERRULE_RULE(conv_to_matmul),
                  FERRULE_RULE(repeat_channels), FERRULE_RULE(merge_batch),
                  FERRULE_RULE(quantize_plain_conv), FERRULE_RULE(widen_conv_result),
                  FERRULE_RULE(split_off_matmul_bias), FERRULE_RULE(multiply_exactly)});
  rewrite(graph, {FERRULE_RULE(drop_identity), FERRULE_RULE(tabulate), FERRULE_RULE(pad_to_concat),
                  FERRULE_RULE(separate_max_pool), FERRULE_RULE(convert_after_picking),
                  FERRULE_RULE(quantize_bound), FERRULE_RULE(clamp_before_quantize),
                  FERRULE_RULE(spell_out_scales), FERRULE_RULE(rank_into_int32),
                  FERRULE_RULE(read_native_bytes), FERRULE_RULE(compute_in_float)});
}

void fuse(Graph& graph) {
  for (const Node& node : graph.nodes) require_kernel_if_fused(graph, node);
  rewrite(graph, {FERRULE_RULE(make_fusible), FERRULE_RULE(fuse_chain)});
}

}  // namespace ferrule::cpu
