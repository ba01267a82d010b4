#include "vision/eval/mask_metrics.h"

#include <algorithm>
#include <array>

namespace ferrule {

void Confusion::add(const ClassMask& truth, const ClassMask& predicted) {
  for (size_t i = 0; i < truth.classes.size(); ++i) {
    ++counts_[truth.classes[i] * kSide + predicted.classes[i]];
  }
}

bool Confusion::whiten() {
  for (int cell = 0; cell < kSide * kSide; ++cell) {
    const int truth = cell / kSide;
    const bool binary = (truth == 0 || truth == ClassMask::kIgnored) && cell % kSide <= 1;
    if (counts_[cell] > 0 && !binary) return false;
  }
  const auto white = counts_.begin() + ClassMask::kIgnored * kSide;
  if (white[0] + white[1] == 0) return false;
  std::swap_ranges(white, white + kSide, counts_.begin() + kSide);
  return true;
}

MaskMetrics Confusion::measure() const {
  std::array<int64_t, kSide> annotated{};
  std::array<int64_t, kSide> predicted{};
  for (int cell = 0; cell < ClassMask::kIgnored * kSide; ++cell) {
    annotated[cell / kSide] += counts_[cell];
    predicted[cell % kSide] += counts_[cell];
  }
  MaskMetrics metrics;
  double pixels = 0;
  double right = 0;
  for (int id = 0; id < ClassMask::kIgnored; ++id) {
    const double both = counts_[id * kSide + id];
    const double either = annotated[id] + predicted[id] - both;
    if (either > 0) metrics.by_class[id] = {annotated[id], both / either};
    pixels += annotated[id];
    right += both;
  }
  for (const auto& [id, scores] : metrics.by_class) {
    metrics.mean_iou += scores.iou / metrics.by_class.size();
  }
  metrics.pixel_accuracy = pixels > 0 ? right / pixels : 0;
  return metrics;
}

}  // namespace ferrule
