#include <utility>

#include "backends/cpu/steps/matrices.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kPackedBytes = 64 << 10;

Split split_columns(const Kernels& kernels, int64_t width, int64_t depth) {
  const int64_t longest = std::max(kPackedBytes / (depth * kWord), kernels.gemm_f32.tile);
  return {width, ceil_div(width, longest), kernels.lanes};
}

/// A task packs some columns of one B, and multiplies some panels of A by them.
class MatMulStep final : public Step {
 public:
  MatMulStep(const Kernels& kernels, const View& a, const View& b, const View& output, int threads)
      : kernels_(kernels),
        views_{output, a, b},
        depth_(a.shape.back()),
        width_(output.shape.back()),
        batches_(each_matrix(views_)),
        columns_(split_columns(kernels, width_, depth_)),
        row_bytes_(spaced(columns_.longest() * kWord + kScratchSlack)),
        product_(kernels, output.shape.end()[-2], depth_, row_bytes_) {
    const int64_t workers =
        useful_threads(element_count(output.shape) * depth_ / kernels.lanes, threads);
    panels_ = Split(product_.panels(), ceil_div(workers, batches_.tasks() * columns_.pieces()));
  }

  int64_t tasks() const override { return batches_.tasks() * columns_.pieces() * panels_.pieces(); }
  int64_t scratch_bytes() const override { return depth_ * row_bytes_; }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t share = task % panels_.pieces();
    const int64_t run = task / panels_.pieces() % columns_.pieces();
    const int64_t batch = task / panels_.pieces() / columns_.pieces();
    batches_.for_each_tile(batch, [&](const Offsets& at, int64_t /*rows*/, int64_t /*columns*/) {
      kernels_.pack({.source = matrix_at(views_[2], at[2], workspace),
                     .target = {workspace.scratch, row_bytes_},
                     .planes = depth_,
                     .y = {1},
                     .x = {width_},
                     .width = width_,
                     .begin = columns_.begin(run),
                     .end = columns_.begin(run + 1)});
      const Rows output = matrix_at(views_[0], at[0] + columns_.begin(run) * kWord, workspace);
      for (int64_t i = panels_.begin(share), end = panels_.begin(share + 1); i < end; ++i) {
        product_.run(i, matrix_at(views_[1], at[1], workspace), workspace.scratch, output,
                     columns_.length(run));
      }
    });
  }

 private:
  const Kernels& kernels_;
  std::array<View, 3> views_;  ///< The output, A and B.
  int64_t depth_;
  int64_t width_;
  TiledNest batches_;
  Split columns_;
  int64_t row_bytes_;
  MatrixProduct product_;
  Split panels_;
};

/// Whether the rows of A suit the lanes better than the columns of B do.
bool better_transposed(const View& a, const View& b, int64_t lanes) {
  const int64_t rows = a.shape.end()[-2];
  const int64_t columns = b.shape.back();
  if (std::min(rows, columns) < lanes) return rows > columns;
  return a.strides.end()[-2] == kWord && b.strides.back() != kWord;
}

}  // namespace

void plan_matmul(Planner& planner) {
  View a = planner.input(0);
  View b = planner.input(1);
  const Shape& shape = planner.node().type.shape;
  Layout layout = Layout::dense(shape.size());
  const bool transposes = better_transposed(a, b, planner.kernels().lanes);
  if (transposes) {
    a = transposed_matrices(std::exchange(b, transposed_matrices(a)));
    std::swap(layout.order.end()[-1], layout.order.end()[-2]);
  }
  a = as_weights(planner, a);
  b = as_planes(planner, b);
  const View output = planner.allocate(layout, b.shape.back() * kWord);
  planner.add_step(std::make_unique<MatMulStep>(planner.kernels(), a, b,
                                                transposes ? transposed_matrices(output) : output,
                                                planner.threads()),
                   "matmul_f32", output, {a, b});
}

}  // namespace ferrule::cpu
