#include "ops/soft_nms.h"

#include <cmath>
#include <queue>

namespace ferrule {
namespace {

struct Waiting {
  Survivor box;
  size_t compared = 0;  ///< With this many of the survivors.

  bool operator<(const Waiting& other) const {
    return box.score != other.box.score ? box.score < other.box.score : box.index > other.box.index;
  }
};

}  // namespace

std::vector<Survivor> suppress_softly(std::span<const float> boxes, std::span<const float> scores,
                                      const Suppression& rule, float sigma) {
  std::priority_queue<Waiting> queue;
  for (int32_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > rule.min_score) queue.push({{i, scores[i]}});
  }
  const auto corners = [&](const Survivor& box) { return boxes.subspan(size_t{4} * box.index, 4); };

  // Scores only fall, so a box need not be brought up to date until it is the best that waits.
  std::vector<Survivor> survivors;
  while (!queue.empty() && std::ssize(survivors) < rule.limit) {
    auto [box, compared] = queue.top();
    queue.pop();
    if (compared == survivors.size()) {
      survivors.push_back(box);
      continue;
    }
    bool hidden = false;
    for (; compared < survivors.size() && !hidden; ++compared) {
      const float overlap = iou(corners(box), corners(survivors[compared]));
      hidden = overlap > rule.max_iou;
      if (sigma > 0) box.score *= std::exp(-overlap * overlap / (2 * sigma));
    }
    if (!hidden && box.score > rule.min_score) queue.push({box, compared});
  }
  return survivors;
}

}  // namespace ferrule
