#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/importer.h"

// A graph or subgraph of a file in the form that all formats share, before any shape is known.

namespace ferrule {

/// Indexes `Block::values`.
using ValueId = int32_t;

struct Value {
  std::string name;
  /// Loads it, if the file holds its elements.
  std::function<Tensor()> load;
};

struct Instruction {
  /// Empty for bookkeeping, which must add no node.
  std::optional<Layer> layer;
  std::vector<std::optional<ValueId>> inputs;
  std::vector<ValueId> outputs;
  /// May give fewer results than there are outputs, if nothing reads the others.
  std::function<Results(const Operands&)> translate;
};

/// Each value is loaded, a parameter, or written by one instruction before any reads it. What a
/// subgraph uses from around it is among its parameters.
struct Block {
  std::vector<Value> values;
  std::vector<ValueId> parameters;
  std::vector<Instruction> instructions;
  std::vector<ValueId> results;

  ValueId add_value(std::string name, std::function<Tensor()> load = {}) {
    values.push_back({std::move(name), std::move(load)});
    return static_cast<ValueId>(values.size() - 1);
  }
};

/// `block` as a routine. Each tensor in `fixed` that is not empty is built in as the parameter at
/// its position, and the other parameters are the routine's arguments.
std::shared_ptr<const Routine> make_routine(std::shared_ptr<const Block> block, Tensors fixed = {});

/// Keeps a small file whose functions or subgraphs multiply from asking for a huge model.
class SizeBudget {
 public:
  /// Counts layers, their operands, and the numbers in their attributes.
  static constexpr size_t kLimit = size_t{1} << 22;

  void spend(size_t items);

 private:
  size_t spent_ = 0;
};

}  // namespace ferrule
