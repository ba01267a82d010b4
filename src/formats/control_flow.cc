#include "formats/control_flow.h"

#include <algorithm>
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

Results while_loop(const Operands& t, const std::shared_ptr<const Block>& condition,
                   const Block& body, const std::vector<bool>& unchanged) {
  // What the body leaves alone is often weights, or a whole sequence, and need not be copied.
  std::vector<Tensor> fixed = constants_from(t, 0);
  const auto changing = std::make_shared<Block>(body);
  changing->results.clear();
  std::vector<size_t> carried;
  for (size_t i = 0; i < fixed.size(); ++i) {
    if (unchanged[i]) continue;
    fixed[i] = {};
    carried.push_back(i);
    changing->results.push_back(body.results[i]);
  }
  const Results last =
      t.interlude("loop", [carried, goes_on = Callee(condition, fixed),
                           step = Callee(changing, fixed)](Tensors inputs, Caller& caller) {
        std::vector<Tensor> values(inputs.begin(), inputs.end());
        std::vector<Tensor> results(carried.size());
        std::ranges::transform(carried, results.begin(), [&](size_t i) { return values[i]; });
        while (is_true(goes_on(caller, values).front())) {
          caller.iterate(1);
          results = step(caller, values);
          for (size_t i = 0; i < carried.size(); ++i) values[carried[i]] = results[i];
        }
        return results;
      });
  Results results = t.nodes();
  for (size_t i = 0; i < carried.size(); ++i) results[carried[i]] = last[i];
  return results;
}

}  // namespace ferrule
