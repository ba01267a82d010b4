#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "ops/common.h"

namespace ferrule {

std::vector<Sample> Resize::samples(const Sampling& sampling, int64_t input_extent) const {
  // A position that is whole in exact arithmetic must not fall to the wrong side of its pixel.
  constexpr double kRoundingError = 1e-9;
  std::vector<Sample> result;
  for (int64_t i = 0; i < sampling.extent; ++i) {
    double position = static_cast<double>(i) * sampling.step + sampling.origin;
    if (interpolation == Interpolation::kFloor) position = std::floor(position + kRoundingError);
    if (interpolation == Interpolation::kCeil) position = std::ceil(position - kRoundingError);
    position = std::clamp(position, 0.0, static_cast<double>(input_extent - 1));
    result.push_back({static_cast<int64_t>(position), static_cast<int64_t>(std::ceil(position)),
                      position - std::floor(position)});
  }
  return result;
}

TensorType Resize::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_rank(inputs[0], 4, "input");
  const Shape& image = inputs[0].shape;
  require(image[1] > 0 && image[2] > 0 && y.extent > 0 && x.extent > 0,
          "cannot resize {}x{} to {}x{}", image[1], image[2], y.extent, x.extent);
  require(std::isfinite(y.step + y.origin + x.step + x.origin), "the scale is not a finite number");
  return {nearest() ? inputs[0].element : arithmetic_result(inputs),
          {image[0], y.extent, x.extent, image[3]}};
}

Tensor Resize::evaluate(Tensors inputs, const TensorType& result) const {
  const std::vector<double> image = inputs[0].reals();
  const Shape& shape = inputs[0].shape();
  const std::vector<Sample> rows = samples(y, shape[1]);
  const std::vector<Sample> columns = samples(x, shape[2]);
  const auto blend = [](const Sample& sample, auto value_at) {
    const double first = value_at(sample.first);
    return sample.share == 0 ? first : std::lerp(first, value_at(sample.second), sample.share);
  };

  std::vector<double> values;
  values.reserve(result.count());
  for_each_index(result.shape, [&](const Shape& index) {
    values.push_back(blend(rows[index[1]], [&](int64_t row) {
      return blend(columns[index[2]], [&](int64_t column) {
        return image[((index[0] * shape[1] + row) * shape[2] + column) * shape[3] + index[3]];
      });
    }));
  });
  return Tensor::from_reals(result, values);
}

}  // namespace ferrule
