#include "backends/cpu/steps/conv_tiling.h"

namespace ferrule::cpu {
namespace {

/// A task's input is read once for each panel, so it should stay in the second-level cache.
constexpr int64_t kInputBytes = 128 << 10;
/// A panel's output should still be in the first-level cache for the epilogue.
constexpr int64_t kOutputBytes = 16 << 10;

int64_t pixels_of(const Planner& planner) {
  return planner.node().type.shape[1] * planner.node().type.shape[2];
}

}  // namespace

const GemmKernel& choose_kernel(const Planner& planner, const Conv& conv, const GemmKernel& gemm,
                                const GemmKernel& gemv) {
  const int64_t lanes = planner.kernels().lanes;
  const bool fills_lanes = conv.groups == 1 || planner.node().type.shape[3] >= conv.groups * lanes;
  return fills_lanes && pixels_of(planner) * 4 <= lanes ? gemv : gemm;
}

ConvTiling::ConvTiling(const Planner& planner, const GemmKernel& gemm, const ConvInput& input,
                       const GemmWeights& weights, int64_t channels_per_plane)
    : images_(input.view().shape[0]) {
  const int64_t pixels = pixels_of(planner);
  const int64_t panels = std::ssize(weights.panels);
  const int64_t cached = std::min(kInputBytes / input.bytes_per_pixel() - input.halo(),
                                  kOutputBytes * channels_per_plane / (gemm.panel * kWord));
  // Every run packs its halo again, so runs must be well longer than that.
  // It also reads all the weights again, which is worth some more of the cache to avoid.
  const bool roomy = 3 * gemm.tile * input.bytes_per_pixel() <= 2 * kInputBytes;
  const int64_t longest = std::max({cached, 2 * input.halo(), (roomy ? 3 : 2) * gemm.tile});
  const int64_t products =
      images_ * round_up(pixels, input.lanes()) * panels * gemm.panel * weights.panels[0].depth;
  const int64_t workers = useful_threads(products / planner.kernels().lanes, planner.threads());

  // Threads take pixels of their own while there are enough, since each then finds its part of
  // the input in its own cache; otherwise they take output channels.
  const bool by_pixels = pixels >= 3 * gemm.tile * workers || panels < workers;
  const int64_t runs = round_up(ceil_div(pixels, longest), by_pixels ? workers : 1);
  runs_ = Split(pixels, runs, pixels >= 8 * gemm.tile * runs ? gemm.tile : input.lanes());
  panels_ = Split(panels, by_pixels ? 1 : workers);
}

ConvTiling::Task ConvTiling::operator[](int64_t task) const {
  const int64_t share = task % panels_.pieces();
  const int64_t run = task / panels_.pieces() % runs_.pieces();
  return {{.image = task / panels_.pieces() / runs_.pieces(),
           .pixel = runs_.begin(run),
           .pixels = runs_.length(run)},
          panels_.begin(share),
          panels_.begin(share + 1)};
}

}  // namespace ferrule::cpu
