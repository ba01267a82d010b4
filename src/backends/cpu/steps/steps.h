#pragma once

#include "backends/cpu/planner.h"
#include "ops/attention.h"
#include "ops/fused.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"

// Each function plans the planner's current node, for which why_no_kernel has no objection.

namespace ferrule::cpu {

void plan_conv(Planner& planner, const FusedConv& op);
/// Declines where Winograd's algorithm does not apply, or does not pay.
bool plan_winograd(Planner& planner, const FusedConv& op);
/// Whether a FusedConv gives sums that are wider than its input.
bool is_wide(const Graph& graph, const Node& node);
void plan_wide_conv(Planner& planner, const FusedConv& op);
/// Whether a FusedConv suits the depthwise kernels.
bool is_depthwise(const Graph& graph, const Node& node);
void plan_depthwise(Planner& planner, const FusedConv& op);
/// The rows that depthwise convolution and pooling do best in multiples of.
int64_t window_unit(int64_t height);
void plan_max_pool(Planner& planner, const Pool& op);
void plan_matmul(Planner& planner);
void plan_attention(Planner& planner, const Attention& op);
void plan_select(Planner& planner);
void plan_chain(Planner& planner, const Chain& op);
void plan_reduce(Planner& planner, const Reduce& op);
void plan_softmax(Planner& planner, const Softmax& op);
void plan_normalize(Planner& planner, const Normalize& op);
void plan_running_sum(Planner& planner, const Accumulate& op);
void plan_top_k(Planner& planner, const TopK& op);
/// For the first best element alone.
void plan_arg_best(Planner& planner, const TopK& op);
void plan_resize(Planner& planner, const Resize& op);
void plan_gather(Planner& planner, const Gather& op);
void plan_scatter(Planner& planner);
void plan_offsets(Planner& planner, const AxisOffsets& op);
void plan_offsets(Planner& planner, const CoordinateOffsets& op);

// These make a view, and add a step only where the layout allows none.
void plan_reshape(Planner& planner);
void plan_slice(Planner& planner, const Slice& op);
void plan_concat(Planner& planner, const Concat& op);

}  // namespace ferrule::cpu
