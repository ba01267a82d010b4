#include "backends/cpu/steps/depth_first_step.h"

#include <array>
#include <cstring>
#include <utility>

namespace ferrule::cpu {
namespace {

/// Moves the last `count` of the `held` rows of each plane to its top.
void carry_over(const View& band, std::byte* planes, int64_t held, int64_t count) {
  const int64_t row = band.strides[1];
  for (int64_t plane = 0; count > 0 && plane < band.shape[3]; ++plane, planes += band.strides[3])
    std::memmove(planes, planes + (held - count) * row, count * row);
}

}  // namespace

DepthFirstStep::DepthFirstStep(DepthFirstChain chain)
    : chain_(std::move(chain)),
      shares_(chain_.links.back().height, chain_.tasks, chain_.links.back().unit) {}

View DepthFirstStep::allocate_band(const TensorType& type) {
  const size_t index = bands_.size();
  // Kernels that take a stride apart into phases read on to the end of a stride.
  const Slide& reader = chain_.links[index + 1].rows;
  const int64_t spare_rows = std::min({reader.stride - 1, reader.reach() - 1, type.shape[1]});
  const Shape shape{1, chain_.links[index].held + spare_rows, type.shape[2], type.shape[3]};
  View view = View::of(0, shape, size_of(type.dtype()), Layout::planes(type.dtype()));
  bands_.emplace_back(view.grouped()).offset = band_bytes_;
  band_bytes_ += round_up(view.span(), kCacheLine) + kMargin;
  images_ = type.shape[0];
  view.shape = type.shape;
  view.band = static_cast<int>(index);
  return view;
}

bool DepthFirstStep::add(std::unique_ptr<RowStep> step) {
  steps_.push_back(std::move(step));
  return steps_.size() == chain_.links.size();
}

int64_t DepthFirstStep::scratch_bytes() const {
  int64_t bytes = 0;
  for (const auto& step : steps_) bytes = std::max(bytes, step->scratch_bytes());
  return band_bytes_ + bytes;
}

int64_t DepthFirstStep::first_needed(size_t link, std::span<const Range> wanted) const {
  int64_t first = chain_.links[link + 1].rows.source(wanted[link + 1].start, 0);
  for (size_t reader = link + 2; reader <= chain_.links[link].last_reader; ++reader)
    first = std::min(first, wanted[reader].start);
  return first;
}

void DepthFirstStep::run(int64_t task, const Workspace& workspace) const {
  std::array<uintptr_t, kMaxLinks> starts{};
  const Workspace banded{workspace.buffers, workspace.scratch + band_bytes_, starts.data()};
  const int64_t end = shares_.begin(task + 1);
  for (int64_t image = 0; image < images_; ++image) {
    // Each band holds the rows from `first` up to `made`.
    std::array<int64_t, kMaxLinks> first{};
    std::array<int64_t, kMaxLinks> made{};
    for (int64_t top = shares_.begin(task); top < end; top += chain_.band) {
      std::array<Range, kMaxLinks> wanted;
      chain_.rows_for({top, std::min(chain_.band, end - top)}, wanted, made);
      for (size_t i = 0; i < bands_.size(); ++i) {
        const Range rows = wanted[i];
        const View& band = bands_[i];
        std::byte* const planes = workspace.scratch + band.offset;
        if (rows.count > 0 && rows.start > made[i]) first[i] = made[i] = rows.start;
        if (rows.count > 0 && rows.start + rows.count - first[i] > chain_.links[i].held) {
          const int64_t needed = std::clamp(first_needed(i, wanted), first[i], made[i]);
          carry_over(band, planes, made[i] - first[i], made[i] - needed);
          first[i] = needed;
        }
        starts[i] = reinterpret_cast<uintptr_t>(planes) - image * band.strides[0] -
                    first[i] * band.strides[1];
        if (rows.count == 0) continue;
        steps_[i]->run_rows(image, rows, banded);
        made[i] = rows.start + rows.count;
      }
      steps_.back()->run_rows(image, wanted[bands_.size()], banded);
    }
  }
}

}  // namespace ferrule::cpu
