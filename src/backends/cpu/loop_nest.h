#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "backends/cpu/view.h"
#include "ops/fused.h"

namespace ferrule::cpu {

inline constexpr size_t kMaxViews = 2 + kMaxStages;
/// A number of bytes for each of the views that are walked together.
using Offsets = std::array<int64_t, kMaxViews>;

struct Loop {
  int64_t count = 1;
  Offsets strides{};
};

/// The fewest loops that walk views of one shape, none of them blocked, in the memory order of the
/// first. The innermost loop comes last.
std::vector<Loop> nest(std::span<const View> views);

/// Removes and returns the innermost loop: one of a single step, if there is none.
Loop take_innermost(std::vector<Loop>& loops);

/// A nest whose two innermost loops are cut into tiles, and whose tiles are dealt into tasks.
class TiledNest {
 public:
  struct Sizes {
    int64_t tile;           ///< Items in a tile, at most.
    int64_t task;           ///< Items in a task, roughly.
    int64_t rows_kept = 1;  ///< Rather cut the columns than have fewer rows in a tile.
  };

  TiledNest(std::vector<Loop> outer, const Loop& rows, const Loop& columns, const Sizes& sizes);

  const Loop& rows() const { return rows_; }
  const Loop& columns() const { return columns_; }
  int64_t tasks() const;

  /// Calls `body(offsets, rows, columns)` for each tile of a task.
  template <class Body>
  void for_each_tile(int64_t task, Body body) const {
    const int64_t end = std::min(tiles_, (task + 1) * tiles_per_task_);
    for (int64_t tile = task * tiles_per_task_; tile < end; ++tile) {
      Offsets offsets{};
      int64_t rest = tile;
      const int64_t columns = advance(columns_, tile_columns_, rest, offsets);
      const int64_t rows = advance(rows_, tile_rows_, rest, offsets);
      for (size_t i = outer_.size(); i-- > 0;) advance(outer_[i], 1, rest, offsets);
      body(offsets, rows, columns);
    }
  }

 private:
  /// Takes this loop's digit off the tile number `rest`, and gives the length of that piece.
  static int64_t advance(const Loop& loop, int64_t piece, int64_t& rest, Offsets& offsets);

  std::vector<Loop> outer_;
  Loop rows_;
  Loop columns_;
  int64_t tile_rows_;
  int64_t tile_columns_;
  int64_t tiles_;
  int64_t tiles_per_task_;
};

}  // namespace ferrule::cpu
