#include "vision/eval/evaluator.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/file.h"

namespace ferrule {
namespace {

/// The format is a bare list, so the mark is a key of the first record.
constexpr std::string_view kResultsStart = R"([{"written_by": "Ferrule", )";
constexpr std::string_view kNoResults = "[]\n";

void require_size(ImageSize annotated, ImageSize image) {
  require(annotated == image, "the annotation is for {}x{} pixels, but the upright image has {}x{}",
          annotated.width, annotated.height, image.width, image.height);
}

TrueObject in_pixels(TrueObject object, ImageSize size) {
  const auto [x, y, width, height] = object.box;
  object.box = {x * size.width, y * size.height, width * size.width, height * size.height};
  object.area = object.box.area();
  return object;
}

std::optional<int64_t> data_id(const Numbering& numbering, const Prediction& prediction) {
  const auto found = numbering.data_ids.find(prediction.class_id);
  return found == numbering.data_ids.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Evaluator::Evaluator(const Dataset& dataset, Labels labels)
    : dataset_(dataset), labels_(std::move(labels)), findings_(dataset.samples.size()) {
  if (dataset.task != Task::kSegment) numberings_ = possible_numberings(dataset, labels_);
}

void Evaluator::add(size_t sample, Findings findings) {
  const LabelledImage& annotated = dataset_.samples[sample];
  if (annotated.size) {
    with_context(annotated.image.string(), [&] { require_size(*annotated.size, findings.size); });
  }
  if (const std::optional<ClassMask> mask = std::exchange(findings.mask, std::nullopt)) {
    with_context(annotated.mask.string(), [&] { add_mask(annotated, *mask); });
  }
  findings_[sample] = std::move(findings);
}

void Evaluator::add_mask(const LabelledImage& sample, const ClassMask& predicted) {
  const ClassMask truth = decode_mask(read_file(sample.mask).bytes());
  require_size(truth.size, predicted.size);
  const auto unknown = std::ranges::find_if(truth.classes, [&](uint8_t id) {
    return !labels_.empty() && id >= labels_.size() && id != ClassMask::kIgnored;
  });
  if (unknown != truth.classes.end()) {
    fail("has the class {}, but the model has {} classes", *unknown, labels_.size());
  }
  const std::lock_guard lock(confusion_mutex_);
  confusion_.add(truth, predicted);
}

std::map<int64_t, double> Evaluator::agreement(const Numbering& numbering) const {
  std::map<int64_t, double> sums;
  for (size_t i = 0; i < findings_.size(); ++i) {
    if (!findings_[i]) continue;
    const LabelledImage& sample = dataset_.samples[i];
    std::set<int64_t> shown;
    if (dataset_.task == Task::kClassify) shown.insert(sample.class_id);
    for (const TrueObject& object : sample.objects) shown.insert(object.class_id);
    for (const Prediction& prediction : findings_[i]->predictions) {
      const std::optional<int64_t> id = data_id(numbering, prediction);
      if (id && shown.erase(*id) > 0) sums[*id] += prediction.score;
    }
  }
  return sums;
}

// Under a wrong numbering, a model's confident classes are hardly ever those in the image. But to
// pick the luckiest would flatter a poor model, so a rival has to be far better on several classes.
const Numbering& Evaluator::likeliest_numbering() const {
  constexpr double kFarBetter = 4;
  constexpr int kSeveral = 3;
  const Numbering* best = &numberings_.front();
  for (const Numbering& rival : std::span(numberings_).subspan(1)) {
    std::map<int64_t, double> ours = agreement(*best);
    std::map<int64_t, double> theirs = agreement(rival);
    const auto wins = [](const auto& one, auto& other) {
      return std::ranges::count_if(one, [&](const auto& entry) {
        return entry.second > kEvalMinScore && entry.second > kFarBetter * other[entry.first];
      });
    };
    const int64_t gained = wins(theirs, ours);
    if (gained >= kSeveral && gained > kFarBetter * wins(ours, theirs)) best = &rival;
  }
  return *best;
}

std::vector<Scene> Evaluator::scenes(const Numbering& numbering) const {
  std::vector<Scene> result(findings_.size());
  for (size_t i = 0; i < findings_.size(); ++i) {
    if (!findings_[i]) continue;
    for (const TrueObject& object : dataset_.samples[i].objects) {
      result[i].truth.push_back(dataset_.normalized ? in_pixels(object, findings_[i]->size)
                                                    : object);
    }
    for (const Prediction& prediction : findings_[i]->predictions) {
      const auto [x1, y1, x2, y2] = *prediction.box;
      if (const std::optional<int64_t> id = data_id(numbering, prediction)) {
        result[i].found.push_back({*id, {x1, y1, x2 - x1, y2 - y1}, prediction.score});
      }
    }
  }
  return result;
}

ClassMetrics Evaluator::measure_classes(const Numbering& numbering) const {
  ClassMetrics hits;
  int64_t images = 0;
  for (size_t i = 0; i < findings_.size(); ++i) {
    if (!findings_[i]) continue;
    const auto is_right = [&](const Prediction& prediction) {
      return data_id(numbering, prediction) == dataset_.samples[i].class_id;
    };
    hits.top1 += is_right(findings_[i]->predictions.front()) ? 1 : 0;
    hits.top5 += std::ranges::any_of(findings_[i]->predictions, is_right) ? 1 : 0;
    ++images;
  }
  return images == 0 ? hits : ClassMetrics{hits.top1 / images, hits.top5 / images};
}

Accuracy Evaluator::accuracy() const {
  Accuracy result{std::ranges::count_if(findings_, [](auto& found) { return found.has_value(); })};
  if (dataset_.task == Task::kSegment) {
    Confusion confusion = confusion_;
    const bool whitened = labels_.size() <= 2 && confusion.whiten();
    result.matching = whitened ? "by number, with the masks' 255 as class 1" : kByNumber;
    const MaskMetrics& metrics = result.metrics.emplace<MaskMetrics>(confusion.measure());
    for (const auto& [id, scores] : metrics.by_class) result.names[id] = label_of(labels_, id);
    return result;
  }

  const Numbering& numbering = likeliest_numbering();
  result.matching = numbering.rule;
  if (&numbering != &numberings_.front()) result.matching += ", as the results show";
  if (dataset_.task == Task::kClassify) {
    result.metrics = measure_classes(numbering);
  } else {
    result.metrics = measure_boxes(scenes(numbering));
  }
  for (const auto& [model_id, id] : numbering.data_ids)
    result.names[id] = label_of(labels_, model_id);
  for (const DataClass& data : dataset_.classes) {
    if (!data.name.empty()) result.names[data.id] = data.name;
  }
  return result;
}

std::string Evaluator::coco_results() const {
  const std::vector<Scene> all = scenes(likeliest_numbering());
  std::string text;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const auto& [id, box, score] : all[i].found) {
      text += text.empty() ? kResultsStart : ",\n{";
      text += fmt::format(
          R"("image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "score": {}}})",
          dataset_.samples[i].coco_id, id, box.x, box.y, box.width, box.height, score);
    }
  }
  return text.empty() ? std::string(kNoResults) : text + "]\n";
}

bool is_our_coco_results(std::string_view file) {
  return file.starts_with(kResultsStart) || file == kNoResults;
}

}  // namespace ferrule
