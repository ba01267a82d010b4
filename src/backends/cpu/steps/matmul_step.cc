#include "backends/cpu/loop_nest.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"
#include "base/memory.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kPackedBytes = 64 << 10;

/// Each matrix of a batch as one element, repeated as `batch` broadcasts it.
View matrices(View view, const Shape& batch) {
  view.shape.resize(view.shape.size() - 2);
  view.strides.resize(view.shape.size());
  view.blocking = {};
  return view.broadcast(batch);
}

/// A product of two computed matrices, on the convolution's kernel: the rows of B are its planes,
/// and A, blocked by rows, is its weights.
class MatMulStep final : public Step {
 public:
  MatMulStep(const Kernels& kernels, const View& a, const View& b, const View& output, int threads)
      : kernels_(kernels),
        views_{output, a, b},
        rows_(output.shape.end()[-2]),
        depth_(a.shape.back()),
        width_(output.shape.back()),
        batches_(tile_batches()),
        zeros_(kernels.gemm_f32.panel) {
    const int64_t longest = std::max(kPackedBytes / (depth_ * kWord), kernels.gemm_f32.tile);
    columns_ = Split(width_, ceil_div(width_, longest), kernels.lanes);
    const int64_t panels = ceil_div(rows_, kernels.gemm_f32.panel);
    const int64_t workers =
        useful_threads(element_count(output.shape) * depth_ / kernels.lanes, threads);
    panels_ = Split(panels, ceil_div(workers, batches_.tasks() * columns_.pieces()));
    row_bytes_ = round_up(columns_.longest() * kWord + kScratchSlack, kCacheLine);
    for (int64_t k = 0; k < depth_; ++k) offsets_.push_back(k * row_bytes_);
  }

  int64_t tasks() const override { return batches_.tasks() * columns_.pieces() * panels_.pieces(); }
  int64_t scratch_bytes() const override { return depth_ * row_bytes_; }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t share = task % panels_.pieces();
    const int64_t run = task / panels_.pieces() % columns_.pieces();
    const int64_t batch = task / panels_.pieces() / columns_.pieces();
    batches_.for_each_tile(batch, [&](const Offsets& at, int64_t /*rows*/, int64_t /*columns*/) {
      const auto matrix = [&](size_t i) {
        return Rows{views_[i].data(workspace) + at[i], views_[i].strides.end()[-2]};
      };
      multiply(matrix(1), matrix(2), matrix(0), run, share, workspace.scratch);
    });
  }

 private:
  TiledNest tile_batches() const {
    const Shape batch(views_[0].shape.begin(), views_[0].shape.end() - 2);
    const std::array views{matrices(views_[0], batch), matrices(views_[1], batch),
                           matrices(views_[2], batch)};
    return {nest(views), {}, {}, {1, 1}};
  }

  void multiply(Rows a, Rows b, Rows output, int64_t run, int64_t share, std::byte* scratch) const {
    kernels_.pack({.source = b,
                   .target = {scratch, row_bytes_},
                   .planes = depth_,
                   .y = {1},
                   .x = {width_},
                   .width = width_,
                   .begin = columns_.begin(run),
                   .end = columns_.begin(run + 1)});
    for (int64_t i = panels_.begin(share), end = panels_.begin(share + 1); i < end; ++i) {
      const int64_t row = i * kernels_.gemm_f32.panel;
      kernels_.gemm_f32.run(
          {.input = scratch,
           .offsets = offsets_.data(),
           .depth = depth_,
           .weights = a.data + i * a.stride,
           .finish = {.bias = zeros_.data(), .low = -Unary::kInfinity, .high = Unary::kInfinity},
           .output = {output.data + row * output.stride + columns_.begin(run) * kWord,
                      output.stride},
           .planes = std::min(kernels_.gemm_f32.panel, rows_ - row),
           .pixels = columns_.length(run)});
    }
  }

  const Kernels& kernels_;
  std::array<View, 3> views_;  ///< The output, A and B.
  int64_t rows_;
  int64_t depth_;
  int64_t width_;
  TiledNest batches_;
  std::vector<float> zeros_;
  Split columns_;
  Split panels_;
  int64_t row_bytes_ = 0;
  std::vector<int64_t> offsets_;
};

}  // namespace

void plan_matmul(Planner& planner) {
  const int rank = static_cast<int>(planner.input_node(0).type.rank());
  const View a =
      planner.input_as(0, {identity_axes(rank), {rank - 2, planner.kernels().gemm_f32.panel}});
  View b = planner.input(1);
  if (b.shape.back() > 1 && b.strides.back() != kWord) {
    b = planner.input_as(1, Layout::dense(b.shape.size()));
  }
  const TensorType& type = planner.node().type;
  const View output = planner.allocate(Layout::dense(type.rank()), type.shape.back() * kWord);
  planner.add_step(std::make_unique<MatMulStep>(planner.kernels(), a, b, output, planner.threads()),
                   "matmul_f32", output, {a, b});
}

}  // namespace ferrule::cpu
