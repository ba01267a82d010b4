#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/planner.h"
#include "ops/fused.h"

namespace ferrule::cpu {

/// Whether a stage kernel computes the pointwise `op` from and to these types.
bool has_stage_kernel(const Op& op, Types inputs, const Element& result);

/// The stages of a Chain or an epilogue, as kernels. They run one after the other over a tile that
/// stays in the first-level cache, so that each operator is written once, whatever precedes it.
class StageProgram {
 public:
  /// `inputs` are those of the node, and `first` is the type of the running value.
  StageProgram(const Planner& planner, std::span<const Stage> stages, Element first, Types inputs);

  bool empty() const { return stages_.empty(); }
  /// The inputs of the node that the stages take as operands, in the order in which `run` wants
  /// them.
  const std::vector<size_t>& operands() const { return operands_; }
  /// Whether every value has elements of one size, so that it can work in place.
  bool keeps_size() const { return keeps_size_; }
  /// The size of the largest element that the running value has.
  int64_t widest() const { return widest_; }
  /// "silu+add".
  const std::string& name() const { return name_; }

  int64_t scratch_bytes(int64_t elements) const { return keeps_size_ ? 0 : 2 * widest_ * elements; }
  void run(Rows input, const Operand* operands, Rows output, int64_t rows, int64_t count,
           std::byte* scratch) const;

 private:
  struct Compiled {
    Kernel<StageArgs> kernel = nullptr;
    StageConstants constants;
    int64_t result_size = 0;
    bool has_operand = false;
    bool operand_first = false;
  };

  std::vector<Compiled> stages_;
  std::vector<size_t> operands_;
  bool keeps_size_ = true;
  int64_t widest_ = 0;
  std::string name_;
};

/// An input of the current node, broadcast to `output` and arranged so that wherever `run` bytes of
/// the output adjoin, so do its own elements; or, if `may_repeat`, they are all the same.
View streamed_input(Planner& planner, size_t index, const View& output, const Layout& layout,
                    int64_t run, bool may_repeat);

}  // namespace ferrule::cpu
