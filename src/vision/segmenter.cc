#include "vision/segmenter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "base/error.h"
#include "vision/scores.h"

namespace ferrule {
namespace {

struct ScoreMap {
  ImageSize size;
  int64_t channels = 0;
  int64_t cell_stride = 0;
  int64_t channel_stride = 0;
};

ScoreMap find_map(const TensorType& output, ImageSize input) {
  const Shape s = with_rank(output.shape, 4);
  require(s.size() == 4 && s[0] == 1 && output.rank() >= 2 && output.count() > 0,
          "{} is not one map of classes, as the segment decoder needs", to_string(output.shape));
  const auto distortion = [&](const ScoreMap& map) {
    return std::abs(std::log(static_cast<double>(map.size.width) * input.height /
                             (static_cast<double>(map.size.height) * input.width)));
  };
  const ScoreMap map = std::ranges::min(ScoreMap{{s[3], s[2]}, s[1], 1, s[2] * s[3]},
                                        ScoreMap{{s[2], s[1]}, s[3], s[3], 1}, {}, distortion);
  constexpr double kMaxDistortion = 0.25;  // Strides round each side up.
  require(distortion(map) <= kMaxDistortion && map.size.width * map.size.height > 1,
          "{} is no map of a {}x{} input", to_string(output.shape), input.width, input.height);
  require(map.channels <= ClassMask::kIgnored, "{} classes are over the limit of {} for a mask",
          map.channels, ClassMask::kIgnored);
  if (map.channels > 1) require_scores(output);
  return map;
}

/// The two cells of a map that a pixel of the image lies between, along one axis.
struct Between {
  int64_t first;
  int64_t second;
  float weight;  ///< The second's.

  int64_t nearest() const { return weight < 0.5F ? first : second; }
};

std::vector<Between> cells_along(const AxisFraming& axis, int64_t input, int64_t cells) {
  std::vector<Between> result;
  for (int64_t i = 0; i < axis.source; ++i) {
    const double position =
        std::clamp<double>(axis.to_input(i + 0.5) * cells / input - 0.5, 0, cells - 1);
    const auto first = static_cast<int64_t>(position);
    result.push_back({first, std::min(first + 1, cells - 1), static_cast<float>(position - first)});
  }
  return result;
}

/// Makes a mask of the image from `class_at(row, column)`.
template <class ClassAt>
ClassMask resample(const ScoreMap& map, ImageSize input, const Framing& framing, ClassAt class_at) {
  ClassMask mask{{framing.x.source, framing.y.source}};
  mask.classes.reserve(mask.size.width * mask.size.height);
  const std::vector<Between> columns = cells_along(framing.x, input.width, map.size.width);
  for (const Between& row : cells_along(framing.y, input.height, map.size.height)) {
    for (const Between& column : columns) mask.classes.push_back(class_at(row, column));
  }
  return mask;
}

template <class Value>
float interpolate(const Between& row, const Between& column, Value value) {
  const auto across = [&](int64_t y) {
    return value(y, column.first) * (1 - column.weight) + value(y, column.second) * column.weight;
  };
  return across(row.first) * (1 - row.weight) + across(row.second) * row.weight;
}

template <class Score>
uint8_t best_class(int64_t classes, Score score) {
  uint8_t best = 0;
  float highest = -std::numeric_limits<float>::infinity();
  for (int64_t id = 0; id < classes; ++id) {
    const float value = score(id);
    if (value > highest) std::tie(highest, best) = std::pair(value, id);
  }
  return best;
}

template <class T>
ClassMask from_scores(const T* scores, const ScoreMap& map, ImageSize input,
                      const Framing& framing) {
  const int64_t width = map.size.width;
  const auto score = [&](int64_t cell, int64_t id) {
    return static_cast<float>(scores[cell * map.cell_stride + id * map.channel_stride]);
  };
  std::vector<uint8_t> winners(width * map.size.height);
  for (int64_t cell = 0; cell < std::ssize(winners); ++cell) {
    winners[cell] = best_class(map.channels, [&](int64_t id) { return score(cell, id); });
  }
  return resample(map, input, framing, [&](const Between& row, const Between& column) {
    // A class that wins at all four corners wins between them, which spares nearly all the work.
    const uint8_t* above = &winners[row.first * width];
    const uint8_t* below = &winners[row.second * width];
    const uint8_t id = above[column.first];
    if (id == above[column.second] && id == below[column.first] && id == below[column.second]) {
      return id;
    }
    return best_class(map.channels, [&](int64_t rival) {
      return interpolate(row, column, [&](auto y, auto x) { return score(y * width + x, rival); });
    });
  });
}

ClassMask from_one_channel(const Tensor& output, const ScoreMap& map, ImageSize input,
                           const Framing& framing) {
  const std::vector<double> values = output.reals();
  const auto value = [&](int64_t y, int64_t x) { return values[y * map.size.width + x]; };
  if (std::ranges::all_of(values, [](double v) {
        return v >= 0 && v <= ClassMask::kIgnored && v == std::round(v);
      })) {
    return resample(map, input, framing, [&](const Between& row, const Between& column) {
      return static_cast<uint8_t>(value(row.nearest(), column.nearest()));
    });
  }
  require(output.type().element.real(), "a mask's classes must be from 0 to {}",
          ClassMask::kIgnored);
  const bool logits = std::ranges::any_of(values, [](double v) { return v < -0.01 || v > 1.01; });
  return resample(map, input, framing, [&](const Between& row, const Between& column) {
    return interpolate(row, column, value) > (logits ? 0 : 0.5F);
  });
}

}  // namespace

int64_t count_segment_classes(const TensorType& output, ImageSize input) {
  const int64_t channels = find_map(output, input).channels;
  return channels > 1 ? channels : 0;
}

ClassMask segment(const Tensor& output, ImageSize input, const Framing& framing) {
  const ScoreMap map = find_map(output.type(), input);
  if (map.channels == 1) return from_one_channel(output, map, input, framing);
  return visit_stored(output,
                      [&](const auto* scores) { return from_scores(scores, map, input, framing); });
}

std::vector<Prediction> class_shares(const ClassMask& mask) {
  std::array<int64_t, ClassMask::kIgnored + 1> pixels{};
  for (const uint8_t id : mask.classes) ++pixels[id];
  std::vector<Prediction> shares;
  for (int id = 0; id < ClassMask::kIgnored; ++id) {
    if (pixels[id] > 0)
      shares.push_back({id, static_cast<float>(pixels[id]) / mask.classes.size()});
  }
  std::ranges::stable_sort(shares, std::greater{}, &Prediction::score);
  return shares;
}

}  // namespace ferrule
