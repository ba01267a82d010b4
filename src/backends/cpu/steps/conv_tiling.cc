#include "backends/cpu/steps/conv_tiling.h"

#include <array>

namespace ferrule::cpu {
namespace {

/// A task's input is read once for each panel, so it should stay in the first-level cache; or, if
/// its rows come with a halo, in the second.
constexpr int64_t kPointwiseBytes = 16 << 10;
constexpr int64_t kWindowBytes = 128 << 10;
/// The output should still be in the first-level cache for the epilogue.
constexpr int64_t kOutputBytes = 8 << 10;
/// Tuning may scale the runs by these.
constexpr std::array kRunScales{1.0, 0.5, 2.0, 4.0};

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
    : images_(input.view().shape[0]), tile_(gemm.tile), lanes_(input.lanes()) {
  const int64_t pixels = pixels_of(planner);
  const int64_t panels = std::ssize(weights.panels);
  const int64_t panel_bytes = gemm.panel * kWord / channels_per_plane;
  const int64_t pixel_bytes = input.bytes_per_pixel() * weights.pairings;
  const int64_t cached =
      std::min((input.halo() == 0 ? kPointwiseBytes : kWindowBytes) / pixel_bytes - input.halo(),
               kOutputBytes / panel_bytes);
  // Every run packs its halo again, so runs must be well longer than that.
  const int64_t usual = std::max({cached, 2 * input.halo(), gemm.tile});
  const double scale = kRunScales.at(planner.choose(Knob::kTile, kRunScales.size(), 0));
  const int64_t allowed = planner.scratch_limit() / pixel_bytes / 4 - input.halo();
  const int64_t longest =
      std::max(
          std::min(static_cast<int64_t>(scale * static_cast<double>(usual)), allowed) / gemm.tile,
          int64_t{1}) *
      gemm.tile;
  longest_ = std::min(longest, round_up(pixels, gemm.tile));
  const int64_t products =
      images_ * round_up(pixels, input.lanes()) * panels * gemm.panel * weights.panels[0].depth;
  const int64_t workers = useful_threads(products / planner.kernels().lanes, planner.threads());

  // Threads take pixels of their own while there are enough, since each then finds its part of
  // the input in its own cache; otherwise they take output channels.
  const bool by_pixels = pixels >= 3 * gemm.tile * workers || panels < workers;
  runs_ = split(pixels, by_pixels ? workers : 1);
  panels_ = Split(panels, by_pixels ? 1 : workers);
  if (gemm.tile > 1 && weights.panels[panels - 1].first_depth == 0 &&
      weights.panels[panels - 1].depth == weights.panels[0].depth) {
    together_ = std::max<int64_t>(kOutputBytes / panel_bytes / runs_.longest(), 1);
  }
}

Split ConvTiling::split(int64_t pixels, int64_t workers) const {
  // Whole tiles, unless that leaves one vector alone or the threads unequal.
  const bool whole_tiles = longest_ > tile_ && pixels >= 8 * tile_ * workers;
  return {pixels, round_up(ceil_div(pixels, longest_), workers), whole_tiles ? tile_ : lanes_};
}

Split ConvTiling::runs_of(int64_t pixels) const { return split(pixels, 1); }

ConvTiling::Task ConvTiling::operator[](int64_t task) const {
  const Range panels = panels_.take(task);
  const Range run = runs_.take(task);
  return {{.image = task, .pixel = run.start, .pixels = run.count},
          panels.start,
          panels.start + panels.count};
}

}  // namespace ferrule::cpu
