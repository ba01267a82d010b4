#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "vision/eval/box_metrics.h"
#include "vision/eval/dataset.h"
#include "vision/eval/mask_metrics.h"
#include "vision/eval/numbering.h"
#include "vision/prediction.h"

namespace ferrule {

// The thresholds under which detectors' accuracy is usually published.
inline constexpr float kEvalMinScore = 0.001F;
inline constexpr float kEvalMaxIou = 0.6F;
inline constexpr int kEvalMaxDetections = 100;

/// Fractions of 1.
struct ClassMetrics {
  double top1 = 0;
  double top5 = 0;
};

struct Accuracy {
  int64_t images = 0;
  std::variant<ClassMetrics, BoxMetrics, MaskMetrics> metrics;
  /// How the model's classes were matched to the data's: "by name".
  std::string matching;
  /// For each class in the metrics, which have the data's ids.
  std::map<int64_t, std::string> names;
};

/// Scores a model's findings against a dataset.
class Evaluator {
 public:
  /// `dataset` must outlive this, and `labels` are the Decoder's. Throws if the classes of the two
  /// cannot be matched.
  Evaluator(const Dataset& dataset, Labels labels);

  /// Records the findings for one sample. Threads may do so at once, and in any order. Throws,
  /// naming the file, if the annotation is unreadable or is not for that image.
  void add(size_t sample, Findings findings);

  /// Over the samples that were added.
  Accuracy accuracy() const;

  /// A detector's boxes as a results file for COCO's tools, with the data's ids.
  std::string coco_results() const;

 private:
  void add_mask(const LabelledImage& sample, const ClassMask& predicted);
  /// For each class of the data, the sum of the scores that it gets in the images that show it.
  std::map<int64_t, double> agreement(const Numbering& numbering) const;
  const Numbering& likeliest_numbering() const;
  /// One for each sample, and empty for those that were not added.
  std::vector<Scene> scenes(const Numbering& numbering) const;
  ClassMetrics measure_classes(const Numbering& numbering) const;

  const Dataset& dataset_;
  Labels labels_;
  std::vector<Numbering> numberings_;
  std::vector<std::optional<Findings>> findings_;  ///< By sample, without masks.
  std::mutex confusion_mutex_;
  Confusion confusion_;
};

/// Whether `file` came from Evaluator::coco_results.
bool is_our_coco_results(std::string_view file);

}  // namespace ferrule
