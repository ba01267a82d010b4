#include "ops/nms.h"

#include <algorithm>

#include "base/error.h"

namespace ferrule {
namespace {

constexpr int64_t kMaxComparisons = int64_t{1} << 30;

struct Corners {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

Corners corners_of(std::span<const float> box) {
  return {std::min(box[0], box[2]), std::min(box[1], box[3]), std::max(box[0], box[2]),
          std::max(box[1], box[3])};
}

float overlap(const Corners& a, const Corners& b) {
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  if (std::min(height, width) <= 0) return 0;
  return height * width / (a.area() + b.area() - height * width);
}

struct Candidate {
  float score;
  int32_t index;
};

}  // namespace

float iou(std::span<const float> a, std::span<const float> b) {
  return overlap(corners_of(a), corners_of(b));
}

std::vector<int64_t> suppress(std::span<const float> boxes, const float* scores,
                              int64_t score_stride, const Suppression& rule) {
  std::vector<Candidate> heap;
  for (int32_t i = 0; i < std::ssize(boxes) / 4; ++i) {
    const float score = scores[i * score_stride];
    if (score > rule.min_score) heap.push_back({score, i});
  }
  // A heap orders only as many candidates as it takes to reach the limit.
  const auto worse = [](const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score < b.score : a.index > b.index;
  };
  std::ranges::make_heap(heap, worse);

  std::vector<int64_t> survivors;
  std::vector<Corners> kept;
  int64_t comparisons = 0;
  for (; !heap.empty() && std::ssize(kept) < rule.limit; heap.pop_back()) {
    comparisons += std::ssize(kept);
    require(comparisons <= kMaxComparisons, "suppression is over the limit of {} pairs of boxes",
            kMaxComparisons);
    std::ranges::pop_heap(heap, worse);
    const int64_t index = heap.back().index;
    const Corners box = corners_of(boxes.subspan(4 * index, 4));
    const auto hides = [&](const Corners& better) { return overlap(better, box) > rule.max_iou; };
    if (std::ranges::any_of(kept, hides)) continue;
    kept.push_back(box);
    survivors.push_back(index);
  }
  return survivors;
}

}  // namespace ferrule
