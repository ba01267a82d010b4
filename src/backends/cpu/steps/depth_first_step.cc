#include "backends/cpu/steps/depth_first_step.h"

#include <array>
#include <cstring>
#include <utility>

namespace ferrule::cpu {
namespace {

/// Moves the last `count` of the `held` rows of each plane to its top.
void carry_over(const View& band, std::byte* planes, int64_t held, int64_t count) {
  const int64_t row = band.strides[1];
  for (int64_t plane = 0; plane < band.shape[3]; ++plane, planes += band.strides[3])
    std::memmove(planes, planes + (held - count) * row, count * row);
}

}  // namespace

DepthFirstStep::DepthFirstStep(DepthFirstChain chain)
    : chain_(std::move(chain)),
      shares_(chain_.links.back().height, chain_.tasks, chain_.links.back().unit) {}

View DepthFirstStep::allocate_band(const TensorType& type) {
  const size_t index = bands_.size();
  // Kernels that take a stride apart into phases read on to the end of a stride.
  const int64_t spare_rows = chain_.links[index + 1].rows.stride - 1;
  const Shape shape{1, chain_.links[index].held + spare_rows, type.shape[2], type.shape[3]};
  View view = View::of(0, shape, size_of(type.dtype()), Layout::planes(type.dtype()));
  bands_.emplace_back(view.grouped()).offset = band_bytes_;
  band_bytes_ += round_up(view.span(), kCacheLine) + kMargin;
  images_ = type.shape[0];
  view.shape = type.shape;
  view.strides[0] = 0;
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

void DepthFirstStep::run(int64_t task, const Workspace& workspace) const {
  std::array<uintptr_t, kMaxLinks> starts{};
  const Workspace banded{workspace.buffers, workspace.scratch + band_bytes_, starts.data()};
  const int64_t end = shares_.begin(task + 1);
  for (int64_t image = 0; image < images_; ++image) {
    std::array<Range, kMaxLinks> held{};
    for (int64_t top = shares_.begin(task); top < end; top += chain_.band) {
      std::array<Range, kMaxLinks> wanted;
      chain_.rows_for({top, std::min(chain_.band, end - top)}, wanted);
      for (size_t i = 0; i < bands_.size(); ++i) {
        const View& band = bands_[i];
        const Range rows = wanted[i];
        if (rows.count == 0) continue;
        std::byte* const planes = workspace.scratch + band.offset;
        const int64_t kept = std::max<int64_t>(held[i].start + held[i].count - rows.start, 0);
        if (kept > 0 && kept < held[i].count) carry_over(band, planes, held[i].count, kept);
        held[i] = rows;
        starts[i] = reinterpret_cast<uintptr_t>(planes) - rows.start * band.strides[1];
        if (kept < rows.count)
          steps_[i]->run_rows(image, {rows.start + kept, rows.count - kept}, banded);
      }
      steps_.back()->run_rows(image, wanted[bands_.size()], banded);
    }
  }
}

}  // namespace ferrule::cpu
