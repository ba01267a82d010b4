#include "ops/pool.h"

#include <algorithm>
#include <limits>

#include "ops/common.h"

namespace ferrule {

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
    for (int64_t ky = 0; ky < window.y.size; ++ky) {
      for (int64_t kx = 0; kx < window.x.size; ++kx) {
        const int64_t y = window.y.source(index[1], ky);
        const int64_t x = window.x.source(index[2], kx);
        if (y < 0 || y >= height || x < 0 || x >= width) continue;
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
