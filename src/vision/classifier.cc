#include "vision/classifier.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace ferrule {
namespace {

bool are_probabilities(const std::vector<double>& scores) {
  constexpr double kSlack = 0.01;
  // Each may have been rounded to eight bits, even if the output is float.
  const double rounding = scores.size() / 512.0;
  const auto [low, high] = std::ranges::minmax(scores);
  return low >= 0 && high <= 1 + kSlack &&
         std::abs(std::reduce(scores.begin(), scores.end()) - 1) <= kSlack + rounding;
}

void apply_softmax(std::vector<double>& scores) {
  const double high = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - high);
  const double sum = std::reduce(scores.begin(), scores.end());
  for (double& score : scores) score /= sum;
}

}  // namespace

int64_t count_classes(const Shape& output) {
  const int64_t count = element_count(output);
  require(count >= 2 && std::ranges::max(output) == count,
          "{} is not one row of class scores, as the classify decoder needs", to_string(output));
  return count;
}

std::vector<Prediction> top_classes(const Tensor& output, int64_t limit) {
  std::vector<double> scores = output.reals();
  require(std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }),
          "the model's scores include NaN or infinity");
  if (!are_probabilities(scores)) apply_softmax(scores);

  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Prediction> best(std::min(limit, std::ssize(scores)));
  std::ranges::partial_sort(order, order.begin() + std::ssize(best), {},
                            [&](int64_t id) { return std::pair(-scores[id], id); });
  for (size_t i = 0; i < best.size(); ++i) {
    best[i] = {order[i], static_cast<float>(scores[order[i]])};
  }
  return best;
}

}  // namespace ferrule
