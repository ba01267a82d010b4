#include "vision/eval/box_metrics.h"

#include <algorithm>
#include <functional>

namespace ferrule {
namespace {

constexpr int kThresholds = 10;
constexpr int kThreshold75 = 5;
constexpr int kRecallPoints = 101;
constexpr size_t kMostJudged = 100;

/// Rounded as numpy.linspace rounds it.
double threshold(int index) {
  return index == kThresholds - 1 ? 0.95 : index * ((0.95 - 0.5) / (kThresholds - 1)) + 0.5;
}

/// Closed at both ends.
struct AreaRange {
  double low;
  double high;

  bool holds(double area) const { return area >= low && area <= high; }
};

/// All, and then kObjectSizes.
constexpr std::array<AreaRange, 4> kRanges{
    {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}}};

enum class Outcome : uint8_t { kHit, kMiss, kIgnored };

struct Judged {
  double score;
  std::array<std::array<Outcome, kThresholds>, kRanges.size()> outcomes;
};

/// One class over all scenes.
struct Tally {
  std::array<int64_t, kRanges.size()> objects{};
  std::vector<Judged> detections;
};

/// Intersection over union or, with a crowd, over the detection alone.
double overlap(const CocoBox& a, const TrueObject& object) {
  const CocoBox& b = object.box;
  const double width = std::min(a.x + a.width, b.x + b.width) - std::max(a.x, b.x);
  const double height = std::min(a.y + a.height, b.y + b.height) - std::max(a.y, b.y);
  if (!(width > 0 && height > 0)) return 0;
  const double shared = width * height;
  return shared / (object.crowd ? a.area() : a.area() + b.area() - shared);
}

bool counts(const TrueObject& object, const AreaRange& range) {
  return !object.crowd && range.holds(object.area);
}

struct Neighbour {
  size_t object;
  double overlap;
};

/// Gives a detection the best free object: one that counts if it can, and of equals the last.
Outcome match(const FoundObject& found, std::span<const Neighbour> neighbours,
              std::span<const TrueObject> truth, const AreaRange& range, double least,
              std::vector<bool>& taken) {
  const Neighbour* best = nullptr;
  const auto merit = [&](const Neighbour& neighbour) {
    return std::pair(counts(truth[neighbour.object], range), neighbour.overlap);
  };
  for (const Neighbour& neighbour : neighbours) {
    if (neighbour.overlap < least || taken[neighbour.object]) continue;
    if (best == nullptr || merit(neighbour) >= merit(*best)) best = &neighbour;
  }
  if (best == nullptr) return range.holds(found.box.area()) ? Outcome::kMiss : Outcome::kIgnored;
  taken[best->object] = !truth[best->object].crowd;
  return merit(*best).first ? Outcome::kHit : Outcome::kIgnored;
}

/// `scene` has one class.
void judge(Scene& scene, Tally& tally) {
  std::ranges::stable_sort(scene.found, std::greater{}, &FoundObject::score);
  scene.found.resize(std::min(scene.found.size(), kMostJudged));
  const size_t first = tally.detections.size();
  std::vector<std::vector<Neighbour>> neighbours;
  for (const FoundObject& found : scene.found) {
    tally.detections.push_back({found.score});
    neighbours.emplace_back();
    for (size_t i = 0; i < scene.truth.size(); ++i) {
      const double value = overlap(found.box, scene.truth[i]);
      if (value >= threshold(0)) neighbours.back().push_back({i, value});
    }
  }
  std::vector<bool> taken;
  for (size_t r = 0; r < kRanges.size(); ++r) {
    tally.objects[r] += std::ranges::count_if(
        scene.truth, [&](auto& object) { return counts(object, kRanges[r]); });
    for (int t = 0; t < kThresholds; ++t) {
      taken.assign(scene.truth.size(), false);
      for (size_t i = 0; i < scene.found.size(); ++i) {
        tally.detections[first + i].outcomes[r][t] =
            match(scene.found[i], neighbours[i], scene.truth, kRanges[r], threshold(t), taken);
      }
    }
  }
}

/// The mean, over levels of recall, of the best precision at that level or beyond. `precisions` has
/// the one at each hit.
double average_precision(std::span<const double> precisions, int64_t objects) {
  double sum = 0;
  double best = 0;
  size_t hits = precisions.size();
  for (int point = kRecallPoints - 1; point >= 0; --point) {
    const double level = point * (1.0 / (kRecallPoints - 1));
    for (; hits > 0 && static_cast<double>(hits) / objects >= level; --hits) {
      best = std::max(best, precisions[hits - 1]);
    }
    sum += best;
  }
  return sum / kRecallPoints;
}

/// The detections must be sorted.
BoxScores score(const Tally& tally, size_t range) {
  BoxScores scores{tally.objects[range]};
  for (int t = 0; t < kThresholds; ++t) {
    std::vector<double> precisions;
    double judged = 0;
    for (const Judged& detection : tally.detections) {
      const Outcome outcome = detection.outcomes[range][t];
      if (outcome != Outcome::kIgnored) ++judged;
      if (outcome == Outcome::kHit) precisions.push_back((precisions.size() + 1) / judged);
    }
    const double ap = average_precision(precisions, scores.objects);
    const double recall = static_cast<double>(precisions.size()) / scores.objects;
    scores.ap += ap / kThresholds;
    scores.recall += recall / kThresholds;
    if (t == 0) std::tie(scores.ap50, scores.recall50) = std::pair(ap, recall);
    if (t == kThreshold75) scores.ap75 = ap;
  }
  return scores;
}

BoxScores mean_of(const std::map<int64_t, BoxScores>& classes) {
  BoxScores mean;
  for (const auto& [id, scores] : classes) {
    mean.objects += scores.objects;
    for (const auto measure : {&BoxScores::ap, &BoxScores::ap50, &BoxScores::ap75,
                               &BoxScores::recall, &BoxScores::recall50}) {
      mean.*measure += scores.*measure / classes.size();
    }
  }
  return mean;
}

}  // namespace

BoxMetrics measure_boxes(std::span<const Scene> scenes) {
  std::map<int64_t, Tally> tallies;
  for (const Scene& scene : scenes) {
    std::map<int64_t, Scene> by_class;
    for (const TrueObject& object : scene.truth) by_class[object.class_id].truth.push_back(object);
    for (const FoundObject& object : scene.found) by_class[object.class_id].found.push_back(object);
    for (auto& [id, part] : by_class) judge(part, tallies[id]);
  }

  std::array<std::map<int64_t, BoxScores>, kRanges.size()> scores;
  for (auto& [id, tally] : tallies) {
    std::ranges::stable_sort(tally.detections, std::greater{}, &Judged::score);
    for (size_t range = 0; range < kRanges.size(); ++range) {
      if (tally.objects[range] > 0) scores[range][id] = score(tally, range);
    }
  }
  return {
      mean_of(scores[0]), {mean_of(scores[1]), mean_of(scores[2]), mean_of(scores[3])}, scores[0]};
}

}  // namespace ferrule
