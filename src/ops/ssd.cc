#include "ops/ssd.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "ops/common.h"
#include "ops/nms.h"

namespace ferrule {
namespace {

constexpr int64_t kMaxListed = int64_t{1} << 20;

/// Reads single rows of a tensor's last axis, since most are never needed in full.
class Rows {
 public:
  explicit Rows(const Tensor& tensor)
      : data_(tensor.data()),
        dtype_(tensor.dtype()),
        width_(tensor.shape().back()),
        scale_(tensor.type().quant().scale()),
        zero_point_(static_cast<float>(tensor.type().quant().zero_point())) {}

  /// Fills `numbers` from the column `first` on.
  void read(int64_t row, int64_t first, std::span<float> numbers) const {
    visit(row, [&](const auto* stored) {
      for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = real(stored[first + i]);
    });
  }

  /// The largest number from the column `first` on.
  float largest(int64_t row, int64_t first) const {
    float result = 0;
    visit(row, [&](const auto* stored) {
      auto best = stored[first];
      for (int64_t i = first; i < width_; ++i) best = std::max(best, stored[i]);
      result = real(best);
    });
    return result;
  }

 private:
  float real(auto stored) const { return (static_cast<float>(stored) - zero_point_) * scale_; }

  void visit(int64_t row, auto function) const {
    switch (dtype_) {
      case DType::kU8: return function(reinterpret_cast<const uint8_t*>(data_) + row * width_);
      case DType::kI8: return function(reinterpret_cast<const int8_t*>(data_) + row * width_);
      case DType::kF32: return function(reinterpret_cast<const float*>(data_) + row * width_);
      default: fail("takes float32 or 8-bit inputs, not {}", name_of(dtype_));
    }
  }

  const std::byte* data_;
  DType dtype_;
  int64_t width_;
  float scale_;
  float zero_point_;
};

/// The boxes that have a score above the threshold.
struct Candidates {
  std::vector<int64_t> rows;
  std::vector<float> best_scores;
  std::vector<float> boxes;
};

struct Detection {
  int64_t candidate;
  int64_t label;
  float score;
  int64_t slot = 0;  ///< Its place in the outputs.
};

void validate(const SsdDecoder& op, Tensors inputs) {
  require(inputs.size() == 3 && std::ranges::all_of(inputs, &Tensor::operator bool),
          "takes boxes, scores and anchors");
  require(std::ranges::none_of(inputs, [](auto& in) { return in.type().quant().per_channel(); }),
          "its inputs cannot be quantized per channel");
  require_rank(inputs[0].type(), 3, "input of boxes");
  require_rank(inputs[1].type(), 3, "input of scores");
  const Shape& boxes = inputs[0].shape();
  const Shape& scores = inputs[1].shape();
  require(boxes[0] == 1 && scores[0] == 1, "takes a batch of 1 alone");
  if (boxes[2] < 4 || scores[1] != boxes[1] || inputs[2].shape() != Shape{boxes[1], 4}) {
    fail("boxes of {}, scores of {} and anchors of {} do not fit", to_string(boxes),
         to_string(scores), to_string(inputs[2].shape()));
  }
  require(op.classes > 0 && (scores[2] == op.classes || scores[2] == op.classes + 1),
          "has {} scores a box for {} classes", scores[2], op.classes);
  require(op.max_iou > 0 && op.max_iou <= 1, "the overlap {} is outside 0 to 1", op.max_iou);
  require(op.max_boxes >= 0 && op.classes_per_box > 0 &&
              op.max_boxes <= kMaxListed / op.classes_per_box,
          "cannot list {} boxes with {} classes each", op.max_boxes, op.classes_per_box);
}

std::array<float, 4> decode_box(const SsdDecoder& op, const std::array<float, 4>& offsets,
                                const std::array<float, 4>& anchor) {
  std::array<float, 4> box{};
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t size = axis + 2;
    const float centre = offsets[axis] / op.divisors[axis] * anchor[size] + anchor[axis];
    const float half = std::exp(offsets[size] / op.divisors[size]) * anchor[size] / 2;
    box[axis] = centre - half;
    box[size] = centre + half;
  }
  return box;
}

class Decoding {
 public:
  Decoding(const SsdDecoder& op, Tensors inputs)
      : op_(op), scores_(inputs[1]), first_class_(inputs[1].shape()[2] - op.classes) {
    const Rows boxes(inputs[0]);
    const Rows anchors(inputs[2]);
    const int64_t count = inputs[0].shape()[1];
    std::array<float, 4> offsets{};
    std::array<float, 4> anchor{};
    for (int64_t row = 0; row < count; ++row) {
      const float best = scores_.largest(row, first_class_);
      if (best < op.min_score) continue;
      boxes.read(row, 0, offsets);
      anchors.read(row, 0, anchor);
      const std::array<float, 4> box = decode_box(op, offsets, anchor);
      found_.rows.push_back(row);
      found_.best_scores.push_back(best);
      found_.boxes.insert(found_.boxes.end(), box.begin(), box.end());
    }
  }

  std::vector<Tensor> across_classes() const {
    const std::vector<int64_t> survivors =
        suppress(found_.boxes, found_.best_scores.data(), 1,
                 {.max_iou = op_.max_iou, .limit = op_.max_boxes});
    const int64_t listed = std::min(op_.classes_per_box, op_.classes);
    std::vector<float> scores(op_.classes);
    std::vector<int64_t> labels(op_.classes);
    std::vector<Detection> detections;
    for (int64_t i = 0; i < std::ssize(survivors); ++i) {
      scores_.read(found_.rows[survivors[i]], first_class_, scores);
      std::ranges::replace_if(
          scores, [](float score) { return std::isnan(score); }, 0.0F);
      std::iota(labels.begin(), labels.end(), 0);
      std::ranges::partial_sort(labels, labels.begin() + listed, {},
                                [&](int64_t label) { return std::pair(-scores[label], label); });
      for (int64_t k = 0; k < listed; ++k) {
        detections.push_back(
            {survivors[i], labels[k], scores[labels[k]], i * op_.classes_per_box + k});
      }
    }
    return outputs(detections, survivors.size());
  }

  std::vector<Tensor> within_classes() const {
    std::vector<float> scores(found_.rows.size() * op_.classes);
    for (size_t i = 0; i < found_.rows.size(); ++i) {
      scores_.read(found_.rows[i], first_class_,
                   std::span(scores).subspan(i * op_.classes, op_.classes));
    }
    Suppression rule{op_.max_iou, std::nextafter(op_.min_score, -std::numeric_limits<float>::max()),
                     std::min(op_.boxes_per_class, op_.max_boxes)};
    std::vector<Detection> best;
    for (int64_t label = 0; label < op_.classes && !scores.empty(); ++label) {
      const auto earlier = std::ssize(best);
      for (const int64_t i : suppress(found_.boxes, &scores[label], op_.classes, rule)) {
        best.push_back({i, label, scores[i * op_.classes + label]});
      }
      std::ranges::inplace_merge(best, best.begin() + earlier, std::greater{}, &Detection::score);
      if (best.empty() || std::ssize(best) < op_.max_boxes) continue;
      best.resize(op_.max_boxes);
      rule.min_score = best.back().score;
    }
    for (int64_t i = 0; i < std::ssize(best); ++i) best[i].slot = i;
    return outputs(best, best.size());
  }

 private:
  std::vector<Tensor> outputs(const std::vector<Detection>& detections, size_t count) const {
    const int64_t slots = op_.max_boxes * op_.classes_per_box;
    const Tensor boxes({{}, {1, slots, 4}});
    const Tensor labels({{}, {1, slots}});
    const Tensor scores({{}, {1, slots}});
    const Tensor total({{}, {1}});
    for (const Detection& detection : detections) {
      std::copy_n(&found_.boxes[4 * detection.candidate], 4,
                  &boxes.values<float>()[4 * detection.slot]);
      labels.values<float>()[detection.slot] = static_cast<float>(detection.label);
      scores.values<float>()[detection.slot] = detection.score;
    }
    total.values<float>()[0] = static_cast<float>(count);
    return {boxes, labels, scores, total};
  }

  const SsdDecoder& op_;
  Rows scores_;
  int64_t first_class_;
  Candidates found_;
};

}  // namespace

std::vector<Tensor> SsdDecoder::operator()(Tensors inputs) const {
  validate(*this, inputs);
  const Decoding decoding(*this, inputs);
  return per_class ? decoding.within_classes() : decoding.across_classes();
}

}  // namespace ferrule
