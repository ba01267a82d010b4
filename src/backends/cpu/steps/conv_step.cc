#include <utility>

#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/phases.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/weights.h"
#include "base/memory.h"

namespace ferrule::cpu {
namespace {

/// A task's input is read once for each panel, so it should stay in the second-level cache.
constexpr int64_t kInputBytes = 128 << 10;
/// A panel's output should still be in the first-level cache for the epilogue.
constexpr int64_t kOutputBytes = 16 << 10;

/// Any convolution, as a GEMM over a run of output pixels, taken row after row as one line.
///
/// A task first packs its input into slabs: for each plane, one copy for each column of the window
/// and each phase of its rows, already padded, strided and as wide as the output. Every tap is then
/// a fixed offset from the output pixel, with no border to test and no lane wasted at the ends of
/// rows. A pointwise convolution reads its input where it lies.
class ConvStep final : public Step {
 public:
  ConvStep(Planner& planner, const FusedConv& op)
      : kernels_(planner.kernels()),
        gemm_(op.conv_result.quantized() ? kernels_.gemm_i8 : kernels_.gemm_f32),
        window_(op.conv.window),
        input_(planner.input_planes(0).grouped()),
        padding_(word_of(planner.input_node(0).type.element, 0)),
        rows_(window_.y, input_.shape[1]),
        weights_(kernels_, planner.input_node(1).constant.value(), op.conv.groups),
        epilogue_(planner, op, weights_.sums),
        width_(epilogue_.output().shape[2]),
        output_planes_(epilogue_.output().grouped().shape[3]),
        panel_planes_(kernels_.panel / epilogue_.output().blocking.size) {
    split_work(op.conv_result.quantized() ? kernels_.tile_i8 : kernels_.tile_f32, planner.threads());
    locate_taps();
  }

  const View& input() const { return input_; }
  const Epilogue& epilogue() const { return epilogue_; }

  int64_t tasks() const override { return input_.shape[0] * pixels_.pieces() * panels_.pieces(); }
  int64_t scratch_bytes() const override { return checked_mul(planes() * slabs(), slab_bytes_); }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t share = task % panels_.pieces();
    const int64_t run = task / panels_.pieces() % pixels_.pieces();
    Tile tile{.image = task / panels_.pieces() / pixels_.pieces(),
                        .pixel = pixels_.begin(run),
                        .pixels = pixels_.length(run)};

    std::byte* image = input_.data(workspace) + tile.image * input_.strides[0];
    const bool in_place = !in_place_offsets_.empty() && tile.pixels % kernels_.lanes == 0;
    if (!in_place) pack(image, tile, workspace.scratch);
    const std::vector<int64_t>& offsets = in_place ? in_place_offsets_ : packed_offsets_;

    for (int64_t i = panels_.begin(share), end = panels_.begin(share + 1); i < end; ++i) {
      const GemmWeights::Panel& panel = weights_.panels[i];
      tile.plane = i * panel_planes_;
      tile.planes = std::min(panel_planes_, output_planes_ - tile.plane);
      gemm_({.input = in_place ? image + tile.pixel * kWord : workspace.scratch,
             .offsets = &offsets[panel.first_depth],
             .depth = panel.depth,
             .weights = weights_.words.get() + panel.offset,
             .corrections = weights_.corrections.empty() ? nullptr : weights_.corrections.data(),
             .correction_bounds = &weights_.correction_bounds[i * kernels_.panel],
             .finish = epilogue_.finish(i * kernels_.panel),
             .output = locate(epilogue_.output(), tile, workspace).rows,
             .planes = tile.planes,
             .pixels = tile.pixels});
      epilogue_.apply(tile, workspace);
    }
  }

 private:
  int64_t planes() const { return input_.shape[3]; }
  int64_t slabs() const { return window_.x.size * std::ssize(rows_.samplers); }
  int64_t halo() const { return rows_.halo * width_; }
  /// Whether the input is one line too, pixel for pixel.
  bool flat() const {
    return window_.pointwise() && (input_.shape[1] == 1 || input_.strides[1] == width_ * kWord);
  }

  void split_work(int64_t tile, int threads) {
    const int64_t images = input_.shape[0];
    const int64_t pixels = epilogue_.output().shape[1] * width_;
    const int64_t panels = std::ssize(weights_.panels);
    const int64_t cached = std::min(kInputBytes / (planes() * slabs() * kWord) - halo(),
                                    kOutputBytes / (panel_planes_ * kWord));
    // Every run packs its halo again, so runs are well longer than that.
    const int64_t longest = std::max({cached, 2 * halo(), 2 * tile});
    const int64_t workers = useful_threads(images * ceil_div(pixels, kernels_.lanes) * panels *
                                               kernels_.panel * weights_.panels[0].depth,
                                           threads);
    int64_t runs = ceil_div(pixels, longest);
    // Threads take pixels of their own while there are enough, since each then finds its part of
    // the input in its own cache; otherwise they take output channels.
    const bool by_pixels = pixels >= 3 * tile * workers || panels < workers;
    if (by_pixels) runs = round_up(runs, workers);
    pixels_ = Split(pixels, runs, pixels >= 8 * tile * runs ? tile : kernels_.lanes);
    panels_ = Split(panels, by_pixels ? 1 : workers);
  }

  void locate_taps() {
    const int64_t bytes = (pixels_.longest() + halo()) * kWord + kScratchSlack;
    slab_bytes_ = (ceil_div(bytes, kCacheLine) | 1) * kCacheLine;
    for (int64_t plane = 0; plane < planes(); ++plane) {
      if (flat()) in_place_offsets_.push_back(plane * input_.strides[3]);
      for (const Phases::Tap& row : rows_.taps) {
        for (int64_t column = 0; column < window_.x.size; ++column) {
          const int64_t slab = plane * slabs() + row.phase * window_.x.size + column;
          packed_offsets_.push_back(checked_mul(slab, slab_bytes_) + row.shift * width_ * kWord);
        }
      }
    }
  }

  void pack(std::byte* image, const Tile& tile, std::byte* scratch) const {
    PackArgs args{.source = {image, input_.strides[3]},
                  .source_row = input_.strides[1],
                  .target = {scratch, slabs() * slab_bytes_},
                  .planes = planes(),
                  .width = flat() ? input_.shape[1] * width_ : width_,
                  .begin = tile.pixel,
                  .end = tile.pixel + tile.pixels + halo(),
                  .padding = padding_};
    for (const Sampler& phase : rows_.samplers) {
      for (int64_t column = 0; column < window_.x.size; ++column) {
        args.y = phase;
        args.x = {flat() ? args.width : input_.shape[2], window_.x.source(0, column),
                  window_.x.stride};
        kernels_.pack(args);
        args.target.data += slab_bytes_;
      }
    }
  }

  const Kernels& kernels_;
  Kernel<GemmArgs> gemm_;
  Window window_;
  View input_;  ///< With a plane as one channel.
  uint32_t padding_;
  Phases rows_;
  GemmWeights weights_;
  Epilogue epilogue_;
  int64_t width_;
  int64_t output_planes_;
  int64_t panel_planes_;
  Split pixels_;
  Split panels_;
  int64_t slab_bytes_ = 0;
  std::vector<int64_t> packed_offsets_;
  std::vector<int64_t> in_place_offsets_;
};

}  // namespace

void plan_conv(Planner& planner, const FusedConv& op) {
  auto step = std::make_unique<ConvStep>(planner, op);
  const Epilogue& epilogue = step->epilogue();
  std::vector<View> inputs = epilogue.operands();
  inputs.push_back(step->input());
  planner.add_step(std::move(step), epilogue.name("conv", op), epilogue.output(), inputs);
}

}  // namespace ferrule::cpu
