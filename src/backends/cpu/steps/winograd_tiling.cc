#include "backends/cpu/steps/winograd_tiling.h"

#include <algorithm>
#include <array>

namespace ferrule::cpu {
namespace {

enum Algorithm : uint8_t { kDirect, kKeptTransformed, kTransformedInTasks, kAlgorithms };

std::optional<WinogradForm> form_of(const Planner& planner, const Conv& conv) {
  const auto& [y, x] = conv.window;
  const bool bytes = planner.node().type.element.quantized();
  const int64_t taps = ceil_div(x.size, x.stride);
  if (conv.groups != 1 || y.size != x.size || y.stride != x.stride || x.stride > 2 ||
      y.dilation != 1 || x.dilation != 1 || taps < 2 || taps > (bytes ? 3 : 4) ||
      planner.node().type.shape[2] < kLeastWinogradWidth) {
    return {};
  }
  return WinogradForm{x.stride, x.size - (taps - 1) * x.stride, taps};
}

int64_t tiles_along(const Planner& planner, int axis, const WinogradForm& form) {
  return ceil_div(planner.node().type.shape[axis], form.side());
}

int64_t tile_bytes_of(const WinogradLayout& layout) {
  return layout.phase_depth(0) * layout.form.stride * kWord;
}

/// How many tiles a task should take. Their operands should stay in the second-level cache, but
/// each task goes through all the weights again, and may have to transform them.
int64_t block_tiles(const WinogradLayout& layout) {
  const int64_t operand_bytes = (layout.transformed ? 128 : 512) << 10;
  const int64_t fitting = operand_bytes / (kPoints * kPoints * tile_bytes_of(layout));
  return layout.transformed ? std::clamp<int64_t>(fitting, 24, 48)
                            : std::clamp<int64_t>(fitting, 50, 100);
}

// Costs count multiply-adds of one vector of floats.

double direct_cost(const Planner& planner) {
  constexpr double kPacking = 5;
  const Kernels& kernels = planner.kernels();
  const Shape& result = planner.node().type.shape;
  const Shape& filter = planner.input_node(1).type.shape;
  const bool bytes = planner.node().type.element.quantized();
  const int64_t words = filter[1] * filter[2] * (bytes ? ceil_div(filter[3], kWord) : filter[3]);
  const double product = bytes ? kernels.gemm_i8.cost : kernels.gemm_f32.cost;
  return static_cast<double>(ceil_div(result[1] * result[2], kernels.lanes) * words) *
         (static_cast<double>(round_up(result[3], 4)) * product + kPacking);
}

double winograd_cost(const Planner& planner, const WinogradLayout& layout) {
  // For one vector: through a tile's input transform, through its output transform, and of weights.
  constexpr double kTileIn = 130;
  constexpr double kTileOut = 170;
  constexpr double kWeights = 5;
  const WinogradForm& form = layout.form;
  const int64_t tiles = tiles_along(planner, 1, form) * tiles_along(planner, 2, form);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const int64_t side = kInfinity * form.stride + form.full_phases;
  const double outputs = real(layout.panels * layout.kernels.panel) / real(layout.lanes);
  const double weights = real(side * side * layout.words) * outputs;
  const double inputs = real(form.stride * ceil_div(form.stride * layout.words, layout.lanes));
  // Up to eight planes are gathered for the price of one.
  const double gathered = real(kPoints * form.side() * form.stride * form.stride) *
                          real(layout.planes == 1 ? 1 : 3 * ceil_div(layout.planes, 8));
  const int64_t transforms = layout.transformed ? 0 : ceil_div(tiles, block_tiles(layout));
  // Each point of a tile also starts and stores its sums.
  const double products = weights * layout.kernels.cost + 4 * kPoints * kPoints * outputs;
  return real(tiles) * (products + gathered + inputs * kTileIn + outputs * kTileOut) +
         real(transforms) * weights * kWeights;
}

}  // namespace

std::optional<WinogradLayout> choose_winograd(const Planner& planner, const Conv& conv) {
  const std::optional<WinogradForm> form = form_of(planner, conv);
  if (!form) return {};
  const Node& filter = planner.input_node(1);
  const auto layout = [&](bool transformed) {
    return WinogradLayout(planner.kernels(), filter.type, *form, transformed);
  };

  // Transformed weights are kept where they are small beside the image, and so used often; and, if
  // they are not large, where there are too few tiles to pay for transforming them.
  constexpr int64_t kFewTiles = 9;
  const int64_t tiles = tiles_along(planner, 1, *form) * tiles_along(planner, 2, *form);
  const int64_t always_kept = (tiles <= kFewTiles ? 640 : 160) << 10;
  const int64_t kept_bytes = layout(true).panels * layout(true).panel_bytes();
  const int64_t image_bytes = planner.node().type.bytes() / planner.node().type.shape[0];
  const bool keeps = kept_bytes <= std::max(always_kept, image_bytes);
  const bool pays = winograd_cost(planner, layout(keeps)) < direct_cost(planner);
  const Algorithm usual = keeps ? kKeptTransformed : kTransformedInTasks;
  const int algorithm = planner.choose(Knob::kAlgorithm, kAlgorithms, pays ? usual : kDirect);
  if (algorithm == kDirect) return {};

  const WinogradLayout chosen = layout(algorithm == kKeptTransformed);
  if (scratch_of(chosen, kLeastWinogradWidth).end > planner.scratch_limit()) return {};
  if (!is_float(filter.type.dtype()) &&
      !planner.packed<WinogradProof>(filter.constant.value())->holds) {
    return {};
  }
  return chosen;
}

int64_t winograd_unit(const Planner& planner, const WinogradLayout& layout) {
  constexpr int64_t kLeastTiles = 12;
  return layout.form.side() * ceil_div(kLeastTiles, tiles_along(planner, 2, layout.form));
}

WinogradScratch scratch_of(const WinogradLayout& layout, int64_t tiles) {
  const int64_t panel_bytes = layout.kernels.panel * kWord;
  // The transform writes whole vectors.
  const int64_t tile_bytes = tile_bytes_of(layout);
  const bool ragged = layout.words % layout.lanes != 0;
  WinogradScratch at;
  at.tile_stride = round_up(tile_bytes, layout.lanes * kWord) + (ragged ? layout.lanes * kWord : 0);
  if (at.tile_stride % 1024 == 0) at.tile_stride += kCacheLine;
  at.point_stride = spaced(tiles * at.tile_stride);
  at.product_stride = spaced(std::min(tiles, kTilesTogether) * panel_bytes);
  at.sum_stride = spaced(tiles * layout.form.side() * panel_bytes);
  at.products = kPoints * kPoints * at.point_stride;
  at.sums = at.products + kPoints * at.product_stride;
  at.weights = at.sums + kPoints * at.sum_stride;
  at.end = std::max(at.weights + (layout.transformed ? 0 : layout.row_offset(1)),
                    at.products + kWinogradInputScratch);
  return at;
}

WinogradTiling::WinogradTiling(const Planner& planner, const WinogradLayout& layout) {
  constexpr std::array kScales{1.0, 0.5, 2.0};
  const int64_t height = tiles_along(planner, 1, layout.form);
  const int64_t width = tiles_along(planner, 2, layout.form);
  auto tiles = static_cast<int64_t>(static_cast<double>(block_tiles(layout)) *
                                    kScales.at(planner.choose(Knob::kTile, kScales.size(), 0)));
  while (tiles > kLeastWinogradWidth && scratch_of(layout, tiles).end > planner.scratch_limit())
    tiles = std::max(tiles / 2, kLeastWinogradWidth);

  const int64_t workers =
      useful_threads(static_cast<int64_t>(winograd_cost(planner, layout)), planner.threads());
  columns = Split(width, ceil_div(width, tiles));
  const int64_t bands = ceil_div(height, std::max<int64_t>(tiles / width, 1));
  // Threads that share a block each transform its input; those that split one, the weights.
  const int64_t blocks = bands * columns.pieces();
  const bool even = blocks % workers == 0 || blocks >= 8 * workers;
  const int64_t panel_workers = even || (layout.transformed && height >= 4 * workers) ? 1 : workers;
  panels = Split(layout.panels, panel_workers);
  rows = Split(height, even ? bands : round_up(bands, ceil_div(workers, panels.pieces())));
}

}  // namespace ferrule::cpu
