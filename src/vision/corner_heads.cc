#include "vision/corner_heads.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "vision/scores.h"

namespace ferrule {
namespace {

constexpr int64_t kCorners = 4;
enum ListField : uint8_t { kScore = kCorners, kClass, kListFields };

bool is_matrix(const Shape& shape) {
  return shape.size() == 2 || (shape.size() == 3 && shape[0] == 1);
}

bool is_whole(double value) { return value == std::round(value); }

int64_t class_number(double value, const TensorType& type) {
  constexpr double kMaxClass = 1 << 20;
  require(value > -0.5 && value < kMaxClass && (type.element.quantized() || is_whole(value)),
          "{:g} is no class number: is the preset right?", value);
  return std::llround(value);
}

BoundingBox box_at(std::span<const double> values, size_t start) {
  const auto at = [&](size_t i) { return static_cast<float>(values[start + i]); };
  return {at(0), at(1), at(2), at(3)};
}

std::vector<Prediction> in_pixels(std::vector<Prediction> found, BoxUnits units, ImageSize input) {
  const auto far_out = [](const Prediction& p) {
    return std::max(p.box->x1 + p.box->x2, p.box->y1 + p.box->y2) > 2 * kMaxNormalizedCentre;
  };
  if (units == BoxUnits::kPixels) return found;
  if (units == BoxUnits::kAuto && std::ranges::any_of(found, far_out)) return found;
  for (Prediction& prediction : found) {
    const auto [x1, y1, x2, y2] = *prediction.box;
    prediction.box = {x1 * input.width, y1 * input.height, x2 * input.width, y2 * input.height};
  }
  return found;
}

/// Which of TFLite_Detection_PostProcess's outputs is which.
struct PostProcessed {
  explicit PostProcessed(std::span<const TensorType> outputs) {
    std::vector<size_t> rows;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Shape& shape = outputs[i].shape;
      if (shape.size() == 3 && shape[0] == 1 && shape[2] == kCorners) boxes = i;
      if (shape.size() == 2) rows.push_back(i);
      if (shape.size() < 2) count = i;
    }
    require(rows.size() == 2 && outputs[boxes].rank() == 3 && outputs[count].rank() < 2 &&
                outputs[count].count() == 1 && outputs[rows[0]].shape == outputs[rows[1]].shape &&
                outputs[boxes].shape == Shape{1, outputs[rows[0]].count(), kCorners},
            "these are not the boxes, classes, scores and count of an SSD");
    // TensorFlow 1 lists boxes, classes, scores, count; TensorFlow 2 scores, boxes, count, classes.
    classes = rows[boxes == 0 ? 0 : 1];
    scores = rows[boxes == 0 ? 1 : 0];
  }

  size_t boxes = 0;
  size_t classes = 0;
  size_t scores = 0;
  size_t count = 0;
};

std::vector<Prediction> listed_candidates(const Recipe& recipe, std::span<const Tensor> outputs) {
  PostProcessed head(types_of(outputs));
  if (!std::ranges::all_of(outputs[head.classes].reals(), is_whole) &&
      std::ranges::all_of(outputs[head.scores].reals(), is_whole)) {
    std::swap(head.classes, head.scores);  // Converters and signatures have other orders still.
  }
  const std::vector<double> boxes = outputs[head.boxes].reals();
  const std::vector<double> classes = outputs[head.classes].reals();
  const std::vector<double> scores = outputs[head.scores].reals();
  const double count = outputs[head.count].reals().front();

  std::vector<Prediction> found;
  for (size_t i = 0; i < scores.size() && i < count; ++i) {
    if (!(scores[i] > recipe.min_score)) continue;
    const auto [y1, x1, y2, x2] = box_at(boxes, i * kCorners);
    found.push_back({class_number(classes[i], outputs[head.classes].type()),
                     as_probability(scores[i]), BoundingBox{x1, y1, x2, y2}});
  }
  return found;
}

/// The index of a raw head's scores. With four columns like the boxes, they have to come first.
size_t find_scores(std::span<const TensorType> outputs) {
  require(std::ranges::all_of(outputs, is_matrix, &TensorType::shape),
          "these are not matrices of scores and boxes, as the ssd decoder needs");
  const auto columns = [](const TensorType& type) { return type.shape.back(); };
  const auto odd = std::ranges::find_if(outputs, [&](auto& t) { return columns(t) != kCorners; });
  const TensorType& scores = odd == outputs.end() ? outputs.front() : *odd;
  require(columns(scores) >= 2, "the scores have no room for a background and a class");
  for (const TensorType& output : outputs) {
    require_scores(output);
    require(&output == &scores || (columns(output) == kCorners &&
                                   output.count() / kCorners == scores.count() / columns(scores)),
            "the ssd decoder needs a box of four numbers for each row of scores");
  }
  return &scores - outputs.data();
}

/// True of boxes, and not of offsets, which scatter around zero.
bool are_corners(std::span<const double> values) {
  size_t inverted = 0;
  for (size_t i = 0; i < values.size(); i += kCorners) {
    inverted += values[i] > values[i + 2] || values[i + 1] > values[i + 3];
  }
  return inverted <= values.size() / kCorners / 10;
}

/// Corners from the one or two box outputs of a raw head. Offsets are in their anchor's sides.
std::vector<double> corners_of(std::vector<std::vector<double>> boxes) {
  if (!are_corners(boxes.back())) std::swap(boxes.front(), boxes.back());
  require(are_corners(boxes.back()),
          "the boxes are offsets from anchors that the model does not give; export it with its "
          "post-processing");
  const std::vector<double>& anchors = boxes.back();
  std::vector<double>& corners = boxes.front();
  for (size_t i = 0; boxes.size() == 2 && i < corners.size(); ++i) {
    const size_t low = i - i % kCorners + i % 2;
    corners[i] = anchors[i] + corners[i] * (anchors[low + 2] - anchors[low]);
  }
  return std::move(corners);
}

std::vector<Prediction> raw_candidates(const Recipe& recipe, std::span<const Tensor> outputs) {
  const Tensor& matrix = outputs[find_scores(types_of(outputs))];
  std::vector<std::vector<double>> boxes;
  for (const Tensor& output : outputs) {
    if (&output != &matrix) boxes.push_back(output.reals());
  }
  const std::vector<double> corners = corners_of(std::move(boxes));
  const std::vector<double> scores = matrix.reals();
  const int64_t columns = matrix.shape().back();

  std::vector<Prediction> found;
  for (size_t i = 0; i < corners.size() / kCorners; ++i) {
    const auto classes = std::span(scores).subspan(i * columns + 1, columns - 1);
    const auto best = std::ranges::max_element(classes);
    if (!(*best > recipe.min_score)) continue;
    found.push_back({best - classes.begin(), as_probability(*best), box_at(corners, i * kCorners)});
  }
  return found;
}

}  // namespace

bool is_box_list(const Shape& output) { return is_matrix(output) && output.back() == kListFields; }

std::vector<Prediction> box_list_candidates(const Recipe& recipe, const Tensor& output,
                                            ImageSize input) {
  require(is_box_list(output.shape()), "{} is not a list of boxes", to_string(output.shape()));
  const std::vector<double> rows = output.reals();
  std::vector<Prediction> found;
  for (size_t row = 0; row < rows.size(); row += kListFields) {
    if (!(rows[row + kScore] > recipe.min_score)) continue;
    found.push_back({class_number(rows[row + kClass], output.type()),
                     as_probability(rows[row + kScore]), box_at(rows, row)});
  }
  return in_pixels(std::move(found), recipe.boxes, input);
}

int64_t count_ssd_classes(std::span<const TensorType> outputs) {
  require(outputs.size() >= 2 && outputs.size() <= 4, "the ssd decoder needs two to four outputs");
  if (outputs.size() < 4) return outputs[find_scores(outputs)].shape.back() - 1;
  [[maybe_unused]] const PostProcessed checked(outputs);
  return 0;
}

std::vector<Prediction> ssd_candidates(const Recipe& recipe, std::span<const Tensor> outputs,
                                       ImageSize input) {
  const auto candidates = outputs.size() == 4 ? listed_candidates : raw_candidates;
  return in_pixels(candidates(recipe, outputs), recipe.boxes, input);
}

}  // namespace ferrule
