#include "backends/cpu/loop_nest.h"

#include <utility>

#include "base/arithmetic.h"

namespace ferrule::cpu {
namespace {

/// The length of equal pieces of `count`, each at most `limit` and if possible whole vectors.
int64_t even_piece(int64_t count, int64_t limit) {
  constexpr int64_t kWidestVector = 64;
  if (count <= limit) return count;
  const int64_t unit = limit >= kWidestVector ? kWidestVector : 1;
  const int64_t longest = std::max<int64_t>(limit / unit * unit, 1);
  return round_up(ceil_div(count, ceil_div(count, longest)), unit);
}

}  // namespace

std::vector<Loop> nest(std::span<const View> views) {
  std::vector<Loop> axes;
  for (size_t axis = 0; axis < views[0].shape.size(); ++axis) {
    if (views[0].shape[axis] == 1) continue;
    Loop& loop = axes.emplace_back(Loop{views[0].shape[axis]});
    for (size_t i = 0; i < views.size(); ++i) loop.strides.at(i) = views[i].strides[axis];
  }
  std::ranges::stable_sort(axes, std::greater{}, [](const Loop& loop) { return loop.strides[0]; });

  std::vector<Loop> loops;
  for (const Loop& inner : axes) {
    const auto continues = [&](int64_t outer, int64_t own) { return outer == own * inner.count; };
    if (!loops.empty() && std::ranges::equal(loops.back().strides, inner.strides, continues)) {
      loops.back() = {loops.back().count * inner.count, inner.strides};
    } else {
      loops.push_back(inner);
    }
  }
  return loops;
}

Loop take_innermost(std::vector<Loop>& loops) {
  if (loops.empty()) return {};
  const Loop innermost = loops.back();
  loops.pop_back();
  return innermost;
}

TiledNest::TiledNest(std::vector<Loop> outer, const Loop& rows, const Loop& columns,
                     const Sizes& sizes)
    : outer_(std::move(outer)), rows_(rows), columns_(columns) {
  tile_columns_ = even_piece(columns.count, sizes.tile / std::min(rows.count, sizes.rows_kept));
  tile_rows_ = even_piece(rows.count, sizes.tile / tile_columns_);
  tiles_ = ceil_div(rows.count, tile_rows_) * ceil_div(columns.count, tile_columns_);
  for (const Loop& loop : outer_) tiles_ *= loop.count;
  tiles_per_task_ = std::max<int64_t>(sizes.task / (tile_rows_ * tile_columns_), 1);
}

int64_t TiledNest::tasks() const { return ceil_div(tiles_, tiles_per_task_); }

int64_t TiledNest::advance(const Loop& loop, int64_t piece, int64_t& rest, Offsets& offsets) {
  if (loop.count <= piece) return loop.count;
  const int64_t pieces = ceil_div(loop.count, piece);
  const int64_t first = rest % pieces * piece;
  rest /= pieces;
  for (size_t i = 0; i < kMaxViews; ++i) offsets[i] += first * loop.strides[i];
  return std::min(piece, loop.count - first);
}

}  // namespace ferrule::cpu
