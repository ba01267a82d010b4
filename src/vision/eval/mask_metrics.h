#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "vision/mask.h"

namespace ferrule {

struct PixelScores {
  int64_t pixels = 0;  ///< In the annotations.
  double iou = 0;
};

/// Fractions of 1.
struct MaskMetrics {
  double mean_iou = 0;
  double pixel_accuracy = 0;
  std::map<int64_t, PixelScores> by_class;  ///< Those that are annotated or predicted anywhere.
};

/// Counts pixels by their true and their predicted class, over any number of images.
class Confusion {
 public:
  /// The masks must have one size.
  void add(const ClassMask& truth, const ClassMask& predicted);

  /// If the annotations have only 0 and 255, and the predictions only 0 and 1, then 255 is white on
  /// black and not a mark to ignore: this makes it class 1, and returns true.
  bool whiten();

  MaskMetrics measure() const;

 private:
  static constexpr int kSide = ClassMask::kIgnored + 1;

  std::vector<int64_t> counts_ = std::vector<int64_t>(kSide * kSide);  ///< A row for each truth.
};

}  // namespace ferrule
