#pragma once

#include <span>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/planner.h"
#include "base/arithmetic.h"

namespace ferrule::cpu {

// Batches of computed matrices run on the convolution's kernel: the rows of the right-hand matrix
// are its planes, and the left-hand one, blocked by rows, is its weights.

View transposed_matrices(const View& view);

/// A copy of left-hand matrices, in the form of weights.
View as_weights(Planner& planner, const View& view);

/// `view`, or if the elements of its rows do not adjoin, a copy in which they do.
View as_planes(Planner& planner, const View& view);

/// One task for each matrix of the first view. The others are repeated as it broadcasts them.
TiledNest each_matrix(std::span<const View> views);

/// The matrix of `view` at an offset that `each_matrix` gave.
inline Rows matrix_at(const View& view, int64_t offset, const Workspace& workspace) {
  return {view.data(workspace) + offset, view.strides.end()[-2]};
}

/// Multiplies `rows` x `depth` weights by planes in scratch memory, `plane_bytes` apart.
class MatrixProduct {
 public:
  MatrixProduct(const Kernels& kernels, int64_t rows, int64_t depth, int64_t plane_bytes);

  int64_t panels() const { return ceil_div(rows_, gemm_.panel); }

  /// Writes the first `pixels` of those rows of `output` that belong to `panel`.
  void run(int64_t panel, Rows weights, const std::byte* planes, Rows output, int64_t pixels) const;

 private:
  GemmKernel gemm_;
  int64_t rows_;
  std::vector<int64_t> offsets_;
  std::vector<float> zeros_;
};

}  // namespace ferrule::cpu
