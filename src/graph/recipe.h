#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ferrule {

/// How an image is made to fit a model's input.
enum class ImageFit : uint8_t { kLetterbox, kLetterboxTopLeft, kStretch, kCenterCrop };

/// What a model's outputs hold.
enum class HeadKind : uint8_t {
  kClassify,
  kYoloV5,
  kYoloV8,
  kYoloX,
  kYoloEndToEnd,
  kSsd,
  kSegment
};

enum class Task : uint8_t { kClassify, kDetect, kSegment };

constexpr Task task_of(HeadKind head) {
  if (head == HeadKind::kClassify) return Task::kClassify;
  return head == HeadKind::kSegment ? Task::kSegment : Task::kDetect;
}

/// Normalized boxes are fractions of the input's sides. kAuto tells from the output's values.
enum class BoxUnits : uint8_t { kAuto, kNormalized, kPixels };

/// A model sees (pixel * scale - mean) / deviation, with channels in its own order.
struct PixelNormalization {
  double scale = 1.0 / 255;
  std::array<double, 3> mean{0, 0, 0};
  std::array<double, 3> deviation{1, 1, 1};

  double operator()(int pixel, int channel) const {
    return (pixel * scale - mean[channel]) / deviation[channel];
  }
  bool operator==(const PixelNormalization&) const = default;
};

inline constexpr int kMaxDetections = 100'000;

/// What a model's tensors do not say: how images become its input, and its output becomes results.
struct Recipe {
  HeadKind head = HeadKind::kClassify;
  ImageFit fit = ImageFit::kLetterbox;
  uint8_t pad = 114;    ///< The grey around a letterbox.
  double crop = 0.875;  ///< The share of the image's shorter side that a centre crop keeps.
  bool bgr = false;
  /// With none, a common one is chosen to suit the input's type and layout.
  std::optional<PixelNormalization> normalization = PixelNormalization{};

  BoxUnits boxes = BoxUnits::kAuto;
  float min_score = 0.25F;
  float max_iou = 0.45F;
  int max_detections = 300;
  std::vector<std::string> labels;
};

}  // namespace ferrule
