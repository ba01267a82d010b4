#include "backends/cpu/cpu_backend.h"

#include "backends/cpu/lower.h"
#include "backends/cpu/planner.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/support.h"
#include "base/error.h"

namespace ferrule {
namespace cpu {
namespace {

void plan_node(Planner& planner) {
  const Node& node = planner.node();
  if (auto objection = why_no_kernel(planner.graph(), node)) {
    return planner.fall_back(std::move(objection->reason));
  }
  const Op& op = node.op;
  if (const auto* conv = op.as<FusedConv>()) {
    if (is_wide(planner.graph(), node)) return plan_wide_conv(planner, *conv);
    return is_depthwise(planner.graph(), node) ? plan_depthwise(planner, *conv)
                                               : plan_conv(planner, *conv);
  }
  if (const auto* chain = op.as<Chain>()) return plan_chain(planner, *chain);
  if (const auto* pool = op.as<Pool>()) return plan_max_pool(planner, *pool);
  if (const auto* resize = op.as<Resize>()) return plan_resize(planner, *resize);
  if (const auto* reduce = op.as<Reduce>()) return plan_reduce(planner, *reduce);
  if (const auto* softmax = op.as<Softmax>()) return plan_softmax(planner, *softmax);
  if (const auto* normalize = op.as<Normalize>()) return plan_normalize(planner, *normalize);
  if (const auto* sums = op.as<Accumulate>()) return plan_running_sum(planner, *sums);
  if (const auto* top = op.as<TopK>()) return plan_top_k(planner, *top);
  if (const auto* attention = op.as<Attention>()) return plan_attention(planner, *attention);
  if (op.as<MatMul>()) return plan_matmul(planner);
  if (op.as<Select>()) return plan_select(planner);
  if (const auto* gather = op.as<Gather>()) return plan_gather(planner, *gather);
  if (op.as<Scatter>()) return plan_scatter(planner);
  if (const auto* offsets = op.as<AxisOffsets>()) return plan_offsets(planner, *offsets);
  if (const auto* offsets = op.as<CoordinateOffsets>()) return plan_offsets(planner, *offsets);

  if (const auto* concat = op.as<Concat>()) return plan_concat(planner, *concat);
  if (const auto* slice = op.as<Slice>()) return plan_slice(planner, *slice);
  if (op.as<Reshape>()) return plan_reshape(planner);
  if (const auto* transpose = op.as<Transpose>()) {
    return planner.alias(planner.input(0).transposed(transpose->permutation));
  }
  if (op.as<Broadcast>() || op.as<Reinterpret>()) {
    return planner.alias(planner.input(0).broadcast(node.type.shape));
  }
  planner.fall_back("it was not lowered to a kernel");
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Kernels& kernels) : kernels_(kernels) {}

  std::string_view name() const override { return "cpu"; }
  std::string_view device_detail() const override { return kernels_.isa; }
  bool has_fp16() const override { return kernels_.gemm_f16.run != nullptr; }

  void simplify(Graph& graph) const override { lower(graph); }

  Plan plan(Graph graph, Compilation& compilation) const override {
    fuse(graph);
    Plan plan(graph, compilation.options.threads);
    Planner planner(graph, kernels_, compilation, plan);
    for (DepthFirstChain& chain : find_chains(planner)) planner.run_depth_first(std::move(chain));
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!graph[id].op) continue;
      planner.begin(id);
      with_context(graph.describe(graph[id].layers.front()), [&] { plan_node(planner); });
    }
    planner.deliver_outputs();
    plan.require_workspace(graph, compilation.options.max_workspace);
    plan.seal();
    return plan;
  }

  int64_t exercise_multiplier(Arithmetic arithmetic) const override {
    constexpr int64_t kRounds = 8192;
    return (arithmetic == Arithmetic::kFloat ? kernels_.peak_f32 : kernels_.peak_i8)(kRounds);
  }

 private:
  const Kernels& kernels_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const cpu::Kernels& kernels) {
  return std::make_unique<cpu::CpuBackend>(kernels);
}

}  // namespace ferrule
