#include <utility>

#include "backends/cpu/steps/matrices.h"

namespace ferrule::cpu {

View transposed_matrices(const View& view) {
  Axes axes = identity_axes(view.shape.size());
  std::swap(axes.end()[-1], axes.end()[-2]);
  return view.transposed(axes);
}

View as_weights(Planner& planner, const View& view) {
  const int rank = static_cast<int>(view.shape.size());
  return planner.rearranged(view,
                            {identity_axes(rank), {rank - 2, planner.kernels().gemm_f32.panel}});
}

View as_planes(Planner& planner, const View& view) {
  if (view.shape.back() == 1 || view.strides.back() == kWord) return view;
  return planner.rearranged(view, Layout::dense(view.shape.size()));
}

TiledNest each_matrix(std::span<const View> views) {
  std::vector<View> batches;
  for (View view : views) {
    view.shape.resize(view.shape.size() - 2);
    view.strides.resize(view.shape.size());
    view.blocking = {};
    batches.push_back(batches.empty() ? view : view.broadcast(batches[0].shape));
  }
  return {nest(batches), {}, {}, {1, 1}};
}

MatrixProduct::MatrixProduct(const Kernels& kernels, int64_t rows, int64_t depth,
                             int64_t plane_bytes)
    : gemm_(kernels.gemm_f32), rows_(rows), zeros_(gemm_.panel) {
  for (int64_t k = 0; k < depth; ++k) offsets_.push_back(k * plane_bytes);
}

void MatrixProduct::run(int64_t panel, Rows weights, const std::byte* planes, Rows output,
                        int64_t pixels) const {
  const int64_t row = panel * gemm_.panel;
  gemm_.run({.input = planes,
             .offsets = offsets_.data(),
             .depth = std::ssize(offsets_),
             .weights = weights.data + panel * weights.stride,
             .finish = {.bias = zeros_.data()},
             .output = {output.data + row * output.stride, output.stride},
             .planes = std::min(gemm_.panel, rows_ - row),
             .pixels = pixels});
}

}  // namespace ferrule::cpu
