#include "vision/decoder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "vision/classifier.h"
#include "vision/nms.h"

namespace ferrule {

Decoder::Decoder(Recipe recipe, const TensorType& output, ImageSize input)
    : recipe_(std::move(recipe)) {
  if (recipe_.head != HeadKind::kClassify) head_ = find_yolo_head(recipe_, output, input);
  const int64_t classes = head_ ? head_->classes : count_classes(output.shape);
  const Labels& given = recipe_.labels;
  if (given.empty()) {
    labels_ = head_ && classes == std::ssize(coco_labels()) ? coco_labels() : Labels(classes);
    return;
  }
  std::optional<Labels> fitted = fit_labels(given, classes);
  require(fitted.has_value(), "{} has {} classes, but there are {} labels", to_string(output.shape),
          classes, std::ssize(given) - std::ranges::count(given, ""));
  labels_ = std::move(*fitted);
}

std::vector<Prediction> Decoder::decode(const Tensor& output, const Framing& framing) const {
  constexpr int kTopClasses = 5;
  std::vector<Prediction> results;
  if (head_) {
    results = yolo_candidates(recipe_, *head_, output);
    // Those that lie in the padding must not use up the limit. Overlaps are judged before clipping.
    std::erase_if(results,
                  [&](const Prediction& p) { return framing.to_source(*p.box).area() == 0; });
    results = suppress_overlaps(std::move(results), recipe_.max_iou, recipe_.max_detections);
  } else {
    results = top_classes(output, kTopClasses);
  }
  for (Prediction& result : results) {
    if (result.box) result.box = framing.to_source(*result.box);
    const std::string& name = labels_[result.class_id];
    result.label = name.empty() ? fmt::format("class {}", result.class_id) : name;
  }
  return results;
}

}  // namespace ferrule
