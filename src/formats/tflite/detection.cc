#include <cmath>

#include "formats/tflite/flexbuffer.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/soft_nms.h"
#include "ops/ssd.h"

namespace ferrule::tflite {
namespace {

Results detection_postprocess(const Translation& t) {
  const FlexMap options(t.options.custom);
  const auto real = [&](std::string_view key) { return static_cast<float>(options.real(key)); };
  const SsdDecoder decoder{
      .divisors = {real("y_scale"), real("x_scale"), real("h_scale"), real("w_scale")},
      .classes = options.integer("num_classes"),
      .min_score = real("nms_score_threshold"),
      .max_iou = real("nms_iou_threshold"),
      .max_boxes = options.integer("max_detections"),
      .per_class = options.integer("use_regular_nms", 0) != 0,
      .boxes_per_class = options.integer("detections_per_class", 100),
      .classes_per_box = options.integer("max_classes_per_detection")};
  return t.compute_padded("ssd_decode", decoder);
}

/// The inputs are boxes [N, 4], scores [N], the most survivors, the least overlap that suppresses,
/// the score to exceed, and for soft suppression its sigma. Lists are padded with zeros.
std::vector<Tensor> select_boxes(Tensors inputs, bool soft) {
  const auto real = [&](size_t index) { return static_cast<float>(inputs[index].reals().front()); };
  const auto floats = [&](size_t index) {
    return Convert{}.evaluate(inputs.subspan(index, 1), {{}, inputs[index].shape()});
  };
  const Suppression rule{std::nextafter(real(3), -1.0F), real(4), inputs[2].integers().front()};
  const float sigma = soft ? real(5) : 0;
  require(real(3) >= 0 && real(3) <= 1 && sigma >= 0,
          "the overlap {} or the sigma {} is out of range", real(3), sigma);
  require(rule.limit >= 0, "cannot keep {} boxes", rule.limit);
  const Tensor indices({{DType::kI32}, {rule.limit}});
  const Tensor kept_scores({{}, {rule.limit}});

  const Tensor boxes = floats(0);
  const Tensor scores = floats(1);
  const std::vector<Survivor> survivors =
      suppress_softly(boxes.values<float>(), scores.values<float>(), rule, sigma);
  for (size_t i = 0; i < survivors.size(); ++i) {
    indices.values<int32_t>()[i] = survivors[i].index;
    kept_scores.values<float>()[i] = survivors[i].score;
  }
  const Tensor count = Tensor::from_integers({}, Shape{std::ssize(survivors)}, DType::kI32);
  return soft ? std::vector{indices, kept_scores, count} : std::vector{indices, count};
}

template <bool Soft>
Results non_max_suppression(const Translation& t) {
  require(t.rank(1) == 1 && t.shape(0) == Shape{t.shape(1)[0], 4},
          "boxes of {} do not fit scores of {}", to_string(t.shape(0)), to_string(t.shape(1)));
  for (size_t i = 2; i < (Soft ? 6 : 5); ++i)
    require(element_count(t.shape(i)) == 1, "input {} is not one number", i);
  const auto compute = t.is_constant(2) ? &Operands::compute_padded : &Operands::compute_sized;
  return (t.*compute)("non_max_suppression",
                      [](Tensors inputs) { return select_boxes(inputs, Soft); });
}

}  // namespace

Mappings detection_mappings() {
  return {
      {"CUSTOM:TFLite_Detection_PostProcess",
       {detection_postprocess,
        "Fast and regular suppression, for a batch of 1. Unused rows of the outputs are zero."}},
      {"NON_MAX_SUPPRESSION_V4", non_max_suppression<false>},
      {"NON_MAX_SUPPRESSION_V5", non_max_suppression<true>},
  };
}

}  // namespace ferrule::tflite
