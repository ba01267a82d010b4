#include "ops/conv_transpose.h"

#include "ops/common.h"
#include "ops/conv.h"

namespace ferrule {

TensorType ConvTranspose::infer(Types inputs) const {
  validate_convolution(inputs, window, groups);
  const Shape& image = inputs[0].shape;
  return {arithmetic_result(inputs),
          {image[0], window.y.transposed_extent(image[1]), window.x.transposed_extent(image[2]),
           inputs[1].shape[0]}};
}

Tensor ConvTranspose::evaluate(Tensors inputs, const TensorType& result) const {
  return convolve(inputs, result, window, groups, &Slide::transposed_source);
}

int64_t ConvTranspose::macs(Types inputs, const TensorType& /*result*/) const {
  return inputs[0].count() * (inputs[1].count() / inputs[0].shape[3]);
}

}  // namespace ferrule
