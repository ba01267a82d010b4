#include "formats/block.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "formats/assembler.h"
#include "ops/movement.h"

namespace ferrule {
namespace {

/// A block, and what all the routines made from it share.
struct Script {
  Script(std::shared_ptr<const Block> source, bool consults)
      : block(std::move(source)), reads_until(block->values.size()), may_consult(consults) {
    for (size_t i = 0; i < block->instructions.size(); ++i) {
      for (const std::optional<ValueId>& input : block->instructions[i].inputs) {
        if (input) reads_until[*input] = i + 1;
      }
    }
    for (const ValueId result : block->results) {
      reads_until[result] = block->instructions.size() + 1;
    }
  }

  bool needed_from(size_t position, ValueId value) const { return reads_until[value] > position; }

  std::shared_ptr<const Block> block;
  std::vector<size_t> reads_until;
  /// Only an instruction on its own is built for the values of its operands, so that a new value
  /// costs a plan for that instruction, and not for the whole model.
  bool may_consult;
};

/// Where a routine starts in its block, and with which values.
struct Start {
  size_t position = 0;
  std::map<ValueId, Tensor> constants;
  std::vector<ValueId> arguments;
  /// Whether the first instruction has had its interlude, whose results follow `arguments`.
  bool resumed = false;
  /// The arguments that come as they were before a layer transposed them.
  std::map<ValueId, std::pair<Layer, Transpose>> untransposed;
};

class BlockRoutine final : public Routine {
 public:
  BlockRoutine(std::shared_ptr<const Script> script, Start start)
      : script_(std::move(script)), start_(std::move(start)) {}

  Segment specialize(Types types, Tensors values) const override;

 private:
  std::shared_ptr<const Script> script_;
  Start start_;
};

std::shared_ptr<const Routine> routine_of(std::shared_ptr<const Block> block, Tensors fixed,
                                          bool may_consult) {
  Start start;
  for (size_t i = 0; i < block->parameters.size(); ++i) {
    if (i < fixed.size() && fixed[i]) {
      start.constants[block->parameters[i]] = fixed[i];
    } else {
      start.arguments.push_back(block->parameters[i]);
    }
  }
  return std::make_shared<BlockRoutine>(std::make_shared<Script>(std::move(block), may_consult),
                                        std::move(start));
}

/// Builds one segment of a block.
class Specializer {
 public:
  Specializer(std::shared_ptr<const Script> script, Tensors values)
      : script_(std::move(script)),
        block_(*script_->block),
        assembler_(segment_.graph, script_->may_consult ? std::optional(values) : std::nullopt) {}

  Segment run(const Start& start, Types types) && {
    enter(start, types);
    if (add_instructions(start.position)) {
      for (const ValueId result : block_.results) {
        builder_.output("", assembler_.find(scope_, result));
      }
    }
    segment_.consulted = assembler_.consulted();
    builder_.finish();
    return std::move(segment_);
  }

 private:
  void enter(const Start& start, Types types) {
    if (start.resumed) assembler_.interlude_results.emplace();
    for (size_t i = 0; i < types.size(); ++i) {
      const NodeId node = builder_.input("", types[i]);
      indices_[node] = i;
      if (i < start.arguments.size()) {
        scope_.computed[start.arguments[i]] = node;
      } else if (assembler_.interlude_results) {
        assembler_.interlude_results->push_back(node);
      }
    }
    for (const auto& [value, pending] : start.untransposed) {
      builder_.work_for({assembler_.layer_id(pending.first)});
      scope_.computed[value] = builder_.add(pending.second, {scope_.computed[value]});
    }
    for (const auto& [value, tensor] : start.constants) {
      scope_.computed[value] = builder_.constant(tensor);
    }
  }

  /// Whether the graph reached the end of the block.
  bool add_instructions(size_t position) {
    try {
      for (; position < block_.instructions.size(); ++position) {
        assembler_.add(scope_, block_.instructions[position]);
      }
      return true;
    } catch (NeedsInterlude& need) {
      pause(position, std::move(need), {.position = position, .resumed = true});
    } catch (const NeedsValue&) {
      isolate(position);
    }
    return false;
  }

  /// Makes an interlude that calls the instruction as a routine of its own.
  void isolate(size_t position) {
    const Instruction& instruction = block_.instructions[position];
    const auto alone = std::make_shared<Block>();
    Instruction& copy = alone->instructions.emplace_back(instruction);
    NeedsInterlude need{"dispatch"};
    const Operands::List operands = assembler_.operands(scope_, instruction);
    std::vector<Tensor> fixed;
    for (size_t i = 0; i < operands.size(); ++i) {
      const std::optional<NodeId> node = operands[i];
      if (!node) continue;
      copy.inputs[i] = alone->parameters.emplace_back(alone->add_value(""));
      fixed.push_back(builder_[*node].constant.value_or(Tensor{}));
      if (!fixed.back()) need.operands.push_back(node);
    }
    std::vector<ValueId> wanted;
    for (ValueId& output : copy.outputs) {
      const ValueId outer = std::exchange(output, alone->add_value(block_.values[output].name));
      if (!script_->needed_from(position + 1, outer)) continue;
      wanted.push_back(outer);
      alone->results.push_back(output);
    }
    need.work = [routine = routine_of(alone, fixed, true)](Tensors arguments, Caller& caller) {
      return caller.call(routine, arguments);
    };
    pause(position, std::move(need), {.position = position + 1}, wanted);
  }

  /// Ends the graph before the instruction at `position`. `given` names the interlude's results.
  void pause(size_t position, NeedsInterlude need, Start next,
             const std::vector<ValueId>& given = {}) {
    Sequel& sequel = segment_.sequel.emplace();
    sequel.interlude = {assembler_.layer_id(block_.instructions[position].layer.value_or(Layer{})),
                        std::move(need.kernel), std::move(need.work)};
    sequel.interlude.result_types = std::move(need.result_types);
    for (const std::optional<NodeId>& node : need.operands) {
      sequel.interlude.operands.push_back(node ? source_of(*node) : Source{});
    }
    for (const auto& [value, node] : scope_.computed) {
      if (!script_->needed_from(next.position, value)) continue;
      // A tensor that is at hand is passed on as it is, since what follows may read little of it.
      const auto* transpose = builder_[node].op.as<Transpose>();
      const bool waits = transpose != nullptr && indices_.contains(builder_[node].inputs[0]);
      if (waits) {
        next.untransposed[value] = {segment_.graph.layers[builder_[node].layers[0]], *transpose};
      }
      const Source source = source_of(waits ? builder_[node].inputs[0] : node);
      if (source.index) {
        next.arguments.push_back(value);
        sequel.carried.push_back(source);
      } else {
        next.constants[value] = source.constant;
      }
    }
    // Each is handed through every segment until its last use.
    constexpr size_t kMaxLiveTensors = 2048;
    require(next.arguments.size() + next.constants.size() <= kMaxLiveTensors,
            "over {} tensors are alive across a layer that depends on data", kMaxLiveTensors);
    next.arguments.insert(next.arguments.end(), given.begin(), given.end());
    sequel.rest = std::make_shared<BlockRoutine>(script_, std::move(next));
  }

  Source source_of(NodeId node) {
    if (const std::optional<Tensor>& constant = builder_[node].constant) return {{}, *constant};
    const auto [entry, is_new] = indices_.try_emplace(node, indices_.size());
    if (is_new) builder_.output("", node);
    return {entry->second};
  }

  std::shared_ptr<const Script> script_;
  const Block& block_;
  Segment segment_;
  Assembler assembler_;
  Builder& builder_ = assembler_.builder();
  Scope scope_{block_};
  std::map<NodeId, size_t> indices_;  ///< Of the graph's inputs and outputs, as a Source counts.
};

Segment BlockRoutine::specialize(Types types, Tensors values) const {
  return Specializer(script_, values).run(start_, types);
}

}  // namespace

std::shared_ptr<const Routine> make_routine(std::shared_ptr<const Block> block, Tensors fixed) {
  return routine_of(std::move(block), fixed, false);
}

void SizeBudget::spend(size_t items) {
  spent_ += items;
  require(spent_ <= kLimit, "the model is over the limit of {} layers, operands and attributes",
          kLimit);
}

}  // namespace ferrule
