#include "passes/optimize.h"

#include "passes/rules.h"

namespace ferrule {

void optimize(Graph& graph) {
  const Rule identity = FERRULE_RULE(drop_identity);
  const Rule merge = FERRULE_RULE(merge_movements);

  // Quantization moves from operators of its own onto the tensors.
  rewrite(graph, {identity, merge, FERRULE_RULE(absorb_dequantize), FERRULE_RULE(absorb_quantize),
                  FERRULE_RULE(quantize_before_clamp)});

  // What exporters spell out is recognized while its axes are still as they wrote them.
  rewrite(graph, {identity, FERRULE_RULE(simplify_constant_operand), FERRULE_RULE(recognize_gelu),
                  FERRULE_RULE(recognize_normalization), FERRULE_RULE(recognize_attention)});

  // Transposes cancel, which brings each convolution next to what can fold into it.
  rewrite(graph,
          {identity, merge, FERRULE_RULE(sink_transpose), FERRULE_RULE(gather_to_slice),
           FERRULE_RULE(rejoin_slices), FERRULE_RULE(simplify_constant_operand),
           FERRULE_RULE(merge_clamps), FERRULE_RULE(recognize_gate), FERRULE_RULE(cancel_gate_gain),
           FERRULE_RULE(fold_pad), FERRULE_RULE(trim_pool), FERRULE_RULE(fold_scale_and_shift)});

  // Last, since these hide what the rules above look for.
  rewrite(graph,
          {identity, merge, FERRULE_RULE(matmul_to_conv), FERRULE_RULE(conv_transpose_to_conv),
           FERRULE_RULE(tabulate), FERRULE_RULE(join_scale_and_shift),
           FERRULE_RULE(hoist_pointwise), FERRULE_RULE(hoist_binary)});
}

}  // namespace ferrule
