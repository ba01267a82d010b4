#include "ops/fused.h"

#include "ops/common.h"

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
  const Shape shape = conv.infer(inputs.first(std::min(kConvInputs, inputs.size()))).shape;
  return infer_stages(epilogue, {conv_result, shape}, inputs);
}

Tensor FusedConv::evaluate(Tensors inputs, const TensorType& result) const {
  return evaluate_stages(
      epilogue, conv.evaluate(inputs.first(kConvInputs), {conv_result, result.shape}), inputs);
}

}  // namespace ferrule
