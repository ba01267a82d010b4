#include "ops/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/common.h"

namespace ferrule {
namespace {

struct Tap {
  int64_t index;
  double weight;
};
using Taps = std::vector<Tap>;

/// Brings a finite position back into the image, unless zeros lie outside it.
double fold(double position, int64_t extent, SamplePoints::Outside outside) {
  using enum SamplePoints::Outside;
  const auto last = static_cast<double>(extent - 1);
  if (outside == kZero) return position;
  if (outside == kEdge || extent == 1) return std::clamp(position, 0.0, last);
  const double margin = outside == kMirrorAtEdge ? 0.5 : 0;
  return std::fabs(std::remainder(position + margin, 2 * (last + 2 * margin))) - margin;
}

/// The pixels along one axis that make up the sample at `position`.
void find_taps(const SamplePoints& op, double position, int64_t extent, Taps& taps) {
  using enum SamplePoints::Filter;
  taps.clear();
  if (extent == 0 || std::isnan(position)) return;
  position = std::clamp<double>(position, -2 * kMaxElements, 2 * kMaxElements);
  const int count = op.filter == kNearest ? 1 : op.filter == kLinear ? 2 : 4;
  const double first = op.filter == kNearest ? std::rint(position)
                                             : std::floor(position) - (op.filter == kCubic ? 1 : 0);
  for (int i = 0; i < count; ++i) {
    const auto index = static_cast<int64_t>(fold(first + i, extent, op.outside));
    const double distance = first + i - position;
    const double weight = op.filter == kNearest  ? 1
                          : op.filter == kLinear ? linear_weight(distance)
                                                 : cubic_weight(distance, -0.75);
    if (index >= 0 && index < extent) taps.push_back({index, weight});
  }
}

/// Calls `visit(pixel, weight)` for each combination of one tap from every axis.
template <class Visit>
void for_each_tap(std::span<const Taps> axes, const int64_t* extents, Tap so_far,
                  const Visit& visit) {
  if (axes.empty()) return visit(so_far.index, so_far.weight);
  for (const Tap& tap : axes.front()) {
    for_each_tap(axes.subspan(1), extents + 1,
                 {so_far.index * *extents + tap.index, so_far.weight * tap.weight}, visit);
  }
}

/// One side of a region, cut into bins.
struct Side {
  double start;
  double bin;
  int64_t samples;

  Side(const RoiAlign& op, double from, double to, int64_t bins) : start(from) {
    bin = (op.least_side > 0 ? std::max(to - from, op.least_side) : to - from) /
          static_cast<double>(bins);
    const double wanted =
        op.samples > 0 ? static_cast<double>(op.samples) : std::ceil(static_cast<float>(bin));
    require(std::isfinite(bin) && wanted <= RoiAlign::kMaxSamples,
            "a region from {} to {} is too large", from, to);
    samples = static_cast<int64_t>(std::max(wanted, 0.0));
  }

  /// Two taps for each sample of the bin `index`. Samples well outside the image weigh nothing.
  Taps taps(int64_t index, int64_t extent) const {
    Taps all;
    for (int64_t i = 0; i < samples; ++i) {
      const double within = (static_cast<double>(i) + 0.5) / static_cast<double>(samples);
      const double position = start + (static_cast<double>(index) + within) * bin;
      const double weight = position < -1 || position > static_cast<double>(extent) ? 0 : 1;
      const double inside = fold(position, extent, SamplePoints::Outside::kEdge);
      const double share = inside - std::floor(inside);
      all.push_back({static_cast<int64_t>(inside), weight * (1 - share)});
      all.push_back({static_cast<int64_t>(std::ceil(inside)), weight * share});
    }
    return all;
  }
};

}  // namespace

double linear_weight(double distance) { return std::max(1 - std::fabs(distance), 0.0); }

double cubic_weight(double distance, double slope) {
  const double x = std::fabs(distance);
  if (x <= 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
  return x < 2 ? slope * (x - 1) * (x - 2) * (x - 2) : 0;
}

TensorType SamplePoints::infer(Types inputs) const {
  require_inputs(inputs, 2);
  require_rank(inputs[1], 3, "list of points");
  const Shape& image = inputs[0].shape;
  const Shape& points = inputs[1].shape;
  require(points[2] + 2 == std::ssize(image) && points[0] == image[0],
          "points of {} do not fit an image of {}", to_string(points), to_string(image));
  return {{}, {image[0], points[1], image.back()}};
}

Tensor SamplePoints::evaluate(Tensors inputs, const TensorType& result) const {
  const std::vector<double> image = inputs[0].reals();
  const std::vector<double> points = inputs[1].reals();
  const int64_t* extents = &inputs[0].shape()[1];
  const int64_t channels = result.shape[2];
  std::vector<Taps> axes(inputs[0].type().rank() - 2);
  std::vector<double> values(result.count());
  for (int64_t point = 0; point * channels < std::ssize(values); ++point) {
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      find_taps(*this, points[point * axes.size() + axis], extents[axis], axes[axis]);
    }
    for_each_tap(axes, extents, {point / result.shape[1], 1}, [&](int64_t pixel, double weight) {
      for (int64_t c = 0; c < channels; ++c)
        values[point * channels + c] += weight * image[pixel * channels + c];
    });
  }
  return Tensor::from_reals(result, values);
}

TensorType RoiAlign::infer(Types inputs) const {
  require_inputs(inputs, 3);
  require_rank(inputs[0], 4, "input");
  require_indices(inputs[2]);
  require(inputs[0].count() > 0, "the image is empty");
  require(inputs[1].shape == Shape{inputs[2].count(), 4}, "the regions are {}, for {} indices",
          to_string(inputs[1].shape), inputs[2].count());
  require(samples >= 0 && samples <= kMaxSamples, "{} samples are outside 0 to {}", samples,
          kMaxSamples);
  return {{}, {inputs[2].count(), height, width, inputs[0].shape[3]}};
}

Tensor RoiAlign::evaluate(Tensors inputs, const TensorType& result) const {
  const std::vector<double> image = inputs[0].reals();
  const std::vector<double> regions = inputs[1].reals();
  const std::vector<int64_t> owners = inputs[2].integers();
  const Shape& shape = inputs[0].shape();
  std::vector<double> values;
  for_each_index({result.shape[0], height, width}, [&](const Shape& index) {
    const double* box = &regions[4 * index[0]];
    const std::array axes{Side(*this, box[1], box[3], height).taps(index[1], shape[1]),
                          Side(*this, box[0], box[2], width).taps(index[2], shape[2])};
    const double count = static_cast<double>(axes[0].size() * axes[1].size()) / 4;
    values.resize(values.size() + shape[3],
                  maximum && count > 0 ? -std::numeric_limits<double>::infinity() : 0);
    const std::span bin = std::span(values).last(shape[3]);
    for_each_tap(axes, &shape[1], {resolve_index(owners[index[0]], shape[0]), 1},
                 [&](int64_t pixel, double weight) {
                   for (int64_t c = 0; c < shape[3]; ++c) {
                     const double term = weight * image[pixel * shape[3] + c];
                     bin[c] = maximum ? std::max(bin[c], term) : bin[c] + term / count;
                   }
                 });
  });
  return Tensor::from_reals(result, values);
}

int64_t RoiAlign::macs(Types /*inputs*/, const TensorType& result) const {
  return result.count() * 4 * std::max<int64_t>(samples * samples, 1);
}

}  // namespace ferrule
