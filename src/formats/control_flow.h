#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "formats/block.h"

// Calls, branches and loops, which all formats share.

namespace ferrule {

/// A block for an interlude to call. Its constant arguments are built in, so that weights from
/// around it are packed once.
class Callee {
 public:
  /// `fixed` has a tensor for each parameter, which is empty unless every call passes just that.
  Callee(std::shared_ptr<const Block> block, const std::vector<Tensor>& fixed);

  /// Takes all the arguments, the fixed ones too.
  std::vector<Tensor> operator()(Caller& caller, Tensors arguments) const;

  /// What a call would give, unless that depends on data.
  std::optional<std::vector<TensorType>> result_types(Tensors arguments) const;

 private:
  std::shared_ptr<const Routine> routine_;
  std::vector<size_t> passed_;
};

/// For each operand from `first` on, its value if it is a constant, and else an empty tensor.
std::vector<Tensor> constants_from(const Operands& operands, size_t first);

/// Throws unless `condition` has one element.
bool is_true(const Tensor& condition);

/// Runs `block` on the operands, within the graph if it can be.
Results invoke(const Operands& operands, const std::shared_ptr<const Block>& block);

/// Runs one block or the other, by the first operand, on the other operands.
Results branch(const Operands& operands, const std::shared_ptr<const Block>& if_true,
               const std::shared_ptr<const Block>& if_false);

/// Replaces the operands by the results of `body` for as long as `condition` holds for them.
/// `unchanged` marks the results that are just the parameter at the same position.
Results while_loop(const Operands& t, const std::shared_ptr<const Block>& condition,
                   const Block& body, const std::vector<bool>& unchanged);

}  // namespace ferrule
