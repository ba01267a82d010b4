#include <array>

#include "ops/attention.h"
#include "ops/common.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/reduce.h"

namespace ferrule {
namespace {

TensorType scores_of(const TensorType& queries, const TensorType& keys) {
  return {{}, MatMul{}.infer(std::array{queries, keys}).shape};
}

}  // namespace

TensorType Attention::infer(Types inputs) const {
  if (inputs.size() != 4) require_inputs(inputs, 3);
  const TensorType scores = scores_of(inputs[0], inputs[1]);
  if (inputs.size() == 4) {
    require(broadcast(scores.shape, inputs[3].shape) == scores.shape,
            "a mask of {} does not fit scores of {}", to_string(inputs[3].shape),
            to_string(scores.shape));
  }
  return MatMul{}.infer(std::array{scores, inputs[2]});
}

Tensor Attention::evaluate(Tensors inputs, const TensorType& result) const {
  const TensorType type = scores_of(inputs[0].type(), inputs[1].type());
  Tensor scores = MatMul{}.evaluate(inputs.first(2), type);
  for (float& score : scores.values<float>()) score *= scale;
  if (inputs.size() == 4) {
    scores = Binary{BinaryKind::kAdd}.evaluate(std::array{scores, inputs[3]}, type);
  }
  scores = Softmax{static_cast<int>(type.rank()) - 1}.evaluate({&scores, 1}, type);
  return MatMul{}.evaluate(std::array{scores, inputs[2]}, result);
}

int64_t Attention::macs(Types inputs, const TensorType& result) const {
  const TensorType scores = scores_of(inputs[0], inputs[1]);
  return scores.count() * inputs[0].shape.back() + result.count() * scores.shape.back();
}

}  // namespace ferrule
