#include "vision/detector.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>
#include <type_traits>

#include "base/arithmetic.h"
#include "base/error.h"
#include "vision/labels.h"
#include "vision/scores.h"

namespace ferrule {
namespace {

enum YoloField : uint8_t { kCentreX, kCentreY, kWidth, kHeight, kObjectness };

constexpr std::array<int64_t, 3> kGridStrides{8, 16, 32};
constexpr int64_t kAnchorsPerCell = 3;  // In YOLOv5; the others have one candidate a cell.

bool has_objectness(const Recipe& recipe) { return recipe.head != HeadKind::kYoloV8; }
int64_t first_class(const Recipe& recipe) { return kObjectness + (has_objectness(recipe) ? 1 : 0); }

int64_t grid_cells(ImageSize input, int64_t stride) {
  return ceil_div(input.width, stride) * ceil_div(input.height, stride);
}

struct CentredBox {
  float x;
  float y;
  float width;
  float height;
};

/// YOLOX gives an offset from the candidate's cell and the logarithm of a size, both in cells.
CentredBox from_grid(CentredBox raw, int64_t cell, ImageSize input) {
  const auto* level = kGridStrides.begin();
  while (cell >= grid_cells(input, *level)) cell -= grid_cells(input, *level++);
  const auto [row, column] = std::div(cell, ceil_div(input.width, *level));
  const auto stride = static_cast<float>(*level);
  return {(raw.x + column) * stride, (raw.y + row) * stride, std::exp(raw.width) * stride,
          std::exp(raw.height) * stride};
}

/// The highest of each candidate's stored class scores, where each class has a row of them. Going
/// along the rows is vectorized, unlike going down each column.
template <class T>
auto highest_scores(const YoloHead& head, const T* rows) {
  using Number = std::conditional_t<std::is_same_v<T, Half>, float, T>;
  std::vector<Number> scores(head.candidates, std::numeric_limits<Number>::lowest());
  const std::span best(scores);
  for (int64_t id = 0; id < head.classes; ++id) {
    const T* row = rows + id * head.field_stride;
    for (size_t i = 0; i < best.size(); ++i)
      best[i] = std::max(best[i], static_cast<Number>(row[i]));
  }
  return scores;
}

template <class T>
std::vector<Prediction> scan(const Recipe& recipe, const YoloHead& head, const T* values,
                             const Quantization& quant) {
  const float scale = quant.scale();
  const auto zero_point = static_cast<float>(quant.zero_point());
  const auto stored = [&](int64_t candidate, int64_t field) {
    return static_cast<float>(
        values[candidate * head.candidate_stride + field * head.field_stride]);
  };
  const auto real = [&](int64_t candidate, int64_t field) {
    return (stored(candidate, field) - zero_point) * scale;
  };

  // Candidates lie all over the input, with or without objects, so centres in pixels soon show.
  bool pixels = recipe.boxes == BoxUnits::kPixels;
  for (int64_t i = 0; i < head.candidates && recipe.boxes == BoxUnits::kAuto && !pixels; ++i) {
    pixels = std::max(real(i, kCentreX), real(i, kCentreY)) > kMaxNormalizedCentre;
  }
  const auto box_of = [&](int64_t i) -> BoundingBox {
    CentredBox box{real(i, kCentreX), real(i, kCentreY), real(i, kWidth), real(i, kHeight)};
    if (recipe.head == HeadKind::kYoloX) {
      box = from_grid(box, i, head.input);
    } else if (!pixels) {
      const auto [width, height] = head.input;
      box = {box.x * width, box.y * height, box.width * width, box.height * height};
    }
    return {box.x - box.width / 2, box.y - box.height / 2, box.x + box.width / 2,
            box.y + box.height / 2};
  };

  // A score is at most either of its factors, so nearly all are dismissed as they are stored.
  const float threshold = recipe.min_score / scale + zero_point;
  const int64_t first = first_class(recipe);
  decltype(highest_scores(head, values)) highest;
  if (head.candidate_stride == 1)
    highest = highest_scores(head, values + first * head.field_stride);
  std::vector<Prediction> found;
  for (int64_t i = 0; i < head.candidates; ++i) {
    if (!highest.empty() && highest[i] <= threshold) continue;
    if (has_objectness(recipe) && stored(i, kObjectness) <= threshold) continue;
    int64_t best = -1;
    float best_stored = threshold;
    for (int64_t id = 0; id < head.classes; ++id) {
      if (stored(i, first + id) > best_stored) [[unlikely]] {
        best_stored = stored(i, first + id);
        best = id;
      }
    }
    if (best < 0) continue;
    const float score = real(i, first + best) * (has_objectness(recipe) ? real(i, kObjectness) : 1);
    if (score > recipe.min_score) found.push_back({best, as_probability(score), box_of(i)});
  }
  return found;
}

}  // namespace

YoloHead find_yolo_head(const Recipe& recipe, const TensorType& output, ImageSize input) {
  const std::string shape = to_string(output.shape);
  const Shape matrix = with_rank(output.shape, 3);
  require(matrix.size() == 3 && matrix[0] == 1 && output.rank() >= 2,
          "{} is not one matrix of boxes and scores, as a YOLO decoder needs", shape);
  require_scores(output);

  int64_t cells = 0;
  for (const int64_t stride : kGridStrides) cells += grid_cells(input, stride);
  const int64_t anchors = cells * kAnchorsPerCell;
  const auto labelled = [&](const YoloHead& head) {
    return head.classes > 0 && fit_labels(recipe.labels, head.classes).has_value();
  };
  const YoloHead by_rows{matrix[1], matrix[2] - first_class(recipe), matrix[2], 1, input};
  const YoloHead by_columns{matrix[2], matrix[1] - first_class(recipe), 1, matrix[2], input};
  const YoloHead head = std::ranges::max(by_rows, by_columns, {}, [&](const YoloHead& reading) {
    // The evidence for a reading, strongest first. A square falls to its family's usual order.
    return std::tuple(reading.classes > 0, labelled(reading),
                      reading.candidates == cells || reading.candidates == anchors,
                      reading.classes == std::ssize(coco_labels()), reading.candidates,
                      (reading.field_stride == 1) == has_objectness(recipe));
  });

  require(head.classes > 0, "{} has no room for boxes and class scores", shape);
  if (recipe.head == HeadKind::kYoloX) {
    require(head.candidates == cells, "{} does not have the {} candidates of YOLOX at {}x{}", shape,
            cells, input.width, input.height);
  } else if (head.candidates == (has_objectness(recipe) ? cells : anchors)) {
    // Read as the other family, it would give every class the wrong number.
    require(labelled(head), "{} looks like the output of {}; if not, give labels for {} classes",
            shape, has_objectness(recipe) ? "yolov8 or yolox" : "yolov5", head.classes);
  }
  return head;
}

std::vector<Prediction> yolo_candidates(const Recipe& recipe, const YoloHead& head,
                                        const Tensor& output) {
  return visit_stored(output, [&](const auto* values) {
    return scan(recipe, head, values, output.type().quant());
  });
}

}  // namespace ferrule
