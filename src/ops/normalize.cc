#include "ops/normalize.h"

#include <cmath>
#include <numeric>

#include "ops/common.h"

namespace ferrule {

TensorType Normalize::infer(Types inputs) const {
  require_inputs(inputs, 1);
  require_axis(axis, inputs[0].rank());
  require(inputs[0].element.real(), "takes real numbers, not {}", to_string(inputs[0]));
  return {arithmetic_result(inputs), inputs[0].shape};
}

Tensor Normalize::evaluate(Tensors inputs, const TensorType& result) const {
  std::vector<double> values = inputs[0].reals();
  const int64_t length = element_count(std::span(result.shape).subspan(axis));
  const auto count = static_cast<double>(length);
  for (size_t start = 0; start < values.size(); start += length) {
    const std::span row = std::span(values).subspan(start, length);
    const double mean = centre ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0.0;
    for (double& value : row) value -= mean;
    const double variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / count;
    for (double& value : row) value /= std::sqrt(variance + epsilon);
  }
  return Tensor::from_reals(result, values);
}

}  // namespace ferrule
