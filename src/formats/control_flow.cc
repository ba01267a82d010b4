#include "formats/control_flow.h"

#include <utility>

#include "base/error.h"
#include "formats/assembler.h"

namespace ferrule {
namespace {

Results invoke_from(const Operands& operands, size_t first,
                    const std::shared_ptr<const Block>& block) {
  std::vector<NodeId> arguments;
  for (size_t i = first; i < operands.input_count(); ++i) arguments.push_back(operands.node(i));
  const Callee callee(block, constants_from(operands, first));
  if (auto results = operands.assembler().add_inline(*block, arguments)) return *results;
  return operands.interlude("call", [=](Tensors inputs, Caller& caller) {
    return callee(caller, inputs.subspan(first));
  });
}

}  // namespace

Callee::Callee(std::shared_ptr<const Block> block, const std::vector<Tensor>& fixed) {
  require(block->parameters.size() == fixed.size(), "a subgraph takes {} inputs, but is given {}",
          block->parameters.size(), fixed.size());
  routine_ = make_routine(std::move(block), fixed);
  for (size_t i = 0; i < fixed.size(); ++i) {
    if (!fixed[i]) passed_.push_back(i);
  }
}

std::vector<Tensor> Callee::operator()(Caller& caller, Tensors arguments) const {
  std::vector<Tensor> passed;
  passed.reserve(passed_.size());
  for (const size_t index : passed_) passed.push_back(arguments[index]);
  return caller.call(routine_, passed);
}

std::optional<std::vector<TensorType>> Callee::result_types(Tensors arguments) const {
  std::vector<TensorType> types;
  types.reserve(passed_.size());
  for (const size_t index : passed_) types.push_back(arguments[index].type());
  const Segment segment = routine_->specialize(types, {});
  if (segment.sequel) return {};
  return segment.output_types();
}

std::vector<Tensor> constants_from(const Operands& operands, size_t first) {
  std::vector<Tensor> constants;
  for (size_t i = first; i < operands.input_count(); ++i) {
    constants.push_back(operands.is_constant(i) ? operands.constant(i) : Tensor{});
  }
  return constants;
}

bool is_true(const Tensor& condition) {
  require(condition.type().count() == 1, "the condition has the shape {}, but must be one value",
          to_string(condition.shape()));
  return condition.reals().front() != 0;
}

Results invoke(const Operands& operands, const std::shared_ptr<const Block>& block) {
  return invoke_from(operands, 0, block);
}

Results branch(const Operands& operands, const std::shared_ptr<const Block>& if_true,
               const std::shared_ptr<const Block>& if_false) {
  if (operands.is_constant(0)) {
    return invoke_from(operands, 1, is_true(operands.constant(0)) ? if_true : if_false);
  }
  const std::vector<Tensor> fixed = constants_from(operands, 1);
  return operands.interlude("branch", [yes = Callee(if_true, fixed), no = Callee(if_false, fixed)](
                                          Tensors inputs, Caller& caller) {
    return (is_true(inputs[0]) ? yes : no)(caller, inputs.subspan(1));
  });
}

}  // namespace ferrule
