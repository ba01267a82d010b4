#include "vision/decoder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "vision/classifier.h"
#include "vision/corner_heads.h"
#include "vision/detector.h"
#include "vision/nms.h"
#include "vision/scores.h"
#include "vision/segmenter.h"

namespace ferrule {
namespace {

/// Ultralytics exports one network with either head, so that its name does not tell which.
HeadKind exported_head(const Recipe& recipe, const Shape& output) {
  constexpr int64_t kDefaultRows = 300;
  if (recipe.head == HeadKind::kYoloEndToEnd && !is_box_list(output)) return HeadKind::kYoloV8;
  // Six columns could also be a box and two class scores.
  if (recipe.head == HeadKind::kYoloV8 && is_box_list(output) && !fit_labels(recipe.labels, 2) &&
      (!recipe.labels.empty() || output[output.size() - 2] == kDefaultRows)) {
    return HeadKind::kYoloEndToEnd;
  }
  return recipe.head;
}

}  // namespace

Decoder::Decoder(Recipe recipe, std::span<const TensorType> outputs, ImageSize input)
    : recipe_(std::move(recipe)), input_(input) {
  // Segmenters often keep the auxiliary head of their training, after the real one.
  require(outputs.size() == 1 || recipe_.head == HeadKind::kSsd ||
              (task() == Task::kSegment && outputs.size() == 2 && outputs[0] == outputs[1]),
          "the decoder reads one output, but the model has {}", outputs.size());
  if (outputs.size() == 1) {
    const HeadKind head = exported_head(recipe_, outputs[0].shape);
    if (std::exchange(recipe_.head, head) != head) {
      note_ = fmt::format("reading the {} output as a YOLO head that needs {}NMS",
                          to_string(outputs[0].shape), head == HeadKind::kYoloV8 ? "" : "no ");
    }
  }
  classes_ = count_classes_of(outputs);
  name_classes();
}

int64_t Decoder::count_classes_of(std::span<const TensorType> outputs) const {
  switch (recipe_.head) {
    case HeadKind::kClassify: return count_classes(outputs[0].shape);
    case HeadKind::kYoloEndToEnd: return 0;
    case HeadKind::kSsd: return count_ssd_classes(outputs);
    case HeadKind::kSegment:
      require(recipe_.fit != ImageFit::kCenterCrop,
              "a centre crop would leave pixels out of a mask");
      return count_segment_classes(outputs[0], input_);
    default: return find_yolo_head(recipe_, outputs[0], input_).classes;
  }
}

void Decoder::name_classes() {
  Labels given = recipe_.labels;
  if (given.empty()) {
    const auto coco = task() == Task::kDetect ? fit_labels(coco_labels(), classes_) : std::nullopt;
    labels_ = coco.value_or(Labels(classes_));
    return;
  }
  if (recipe_.head == HeadKind::kSsd && is_background(given.front()) &&
      (classes_ == 0 || !fit_labels(given, classes_))) {
    given.erase(given.begin());
  }
  if (classes_ > 0) {
    std::optional<Labels> fitted = fit_labels(given, classes_);
    require(fitted.has_value(), "it has {} classes, but there are {} labels", classes_,
            std::ssize(given) - std::ranges::count(given, ""));
    labels_ = std::move(*fitted);
    return;
  }
  while (!given.empty() && given.back().empty()) given.pop_back();
  if (recipe_.head == HeadKind::kSsd && given.size() == kCocoClasses && is_coco(given)) {
    given = *fit_labels(given, kCocoLastId);
    note_ = "spreading the 80 labels over COCO's 90 ids, by which TensorFlow's SSDs count";
  }
  if (task() == Task::kSegment && given.size() == 1) given.insert(given.begin(), "background");
  labels_ = std::move(given);
}

std::vector<Prediction> Decoder::detect(std::span<const Tensor> outputs,
                                        const Framing& framing) const {
  std::vector<Prediction> found;
  if (recipe_.head == HeadKind::kSsd) {
    found = ssd_candidates(recipe_, outputs, input_);
  } else if (recipe_.head == HeadKind::kYoloEndToEnd) {
    found = box_list_candidates(recipe_, outputs[0], input_);
  } else {
    found =
        yolo_candidates(recipe_, find_yolo_head(recipe_, outputs[0].type(), input_), outputs[0]);
  }
  // Those that lie in the padding must not use up the limit. Overlaps are judged before clipping.
  std::erase_if(found, [&](const Prediction& p) { return framing.to_source(*p.box).area() == 0; });
  // A model that has picked each box's class has dealt with the overlaps too.
  const float max_iou = classes_ > 0 ? recipe_.max_iou : 1;
  found = suppress_overlaps(std::move(found), max_iou, recipe_.max_detections);
  for (Prediction& prediction : found) prediction.box = framing.to_source(*prediction.box);
  return found;
}

Findings Decoder::decode(std::span<const Tensor> outputs, const Framing& framing) const {
  constexpr int kTopClasses = 5;
  Findings findings{.size = {framing.x.source, framing.y.source}};
  switch (task()) {
    case Task::kClassify: findings.predictions = top_classes(outputs[0], kTopClasses); break;
    case Task::kDetect: findings.predictions = detect(outputs, framing); break;
    case Task::kSegment:
      findings.mask = segment(outputs[0], input_, framing);
      findings.predictions = class_shares(*findings.mask);
  }
  for (Prediction& prediction : findings.predictions) {
    require(labels_.empty() || prediction.class_id < std::ssize(labels_),
            "the model gives class {}, but there are {} labels", prediction.class_id,
            labels_.size());
    prediction.label = label_of(labels_, prediction.class_id);
  }
  return findings;
}

}  // namespace ferrule
