#include <utility>

#include "backends/cpu/steps/conv_tiling.h"
#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

/// A thin layer would spend more on rounding and widening than it saves.
bool takes_fp16(const Planner& planner, const Conv& conv) {
  constexpr int64_t kLeast = 16;
  const Shape& filter = planner.input_node(1).type.shape;
  return planner.options().fp16 && planner.kernels().gemm_f16.run != nullptr && conv.groups == 1 &&
         filter[0] >= kLeast && filter[1] * filter[2] * filter[3] >= kLeast;
}

const GemmKernel& kernel_for(const Planner& planner, const FusedConv& op) {
  const Kernels& kernels = planner.kernels();
  if (op.conv_result.quantized())
    return choose_kernel(planner, op.conv, kernels.gemm_i8, kernels.gemv_i8);
  const GemmKernel& gemm = takes_fp16(planner, op.conv) ? kernels.gemm_f16 : kernels.gemm_f32;
  return choose_kernel(planner, op.conv, gemm, kernels.gemv_f32);
}

/// Any convolution from floats to floats or from bytes to bytes, as a GEMM.
class ConvStep final : public RowStep {
 public:
  ConvStep(Planner& planner, const FusedConv& op)
      : gemm_(kernel_for(planner, op)),
        input_(planner.kernels(), planner.input_planes(0), op.conv.window,
               std::min(gemm_.tile, planner.kernels().lanes)),
        padding_(word_of(planner.input_node(0).type.element, 0)),
        weights_(planner.packed<GemmWeights>(planner.input_node(1).constant.value(), op.conv.groups,
                                             gemm_.panel, gemm_.order,
                                             planner.kernels().weight_limit, input_.pointwise())),
        epilogue_(planner, op, weights_->sums, gemm_.panel, gemm_.can_add),
        tiling_(planner, gemm_, input_, *weights_, channels_per_plane()),
        shared_(planner.shares_result()) {
    input_.reserve(tiling_.longest_run(), tiling_.most_panels(), weights_->pairings);
  }

  const View& input() const { return input_.view(); }
  const Epilogue& epilogue() const { return epilogue_; }
  const char* algorithm() const { return gemm_.order == WordOrder::kHalves ? "fp16_conv" : "conv"; }

  int64_t tasks() const override { return tiling_.tasks(); }
  int64_t scratch_bytes() const override { return input_.scratch_bytes(); }

  void run(int64_t task, const Workspace& workspace) const override {
    const auto [tile, first_panel, end_panel] = tiling_[task];
    multiply(tile, first_panel, end_panel, workspace);
  }

  void run_rows(int64_t image, Range rows, const Workspace& workspace) const override {
    const int64_t width = epilogue_.output().shape[2];
    const Split runs = tiling_.runs_of(rows.count * width);
    for (int64_t run = 0; run < runs.pieces(); ++run) {
      multiply({.image = image,
                .pixel = rows.start * width + runs.begin(run),
                .pixels = runs.length(run)},
               0, weights_->panels.size(), workspace);
    }
  }

 private:
  void multiply(Tile tile, int64_t first_panel, int64_t end_panel,
                const Workspace& workspace) const {
    GemmArgs args = input_.prepare(tile, padding_, workspace);
    const int64_t* const offsets = args.offsets;
    args.pixels = tile.pixels;
    args.adds_upcoming = epilogue_.kernel_adds();
    args.shared = shared_;
    for (int64_t i = first_panel; i < end_panel; i += tiling_.panels_together()) {
      const GemmWeights::Panel& panel = weights_->panels[i];
      const GemmWeights::Panel& last =
          weights_->panels[std::min(i + tiling_.panels_together(), end_panel) - 1];
      tile.plane = panel.first_output / channels_per_plane();
      tile.planes = ceil_div(last.first_output + last.outputs, channels_per_plane()) - tile.plane;
      weights_->select(panel, offsets, args);
      args.finish = epilogue_.finish(panel.first_output);
      args.output = locate(epilogue_.output(), tile, workspace).rows;
      args.planes = tile.planes;
      args.upcoming = epilogue_.upcoming(tile, workspace);
      gemm_.run(args);
      epilogue_.apply(tile, workspace);
    }
  }

  int64_t channels_per_plane() const { return epilogue_.output().blocking.size; }

  GemmKernel gemm_;
  ConvInput input_;
  uint32_t padding_;
  std::shared_ptr<const GemmWeights> weights_;
  Epilogue epilogue_;
  ConvTiling tiling_;
  bool shared_;
};

}  // namespace

void plan_conv(Planner& planner, const FusedConv& op) {
  if (plan_winograd(planner, op)) return;
  auto step = std::make_unique<ConvStep>(planner, op);
  const ConvStep& conv = *step;
  conv.epilogue().add_step(planner, std::move(step), conv.algorithm(), op, conv.input());
}

}  // namespace ferrule::cpu
