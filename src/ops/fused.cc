#include "ops/fused.h"

#include <array>

#include "ops/common.h"
#include "ops/elementwise.h"

namespace ferrule {
namespace {

constexpr size_t kConvInputs = 3;

TensorType infer_stages(const std::vector<Stage>& stages, TensorType type, Types inputs) {
  for (const Stage& stage : stages) {
    require(stage.op.infer(stage.arguments(type, inputs)).shape == type.shape,
            "a stage changes the shape");
    type.element = stage.result;
  }
  return type;
}

Tensor evaluate_stages(const std::vector<Stage>& stages, Tensor value, Tensors inputs) {
  for (const Stage& stage : stages) {
    value = stage.op.evaluate(stage.arguments(value, inputs), {stage.result, value.shape()});
  }
  return value;
}

}  // namespace

TensorType Chain::infer(Types inputs) const {
  require(!inputs.empty() && !stages.empty(), "is empty");
  return infer_stages(stages, inputs[0], inputs);
}

Tensor Chain::evaluate(Tensors inputs, const TensorType& /*result*/) const {
  return evaluate_stages(stages, inputs[0], inputs);
}

TensorType FusedConv::infer(Types inputs) const {
  require(!zero_point || (*zero_point < inputs.size() && inputs[*zero_point].rank() == 0),
          "the zero point is not a scalar");
  const Shape shape = conv.infer(inputs.first(std::min(kConvInputs, inputs.size()))).shape;
  return infer_stages(epilogue, {conv_result, shape}, inputs);
}

Tensor FusedConv::evaluate(Tensors inputs, const TensorType& result) const {
  std::array operands{inputs[0], inputs[1], inputs[2]};
  if (zero_point) {
    operands[0] = Binary{BinaryKind::kSub}.evaluate(std::array{inputs[0], inputs[*zero_point]},
                                                    {{DType::kI32}, inputs[0].shape()});
  }
  return evaluate_stages(epilogue, conv.evaluate(operands, {conv_result, result.shape}), inputs);
}

}  // namespace ferrule
