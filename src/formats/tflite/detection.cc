#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/tflite/flexbuffer.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/nms.h"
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
  return t.compute_sized("ssd_decode", decoder);
}

}  // namespace

Mappings detection_mappings() {
  return {
      {"CUSTOM:TFLite_Detection_PostProcess",
       {detection_postprocess,
        "Fast and regular suppression, for a batch of 1. Unused rows of the outputs are zero."}},
  };
}

}  // namespace ferrule::tflite
