#include "ops/pool.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "ops/common.h"

namespace ferrule {

namespace {

/// The taps, from `first` to before `end`, with which output `index` reads within the input.
std::pair<int64_t, int64_t> taps_inside(const Slide& slide, int64_t index, int64_t input) {
  const auto taps_before = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(position - slide.source(index, 0), 0);
    return std::min(ceil_div(distance, slide.dilation), slide.size);
  };
  return {taps_before(0), taps_before(input)};
}

Slide trim(Slide slide, int64_t input) {
  const int64_t first = taps_inside(slide, slide.output_extent(input) - 1, input).first;
  const int64_t end = taps_inside(slide, 0, input).second;
  if (first >= end) return slide;
  const int64_t before = std::min(first, slide.pad_before / slide.dilation);
  const int64_t after = std::min(slide.size - end, slide.pad_after / slide.dilation);
  slide.size -= before + after;
  slide.pad_before -= before * slide.dilation;
  slide.pad_after -= after * slide.dilation;
  return slide;
}

}  // namespace

Pool Pool::trimmed(const Shape& image) const {
  return {kind, {trim(window.y, image[1]), trim(window.x, image[2])}};
}

TensorType Pool::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_rank(inputs[0], 4, "input");
  const Shape& image = inputs[0].shape;
  const Shape shape{image[0], window.y.output_extent(image[1]), window.x.output_extent(image[2]),
                    image[3]};
  // Unlike a filter, a pool's window costs the file nothing, so it needs a bound of its own.
  element_count(Shape{window.y.reach(), window.x.reach()});
  return {kind == PoolKind::kMax ? inputs[0].element : arithmetic_result(inputs), shape};
}

Tensor Pool::evaluate(Tensors inputs, const TensorType& result) const {
  const std::vector<double> image = inputs[0].reals();
  const int64_t height = inputs[0].shape()[1];
  const int64_t width = inputs[0].shape()[2];
  const int64_t channels = inputs[0].shape()[3];

  std::vector<double> values;
  values.reserve(result.count());
  for_each_index(result.shape, [&](const Shape& index) {
    double largest = -std::numeric_limits<double>::infinity();
    double sum = 0;
    double count = 0;
    const auto [top, bottom] = taps_inside(window.y, index[1], height);
    const auto [left, right] = taps_inside(window.x, index[2], width);
    for (int64_t ky = top; ky < bottom; ++ky) {
      for (int64_t kx = left; kx < right; ++kx) {
        const int64_t y = window.y.source(index[1], ky);
        const int64_t x = window.x.source(index[2], kx);
        const double value = image[((index[0] * height + y) * width + x) * channels + index[3]];
        largest = std::max(largest, value);
        sum += value;
        ++count;
      }
    }
    values.push_back(kind == PoolKind::kMax ? largest : sum / std::max(count, 1.0));
  });
  return Tensor::from_reals(result, values);
}

}  // namespace ferrule
