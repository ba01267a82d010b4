#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace ferrule {

/// A box as COCO writes it, in doubles, so that overlaps fall on the same side of a threshold.
struct CocoBox {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;

  double area() const { return width * height; }
};

struct TrueObject {
  int64_t class_id = 0;
  CocoBox box;
  double area = 0;  ///< Decides its size. COCO gives that of the outline, not of the box.
  /// Many objects as one. It need not be found, and detections within it count for nothing.
  bool crowd = false;
};

struct FoundObject {
  int64_t class_id = 0;
  CocoBox box;
  double score = 0;
};

struct Scene {
  std::vector<TrueObject> truth;
  std::vector<FoundObject> found;
};

/// Fractions of 1, which mean nothing without objects. Those without "50" are means over the
/// overlap thresholds from 0.5 to 0.95.
struct BoxScores {
  int64_t objects = 0;
  double ap = 0;
  double ap50 = 0;
  double ap75 = 0;
  double recall = 0;
  double recall50 = 0;
};

inline constexpr std::array<std::string_view, 3> kObjectSizes{"small", "medium", "large"};

struct BoxMetrics {
  BoxScores all;  ///< Like those by size, the mean over the classes that have objects.
  std::array<BoxScores, kObjectSizes.size()> by_size;
  std::map<int64_t, BoxScores> by_class;  ///< Those that have objects.
};

/// COCO's measures, with 101 points of recall and 100 detections for each image and class. Between
/// equal scores, the earlier scene and the earlier detection go first.
BoxMetrics measure_boxes(std::span<const Scene> scenes);

}  // namespace ferrule
