#include <utility>

#include "backends/cpu/steps/conv_input.h"
#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/weights.h"

namespace ferrule::cpu {
namespace {

/// A task's input is read once for each panel, so it should stay in the second-level cache.
constexpr int64_t kInputBytes = 128 << 10;
/// A panel's output should still be in the first-level cache for the epilogue.
constexpr int64_t kOutputBytes = 16 << 10;

const GemmKernel& choose_kernel(const Kernels& kernels, const FusedConv& op, int64_t pixels) {
  const bool bytes = op.conv_result.quantized();
  if (op.conv.groups == 1 && pixels * 4 <= kernels.lanes) {
    return bytes ? kernels.gemv_i8 : kernels.gemv_f32;
  }
  return bytes ? kernels.gemm_i8 : kernels.gemm_f32;
}

/// Any convolution, as a GEMM. A task takes a run of pixels through some of the panels.
class ConvStep final : public Step {
 public:
  ConvStep(Planner& planner, const FusedConv& op, int64_t pixels)
      : gemm_(choose_kernel(planner.kernels(), op, pixels)),
        lanes_(std::min(gemm_.tile, planner.kernels().lanes)),
        input_(planner, op.conv.window, lanes_),
        weights_(planner.input_node(1).constant.value(), op.conv.groups, gemm_.panel,
                 planner.kernels().weight_limit),
        epilogue_(planner, op, weights_.sums, gemm_.panel) {
    split_work(pixels, planner);
    input_.reserve(runs_.longest());
  }

  const View& input() const { return input_.view(); }
  const Epilogue& epilogue() const { return epilogue_; }

  int64_t tasks() const override { return input().shape[0] * runs_.pieces() * panels_.pieces(); }
  int64_t scratch_bytes() const override { return input_.scratch_bytes(); }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t share = task % panels_.pieces();
    const int64_t run = task / panels_.pieces() % runs_.pieces();
    Tile tile{.image = task / panels_.pieces() / runs_.pieces(),
              .pixel = runs_.begin(run),
              .pixels = runs_.length(run)};
    GemmArgs args = input_.prepare(tile, workspace);
    const int64_t* const offsets = args.offsets;
    args.corrections = weights_.corrections.empty() ? nullptr : weights_.corrections.data();
    args.pixels = tile.pixels;

    for (int64_t i = panels_.begin(share), end = panels_.begin(share + 1); i < end; ++i) {
      const GemmWeights::Panel& panel = weights_.panels[i];
      tile.plane = panel.first_output / channels_per_plane();
      tile.planes = ceil_div(panel.outputs, channels_per_plane());
      args.offsets = offsets + panel.first_depth;
      args.depth = panel.depth;
      args.weights = weights_.words.get() + panel.offset;
      args.correction_bounds = &weights_.correction_bounds[panel.first_output];
      args.finish = epilogue_.finish(panel.first_output);
      args.output = locate(epilogue_.output(), tile, workspace).rows;
      args.planes = tile.planes;
      args.upcoming = epilogue_.upcoming(tile, workspace);
      gemm_.run(args);
      epilogue_.apply(tile, workspace);
    }
  }

 private:
  int64_t channels_per_plane() const { return epilogue_.output().blocking.size; }

  void split_work(int64_t pixels, const Planner& planner) {
    const int64_t panels = std::ssize(weights_.panels);
    const int64_t cached = std::min(kInputBytes / input_.bytes_per_pixel() - input_.halo(),
                                    kOutputBytes * channels_per_plane() / (gemm_.panel * kWord));
    // Every run packs its halo again, so runs must be well longer than that.
    const int64_t longest = std::max({cached, 2 * input_.halo(), 2 * gemm_.tile});
    const int64_t products = input().shape[0] * round_up(pixels, lanes_) * panels * gemm_.panel *
                             weights_.panels[0].depth;
    const int64_t workers = useful_threads(products / planner.kernels().lanes, planner.threads());

    // Threads take pixels of their own while there are enough, since each then finds its part of
    // the input in its own cache; otherwise they take output channels.
    const bool by_pixels = pixels >= 3 * gemm_.tile * workers || panels < workers;
    const int64_t runs = round_up(ceil_div(pixels, longest), by_pixels ? workers : 1);
    runs_ = Split(pixels, runs, pixels >= 8 * gemm_.tile * runs ? gemm_.tile : lanes_);
    panels_ = Split(panels, by_pixels ? 1 : workers);
  }

  GemmKernel gemm_;
  int64_t lanes_;  ///< Pixels that the kernel reads at once.
  ConvInput input_;
  GemmWeights weights_;
  Epilogue epilogue_;
  Split runs_;
  Split panels_;
};

}  // namespace

void plan_conv(Planner& planner, const FusedConv& op) {
  const Shape& shape = planner.node().type.shape;
  auto step = std::make_unique<ConvStep>(planner, op, shape[1] * shape[2]);
  const ConvStep& conv = *step;
  conv.epilogue().add_step(planner, std::move(step), "conv", op, conv.input());
}

}  // namespace ferrule::cpu
