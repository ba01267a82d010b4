#include "formats/assembler.h"

#include <algorithm>

#include "base/error.h"

namespace ferrule {

Assembler::Assembler(Graph& graph, std::optional<Tensors> arguments)
    : graph_(graph), builder_(graph), arguments_(arguments) {}

NodeId Assembler::find(Scope& scope, ValueId value) {
  if (const auto node = scope.computed.find(value); node != scope.computed.end()) {
    return node->second;
  }
  if (const auto node = scope.loaded.find(value); node != scope.loaded.end()) return node->second;
  const Value& stored = scope.block.values[value];
  if (!stored.load) {
    fail(Fault::kUnsupported, "the optional output '{}' is not supported", stored.name);
  }
  return scope.loaded[value] = with_context(fmt::format("tensor '{}'", stored.name),
                                            [&] { return builder_.constant(stored.load()); });
}

Operands::List Assembler::operands(Scope& scope, const Instruction& instruction) {
  Operands::List nodes;
  for (const std::optional<ValueId>& input : instruction.inputs) {
    nodes.push_back(input ? std::optional(find(scope, *input)) : std::nullopt);
  }
  return nodes;
}

void Assembler::add(Scope& scope, const Instruction& instruction) {
  const auto translate = [&] {
    const Results results = instruction.translate({*this, operands(scope, instruction)});
    for (size_t i = 0; i < std::min(results.size(), instruction.outputs.size()); ++i) {
      scope.computed[instruction.outputs[i]] = results[i];
    }
  };
  if (instruction.layer) {
    const LayerId layer = layer_id(*instruction.layer);
    builder_.work_for({layer});
    with_context(graph_.describe(layer), translate);
  } else {
    translate();
  }
  interlude_results.reset();
}

LayerId Assembler::layer_id(const Layer& layer) {
  const auto [entry, is_new] = layer_ids_.try_emplace(layer.index, graph_.layers.size());
  if (is_new) graph_.layers.push_back(layer);
  return entry->second;
}

NodeId Assembler::widened(NodeId node) {
  if (builder_.type(node).dtype() == DType::kF32) return node;
  if (!widened_.contains(node)) widened_[node] = builder_.convert(node, {});
  return widened_[node];
}

std::optional<Results> Assembler::add_inline(const Block& block,
                                             const std::vector<NodeId>& arguments) {
  if (interlude_results) return {};  // This has been tried before.
  Scope scope{block};
  for (size_t i = 0; i < arguments.size(); ++i) scope.computed[block.parameters[i]] = arguments[i];
  try {
    for (const Instruction& instruction : block.instructions) add(scope, instruction);
  } catch (const NeedsValue&) {
    return {};
  } catch (const NeedsInterlude&) {
    return {};
  }
  Results results;
  for (const ValueId result : block.results) results.push_back(find(scope, result));
  return results;
}

const Tensor& Assembler::value_of(NodeId node) {
  if (const std::optional<Tensor>& constant = graph_[node].constant) return *constant;
  if (!arguments_) throw NeedsValue{};

  std::set<NodeId> needed;
  for (std::vector<NodeId> stack{node}; !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (graph_[id].constant || evaluated_.contains(id) || !needed.insert(id).second) continue;
    stack.insert(stack.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
  }
  for (const NodeId id : needed) {
    const Node& step = graph_[id];
    if (step.op) {
      std::vector<Tensor> inputs;
      inputs.reserve(step.inputs.size());
      for (const NodeId input : step.inputs) inputs.push_back(value_of(input));
      evaluated_[id] = step.op.evaluate(inputs, step.type);
    } else {
      // A copy, since the graph may keep it for longer than the caller does.
      const size_t index =
          std::ranges::find(graph_.inputs, id, &Port::node) - graph_.inputs.begin();
      std::ranges::copy((*arguments_)[index].bytes(), (evaluated_[id] = Tensor(step.type)).data());
      consulted_.insert(index);
    }
  }
  return evaluated_.at(node);
}

}  // namespace ferrule
