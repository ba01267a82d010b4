#include "ops/conv.h"

#include <numeric>

#include "ops/common.h"

namespace ferrule {

void validate_convolution(Types inputs, const Window& window, int64_t groups) {
  require_inputs(inputs, 3);
  require_rank(inputs[0], 4, "input");
  require_rank(inputs[1], 4, "filter");
  const Shape& image = inputs[0].shape;
  const Shape& filter = inputs[1].shape;
  require(inputs[1].count() > 0, "the filter is empty");
  require(filter[1] == window.y.size && filter[2] == window.x.size,
          "the filter is {}x{}, but the window {}x{}", filter[1], filter[2], window.y.size,
          window.x.size);
  require(groups > 0 && filter[0] % groups == 0, "{} output channels do not form {} groups",
          filter[0], groups);
  require(image[3] == filter[3] * groups, "the input has {} channels, but the filter takes {}",
          image[3], filter[3] * groups);
  require(inputs[2].shape == Shape{filter[0]}, "the bias is {}, for {} output channels",
          to_string(inputs[2].shape), filter[0]);
}

// Doubles hold every sum of 8-bit products with 20 bits to spare, so integers accumulate exactly
// as far as any rounding to the result can tell.
Tensor convolve(Tensors inputs, const TensorType& result, const Window& window, int64_t groups,
                int64_t (Slide::*source)(int64_t index, int64_t tap) const) {
  const std::vector<double> image = inputs[0].reals();
  const std::vector<double> filter = inputs[1].reals();
  const std::vector<double> bias = inputs[2].reals();
  const int64_t height = inputs[0].shape()[1];
  const int64_t width = inputs[0].shape()[2];
  const int64_t channels = inputs[0].shape()[3];
  const int64_t depth = channels / groups;
  const int64_t outputs_per_group = result.shape[3] / groups;

  std::vector<double> values;
  values.reserve(result.count());
  for_each_index(result.shape, [&](const Shape& index) {
    const int64_t output = index[3];
    const int64_t first_channel = output / outputs_per_group * depth;
    double sum = bias[output];
    for (int64_t ky = 0; ky < window.y.size; ++ky) {
      for (int64_t kx = 0; kx < window.x.size; ++kx) {
        const int64_t y = (window.y.*source)(index[1], ky);
        const int64_t x = (window.x.*source)(index[2], kx);
        if (y < 0 || y >= height || x < 0 || x >= width) continue;
        const double* pixel = &image[((index[0] * height + y) * width + x) * channels];
        const double* tap = &filter[((output * window.y.size + ky) * window.x.size + kx) * depth];
        sum += std::transform_reduce(tap, tap + depth, pixel + first_channel, 0.0);
      }
    }
    values.push_back(sum);
  });
  return Tensor::from_reals(result, values);
}

TensorType Conv::infer(Types inputs) const {
  validate_convolution(inputs, window, groups);
  const Shape& image = inputs[0].shape;
  return {arithmetic_result(inputs),
          {image[0], window.y.output_extent(image[1]), window.x.output_extent(image[2]),
           inputs[1].shape[0]}};
}

Tensor Conv::evaluate(Tensors inputs, const TensorType& result) const {
  return convolve(inputs, result, window, groups, &Slide::source);
}

int64_t Conv::macs(Types inputs, const TensorType& result) const {
  return result.count() * window.taps() * inputs[1].shape[3];
}

}  // namespace ferrule
