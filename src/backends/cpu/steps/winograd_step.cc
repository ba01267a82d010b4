#include <utility>

#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/phases.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/winograd_tiling.h"

namespace ferrule::cpu {
namespace {

/// A convolution by Winograd's algorithm; see WinogradKernels.
class WinogradStep final : public RowStep {
 public:
  WinogradStep(Planner& planner, const FusedConv& op, const WinogradLayout& layout)
      : layout_(layout),
        window_(op.conv.window),
        input_(planner.input_planes(0).grouped()),
        padding_(word_of(planner.input_node(0).type.element, 0)),
        weights_(planner.packed<WinogradWeights>(planner.input_node(1).constant.value(), layout)),
        epilogue_(planner, op, weights_->sums, layout.kernels.panel),
        output_(epilogue_.output().grouped()),
        tiling_(planner, layout),
        scratch_(scratch_of(layout, tiling_.rows.longest() * tiling_.columns.longest())) {}

  const View& input() const { return input_; }
  const Epilogue& epilogue() const { return epilogue_; }

  int64_t tasks() const override {
    return input_.shape[0] * tiling_.rows.pieces() * tiling_.columns.pieces() *
           tiling_.panels.pieces();
  }
  int64_t scratch_bytes() const override { return scratch_.end; }

  void run(int64_t task, const Workspace& workspace) const override {
    const Range panels = tiling_.panels.take(task);
    const Range columns = tiling_.columns.take(task);
    const Range rows = tiling_.rows.take(task);
    convolve({task, rows, columns}, panels, workspace);
  }

  void run_rows(int64_t image, Range rows, const Workspace& workspace) const override {
    const int64_t end = ceil_div(rows.start + rows.count, side());
    for (int64_t top = rows.start / side(); top < end; top += tiling_.rows.longest()) {
      for (int64_t piece = 0; piece < tiling_.columns.pieces(); ++piece) {
        convolve({image,
                  {top, std::min(tiling_.rows.longest(), end - top)},
                  {tiling_.columns.begin(piece), tiling_.columns.length(piece)}},
                 {0, layout_.panels}, workspace);
      }
    }
  }

 private:
  /// Of tiles.
  struct Block {
    int64_t image;
    Range rows;
    Range columns;
  };

  int64_t side() const { return layout_.form.side(); }
  /// Of a tile's sums, once they are transformed along its rows.
  int64_t sum_bytes() const { return side() * layout_.kernels.panel * kWord; }

  Operands operands(std::byte* scratch, int64_t point, int64_t tile) const {
    return {scratch + point * scratch_.point_stride + tile * scratch_.tile_stride,
            scratch_.point_stride, scratch_.tile_stride};
  }

  void convolve(const Block& block, Range panels, const Workspace& workspace) const {
    transform_input(block, workspace);
    for (int64_t panel = panels.start; panel < panels.start + panels.count; ++panel) {
      multiply(panel, block.rows.count * block.columns.count, workspace.scratch);
      finish(block, panel, workspace);
    }
  }

  void transform_input(const Block& block, const Workspace& workspace) const {
    // A last row or column that no output reads would still enter its tile's rounding.
    const auto read = [&](const Slide& slide, int axis) {
      return std::min(input_.shape[axis],
                      slide.source(0, 0) + slide.inputs_for(output_.shape[axis]));
    };
    for (int64_t row = 0; row < block.rows.count; ++row) {
      layout_.kernels.input({.form = layout_.form,
                             .image = locate(input_, {block.image}, workspace).rows,
                             .image_row = input_.strides[1],
                             .planes = input_.shape[3],
                             .height = read(window_.y, 1),
                             .width = read(window_.x, 2),
                             .padding = padding_,
                             .top = window_.y.source((block.rows.start + row) * side(), 0),
                             .left = window_.x.source(block.columns.start * side(), 0),
                             .tiles = block.columns.count,
                             .operands = operands(workspace.scratch, 0, row * block.columns.count),
                             .scratch = workspace.scratch + scratch_.products});
    }
  }

  void multiply(int64_t panel, int64_t tiles, std::byte* scratch) const {
    const std::byte* kept = weights_->panels.data() + panel * layout_.panel_bytes();
    const Split groups(tiles, ceil_div(tiles, kTilesTogether), layout_.kernels.tile_rows);
    for (int64_t row = 0; row < kPoints; ++row) {
      if (!layout_.transformed) layout_.transform(kept, row, scratch + scratch_.weights);
      for (int64_t group = 0; group < groups.pieces(); ++group) {
        const int64_t first = groups.begin(group);
        layout_.kernels.products(
            {.form = layout_.form,
             .weights =
                 layout_.transformed ? kept + layout_.row_offset(row) : scratch + scratch_.weights,
             .weight_stride = layout_.point_bytes(row),
             .operands = operands(scratch, row * kPoints, first),
             .phase_depth = layout_.phase_depth(row),
             .tiles = groups.length(group),
             .scratch = {scratch + scratch_.products, scratch_.product_stride},
             .sums = scratch + scratch_.sums + row * scratch_.sum_stride + first * sum_bytes()});
      }
    }
  }

  void finish(const Block& block, int64_t panel, const Workspace& workspace) const {
    const int64_t per_plane = epilogue_.output().blocking.size;
    const int64_t channel = panel * layout_.kernels.panel;
    const int64_t whole_width = output_.shape[2];
    const int64_t left = block.columns.start * side();
    const int64_t width = std::min(block.columns.count * side(), whole_width - left);
    Tile tile{block.image, channel / per_plane};
    tile.planes = std::min(layout_.kernels.panel / per_plane, output_.shape[3] - tile.plane);

    for (int64_t row = 0; row < block.rows.count; ++row) {
      const int64_t top = (block.rows.start + row) * side();
      const int64_t height = std::min(side(), output_.shape[1] - top);
      tile.pixel = top * whole_width + left;
      std::byte* sums = workspace.scratch + scratch_.sums + row * block.columns.count * sum_bytes();
      layout_.kernels.output({.form = layout_.form,
                              .sums = {sums, scratch_.sum_stride},
                              .finish = epilogue_.finish(channel),
                              .output = locate(output_, tile, workspace).rows,
                              .output_row = whole_width * kWord,
                              .planes = tile.planes,
                              .height = height,
                              .width = width});
      const int64_t runs = width == whole_width ? 1 : height;
      tile.pixels = height * width / runs;
      for (int64_t run = 0; run < runs; ++run, tile.pixel += whole_width)
        epilogue_.apply(tile, workspace);
    }
  }

  WinogradLayout layout_;
  Window window_;
  View input_;  ///< With a plane as one channel, like `output_`.
  uint32_t padding_;
  std::shared_ptr<const WinogradWeights> weights_;
  Epilogue epilogue_;
  View output_;
  WinogradTiling tiling_;
  WinogradScratch scratch_;
};

}  // namespace

bool plan_winograd(Planner& planner, const FusedConv& op) {
  const std::optional<WinogradLayout> layout = choose_winograd(planner, op.conv);
  if (!layout) return false;
  auto step = std::make_unique<WinogradStep>(planner, op, *layout);
  const WinogradStep& conv = *step;
  conv.epilogue().add_step(planner, std::move(step), "winograd", op, conv.input());
  return true;
}

}  // namespace ferrule::cpu
