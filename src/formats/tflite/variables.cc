#include "formats/tflite/variables.h"

#include <array>

#include "base/error.h"
#include "formats/tflite/import.h"
#include "ops/movement.h"

namespace ferrule::tflite {

Variables::Variables(const ModelInfo& model, std::span<const size_t> subgraphs) {
  int64_t bytes = 0;
  for (const size_t index : subgraphs) {
    const SubgraphInfo& graph = model.subgraphs[index];
    for (const OperatorInfo& op : graph.operators) {
      if (op.op == "VAR_HANDLE" && resources.emplace(op.options.variable, size()).second) {
        initial.emplace_back(TensorType{{}, {0}});
        names.push_back(op.options.variable);
      }
    }
    for (const TensorInfo& tensor : graph.tensors) {
      if (!tensor.variable) continue;
      const TensorType type{element_of(tensor), tensor.shape};
      with_context(fmt::format("variable '{}'", tensor.name), [&] {
        validate(type);
        require(!type.quant().per_channel(), "has more than one scale");
        bytes += type.bytes();
        require(bytes <= kMaxFileBytes, "is over the limit of {} bytes of state", kMaxFileBytes);
      });
      const Tensor zero = Tensor::from_reals({type.element}, std::array{0.0});
      tensors.emplace(&tensor, size());
      names.push_back(fmt::format("tensor {} of {}", &tensor - graph.tensors.data(), index));
      initial.push_back(Broadcast{type.shape}.evaluate({&zero, 1}, type));
    }
  }
}

}  // namespace ferrule::tflite
