#include <utility>

#include "backends/cpu/steps/matrices.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr size_t kAttended = 0;
constexpr size_t kQueries = 1;
constexpr size_t kKeys = 2;
constexpr size_t kValues = 3;
constexpr size_t kMask = 4;

/// A task takes a few queries of one head from start to end, so their scores stay in the cache. All
/// views are transposed, which puts the queries in the lanes.
class AttentionStep final : public Step {
 public:
  AttentionStep(const Kernels& kernels, std::vector<View> views, float scale)
      : kernels_(kernels),
        views_(std::move(views)),
        scale_(scale),
        keys_(views_[kKeys].shape.end()[-2]),
        depth_(views_[kKeys].shape.back()),
        heads_(each_matrix(views_)),
        runs_(views_[kAttended].shape.back(),
              ceil_div(views_[kAttended].shape.back(), kernels.gemm_f32.tile), kernels.lanes),
        row_bytes_(kernels.gemm_f32.tile * kWord),
        scoring_(kernels, keys_, depth_, row_bytes_),
        mixing_(kernels, views_[kAttended].shape.end()[-2], keys_, row_bytes_) {}

  int64_t tasks() const override { return heads_.tasks() * runs_.pieces(); }
  int64_t scratch_bytes() const override { return (depth_ + keys_) * row_bytes_; }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t run = task % runs_.pieces();
    heads_.for_each_tile(task / runs_.pieces(), [&](const Offsets& at, int64_t, int64_t) {
      attend(at, runs_.begin(run), runs_.length(run), workspace);
    });
  }

 private:
  void attend(const Offsets& at, int64_t first, int64_t count, const Workspace& workspace) const {
    const auto weights = [&](size_t i) { return matrix_at(views_[i], at[i], workspace); };
    const auto columns = [&](size_t i) {
      const int64_t step = views_[i].strides.back();
      return Operand{matrix_at(views_[i], at[i] + first * step, workspace), step == 0 ? kWord : 0};
    };
    const Rows queries{workspace.scratch, row_bytes_};
    const Rows scores{workspace.scratch + depth_ * row_bytes_, row_bytes_};

    float scale = scale_;
    const Operand factor{{reinterpret_cast<std::byte*>(&scale)}, kWord};
    kernels_.binary_f32(BinaryKind::kMul)({columns(kQueries), factor, queries, depth_, count});
    for (int64_t panel = 0; panel < scoring_.panels(); ++panel) {
      scoring_.run(panel, weights(kKeys), queries.data, scores, count);
    }
    if (views_.size() > kMask) {
      kernels_.binary_f32(BinaryKind::kAdd)({{scores}, columns(kMask), scores, keys_, count});
    }
    kernels_.softmax({.input = scores.data,
                      .output = scores.data,
                      .along = {keys_, row_bytes_, row_bytes_},
                      .across = {count, kWord, kWord}});
    for (int64_t panel = 0; panel < mixing_.panels(); ++panel) {
      mixing_.run(panel, weights(kValues), scores.data, columns(kAttended).rows, count);
    }
  }

  const Kernels& kernels_;
  std::vector<View> views_;
  float scale_;
  int64_t keys_;
  int64_t depth_;
  TiledNest heads_;
  Split runs_;
  int64_t row_bytes_;
  MatrixProduct scoring_;
  MatrixProduct mixing_;
};

/// Queries innermost. The order of the others is that of the queries' own memory, if it can be,
/// since the heads will be merged as they were split.
Layout output_layout(const View& queries, size_t rank) {
  const int rows = static_cast<int>(rank) - 2;
  Layout layout{queries.shape.size() == rank ? queries.layout().order : identity_axes(rank)};
  std::ranges::stable_partition(layout.order, [&](int axis) { return axis != rows; });
  layout.spaced_axis = rows + 1;
  return layout;
}

}  // namespace

void plan_attention(Planner& planner, const Attention& op) {
  const Shape& shape = planner.node().type.shape;
  const int64_t queries = shape.end()[-2];
  const auto transposed = [&](size_t input) { return transposed_matrices(planner.input(input)); };
  std::vector<View> views{{},
                          as_planes(planner, transposed(0)),
                          as_weights(planner, transposed(1)),
                          as_weights(planner, transposed(2))};
  if (planner.node().inputs.size() > 3) {
    View mask = planner.input(3);
    mask = as_planes(planner,
                     transposed_matrices(mask.broadcast(with_rank(mask.shape, shape.size()))));
    Shape scores = mask.shape;
    scores.end()[-2] = views[kKeys].shape.end()[-2];
    scores.back() = queries;
    views.push_back(mask.broadcast(scores));
  }
  const View output =
      planner.allocate(output_layout(planner.input(0), shape.size()), queries * kWord);
  views[kAttended] = transposed_matrices(output);
  planner.add_step(std::make_unique<AttentionStep>(planner.kernels(), views, op.scale), "attention",
                   output, views);
}

}  // namespace ferrule::cpu
