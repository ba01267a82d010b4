#pragma once

#include <optional>

#include "backends/cpu/planner.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/winograd_weights.h"
#include "ops/conv.h"

namespace ferrule::cpu {

/// The layout of the weights, if the planner's current node should use Winograd's algorithm. Floats
/// round differently with it, so the answer depends on the threads only through a bounded
/// workspace.
std::optional<WinogradLayout> choose_winograd(const Planner& planner, const Conv& conv);

/// The fewest rows of that node that it does well, which are whole tiles.
int64_t winograd_unit(const Planner& planner, const WinogradLayout& layout);

/// Where a task keeps what, in bytes. Its operands come first.
struct WinogradScratch {
  int64_t tile_stride = 0;
  int64_t point_stride = 0;
  int64_t products = 0;  ///< Of one row of points. The input's transform borrows from here on.
  int64_t product_stride = 0;
  int64_t sums = 0;
  int64_t sum_stride = 0;
  int64_t weights = 0;  ///< Of one row of points, unless they are kept transformed.
  int64_t end = 0;
};

WinogradScratch scratch_of(const WinogradLayout& layout, int64_t tiles);

/// How the planner's current node is shared out: each task takes a block of tiles, either whole
/// rows of them or part of one, through some of the panels.
struct WinogradTiling {
  WinogradTiling(const Planner& planner, const WinogradLayout& layout);

  Split rows;
  Split columns;
  Split panels;
};

}  // namespace ferrule::cpu
