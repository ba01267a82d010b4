#include "backends/cpu/steps/copy_step.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace ferrule::cpu {
namespace {

constexpr int64_t kCopyTileBytes = 16 << 10;
constexpr int64_t kCopyTaskBytes = 64 << 10;
constexpr int64_t kLargestItem = 8;
constexpr size_t kTo = 0;
constexpr size_t kFrom = 1;

/// The `groups` x `members` elements from `first` on along `axis`, with the members of a group as a
/// new last axis. `first` starts a group, and so does any blocking that `view` has along `axis`.
View split(const View& view, const Blocking& by, int64_t first, int64_t groups, int64_t members) {
  const bool blocked = view.blocking == by;
  View result = view;
  result.shape[by.axis] = groups;
  result.shape.push_back(members);
  result.strides.push_back(blocked ? view.element_size : view.strides[by.axis]);
  if (blocked) {
    result.blocking = {};
  } else {
    result.strides[by.axis] *= by.size;
  }
  result.offset += first / by.size * result.strides[by.axis];
  return result;
}

}  // namespace

CopyStep::CopyStep(const Kernels& kernels, const View& from, const View& to)
    : kernel_(kernels.copy), from_(from.buffer), to_(to.buffer) {
  add(from, to, false);
}

void CopyStep::add(const View& from, const View& to, bool spare_channels) {
  if (from.blocking == to.blocking) {
    return add_strided(from.grouped(), to.grouped(), spare_channels);
  }
  const Blocking by = to.blocking ? to.blocking : from.blocking;
  const int64_t whole = from.shape[by.axis] / by.size;
  const int64_t rest = from.shape[by.axis] % by.size;
  if (whole > 0) add(split(from, by, 0, whole, by.size), split(to, by, 0, whole, by.size), false);
  if (rest == 0) return;
  const int64_t first = whole * by.size;
  // With two blockings in play, the members may no longer be what a kernel takes for channels.
  const bool spare = to.blocking && !from.blocking && by.size * to.element_size == kWord;
  add(split(from, by, first, 1, rest), split(to, by, first, 1, rest), spare && rest > 1);
}

void CopyStep::add_strided(const View& from, const View& to, bool spare_channels) {
  std::vector<Loop> loops = nest(std::array{to, from});
  int64_t size = to.element_size;
  Loop columns = take_innermost(loops);
  if (columns.strides[kTo] == size && columns.strides[kFrom] == size &&
      columns.count * size <= kLargestItem) {
    size *= columns.count;
    columns = take_innermost(loops);
  }

  // The rows are the loop along which the source is nearest, if that is not the columns.
  const auto reach = [](const Loop& loop) {
    return loop.strides[kFrom] == 0 ? INT64_MAX : std::abs(loop.strides[kFrom]);
  };
  const auto nearest = std::ranges::min_element(loops, {}, reach);
  const bool transposes = nearest != loops.end() && reach(*nearest) < reach(columns);
  if (transposes) std::rotate(nearest, nearest + 1, loops.end());
  const Loop rows = take_innermost(loops);

  const TiledNest::Sizes sizes{kCopyTileBytes / size, kCopyTaskBytes / size, transposes ? 64 : 1};
  parts_.push_back(
      {from.offset, to.offset, size, spare_channels, {std::move(loops), rows, columns, sizes}});
  tasks_ += parts_.back().nest.tasks();
}

void CopyStep::run(int64_t task, const Workspace& workspace) const {
  run_task(task, workspace.buffers[from_], workspace.buffers[to_]);
}

void CopyStep::run_now(const std::byte* from, std::byte* to) const {
  for (int64_t task = 0; task < tasks_; ++task) run_task(task, from, to);
}

void CopyStep::run_task(int64_t task, const std::byte* from, std::byte* to) const {
  auto part = parts_.begin();
  for (; task >= part->nest.tasks(); ++part) task -= part->nest.tasks();
  const Offsets& row = part->nest.rows().strides;
  const Offsets& column = part->nest.columns().strides;
  part->nest.for_each_tile(task, [&](const Offsets& at, int64_t rows, int64_t columns) {
    kernel_({.input = from + part->from_offset + at[kFrom],
             .output = to + part->to_offset + at[kTo],
             .rows = {rows, row[kFrom], row[kTo]},
             .columns = {columns, column[kFrom], column[kTo]},
             .size = part->item_size,
             .spare_channels = part->spare_channels});
  });
}

}  // namespace ferrule::cpu
