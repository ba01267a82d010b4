#include "formats/tflite/import.h"

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "formats/assembler.h"
#include "formats/composite_math.h"
#include "formats/control_flow.h"
#include "formats/tflite/translation.h"
#include "formats/tflite/variables.h"

namespace ferrule::tflite {
namespace {

using BlockPointer = std::shared_ptr<const Block>;
/// For each of some tensors, the variable that it is a handle of, if any.
using Handles = std::vector<std::optional<size_t>>;

/// `main` and the subgraphs that it can reach, in the order of their layers.
std::vector<size_t> reachable(const ModelInfo& model, size_t main) {
  std::vector<size_t> order{main};
  std::set<size_t> seen{main};
  for (size_t i = 0; i < order.size(); ++i) {
    for (const OperatorInfo& op : model.subgraphs[order[i]].operators) {
      for (const size_t callee : op.options.subgraphs) {
        if (callee < model.subgraphs.size() && seen.insert(callee).second) order.push_back(callee);
      }
    }
  }
  return order;
}

/// What all the subgraphs of an entry point share.
struct Context {
  const ModelInfo& model;
  std::shared_ptr<const void> owner;
  Variables variables;
  std::unordered_map<const OperatorInfo*, Layer> layers;
  std::vector<BlockPointer> initializers;
  SizeBudget budget;
};

struct Imported {
  std::shared_ptr<Block> block = std::make_shared<Block>();
  Handles handles;  ///< Of the subgraph's outputs.
  /// For each result, whether it is just the parameter at the same position.
  std::vector<bool> unchanged;
};

/// The bytes of `node`, as a tensor that is declared as `element`. TFLite passes them unconverted.
NodeId received(Builder& builder, NodeId node, const Element& element) {
  const DType dtype = builder.type(node).dtype();
  require(dtype == element.dtype, "passes {} where {} is declared", name_of(dtype),
          name_of(element.dtype));
  return relabel(builder, node, element.quant);
}

/// Turns one subgraph into a block, for one place that calls it.
class Importer {
 public:
  Importer(Context& context, size_t subgraph, int depth)
      : context_(context), graph_(context.model.subgraphs[subgraph]), depth_(depth) {
    require_nesting(depth);
  }

  /// `caller` is absent for an entry point.
  Imported run(const Handles& handles, const std::optional<Layer>& caller) && {
    require(handles.size() == graph_.inputs.size(), "a subgraph takes {} inputs, but is given {}",
            graph_.inputs.size(), handles.size());
    context_.budget.spend(1 + handles.size() + graph_.outputs.size() + context_.variables.size());
    for (size_t i = 0; i < handles.size(); ++i) add_parameter(graph_.inputs[i], handles[i], caller);
    for (size_t i = 0; i < context_.variables.size(); ++i) {
      state_.push_back(block_.parameters.emplace_back(block_.add_value("state")));
    }
    const std::vector<ValueId> first_state = state_;

    block_.instructions.reserve(graph_.operators.size());
    for (const OperatorInfo& op : graph_.operators) {
      const Layer& layer = context_.layers.at(&op);
      with_context(describe(layer), [&] { add(op, {layer}); });
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const int32_t index = graph_.outputs[i];
      block_.results.push_back(read(index));
      imported_.handles.push_back(handle(index));
      imported_.unchanged.push_back(i < graph_.inputs.size() && graph_.inputs[i] == index);
    }
    for (size_t i = 0; i < state_.size(); ++i) {
      block_.results.push_back(state_[i]);
      imported_.unchanged.push_back(state_[i] == first_state[i]);
    }
    return std::move(imported_);
  }

 private:
  const TensorInfo& tensor(int32_t index) const { return graph_.tensors[index]; }

  std::optional<size_t> handle(int32_t index) const {
    const auto found = handles_.find(index);
    return found != handles_.end() ? std::optional(found->second) : std::nullopt;
  }

  /// Handles are resolved here, so at run time any tensor can stand for one.
  void define_handle(int32_t index, size_t variable) {
    handles_[index] = variable;
    values_[index] = block_.add_value(tensor(index).name, [] { return Tensor(TensorType{}); });
  }

  ValueId define(int32_t index) { return values_[index] = block_.add_value(tensor(index).name); }

  ValueId read(int32_t index) {
    const TensorInfo& info = tensor(index);
    if (info.variable) return state_[context_.variables.tensors.at(&info)];
    const auto [entry, is_new] = values_.try_emplace(index);
    if (is_new) {
      entry->second =
          block_.add_value(info.name, [&info, owner = context_.owner] { return info.load(owner); });
    }
    return entry->second;
  }

  void add_parameter(int32_t index, std::optional<size_t> variable,
                     const std::optional<Layer>& caller) {
    const ValueId parameter = block_.parameters.emplace_back(define(index));
    if (variable) return define_handle(index, *variable);
    if (caller) receive(*caller, parameter, index);
  }

  /// Defines a tensor as a value that comes from another subgraph, or from a variable.
  void receive(const Layer& layer, ValueId value, int32_t index) {
    block_.instructions.push_back(
        {layer, {value}, {define(index)}, [element = element_of(tensor(index))](const Operands& t) {
           return Results{received(t.builder, t.node(0), element)};
         }});
  }

  void add(const OperatorInfo& op, Instruction instruction) {
    context_.budget.spend(1 + op.inputs.size() + op.outputs.size());
    for (const int32_t index : op.inputs) {
      instruction.inputs.push_back(index == kOmitted ? std::nullopt : std::optional(read(index)));
    }
    if (op.op == "VAR_HANDLE") {
      require_arity(op, 0, 1);
      define_handle(op.outputs[0], context_.variables.resources.at(op.options.variable));
    } else if (op.op == "READ_VARIABLE") {
      add_read(op, std::move(instruction));
    } else if (op.op == "ASSIGN_VARIABLE") {
      add_assignment(op, std::move(instruction));
    } else if (op.op == "CALL_ONCE") {
      require_arity(op, 0, 0);
      context_.initializers.push_back(callee(op, 0, 0).block);
    } else if (structural_operators().contains(op.op)) {
      add_control_flow(op, std::move(instruction));
    } else {
      add_computation(op, std::move(instruction));
    }
  }

  static void require_arity(const OperatorInfo& op, size_t inputs, size_t outputs) {
    require(op.inputs.size() == inputs && op.outputs.size() == outputs,
            "must have {} inputs and {} outputs", inputs, outputs);
  }

  ValueId& variable_of(const OperatorInfo& op) {
    if (const std::optional<size_t> variable = handle(op.inputs[0])) return state_[*variable];
    fail("its first input is not the handle of one known variable");
  }

  void add_read(const OperatorInfo& op, Instruction instruction) {
    require_arity(op, 1, 1);
    instruction.inputs = {variable_of(op)};
    instruction.outputs = {define(op.outputs[0])};
    instruction.translate = [element = element_of(tensor(op.outputs[0]))](const Operands& t) {
      require(t.builder.type(t.node(0)) != TensorType{{}, {0}}, "the variable has no value yet");
      return Results{received(t.builder, t.node(0), element)};
    };
    block_.instructions.push_back(std::move(instruction));
  }

  void add_assignment(const OperatorInfo& op, Instruction instruction) {
    require_arity(op, 2, 0);
    instruction.outputs = {variable_of(op) = block_.add_value("state")};
    // Without its scale, state has one type whichever layer assigned it, and so needs one plan.
    instruction.translate = [](const Operands& t) {
      return Results{relabel(t.builder, t.node(1), {})};
    };
    block_.instructions.push_back(std::move(instruction));
  }

  /// The operator's subgraph number `which`, called on its inputs from `first` on.
  Imported callee(const OperatorInfo& op, size_t which, size_t first) {
    const Shape& subgraphs = op.options.subgraphs;
    require(which < subgraphs.size() && subgraphs[which] >= 0 &&
                subgraphs[which] < std::ssize(context_.model.subgraphs),
            "names no subgraph of the model");
    Handles handles;
    for (size_t i = first; i < op.inputs.size(); ++i) handles.push_back(handle(op.inputs[i]));
    return Importer(context_, subgraphs[which], depth_ + 1).run(handles, context_.layers.at(&op));
  }

  void add_control_flow(const OperatorInfo& op, Instruction instruction) {
    const bool is_if = op.op == "IF";
    const bool is_while = op.op == "WHILE";
    const Imported first = callee(op, 0, is_if ? 1 : 0);
    const Imported last = is_if || is_while ? callee(op, 1, is_if ? 1 : 0) : first;
    const size_t outputs = op.outputs.size();
    require(last.handles.size() == outputs && first.handles.size() == (is_while ? 1 : outputs) &&
                (!is_while || (op.inputs.size() == outputs && outputs > 0)),
            "its inputs and outputs do not match its subgraphs'");
    instruction.translate = [=](const Operands& t) {
      if (is_while) return while_loop(t, first.block, *last.block, last.unchanged);
      return is_if ? branch(t, first.block, last.block) : invoke(t, first.block);
    };
    require(!is_while || std::ranges::all_of(first.unchanged.begin() + 1, first.unchanged.end(),
                                             std::identity{}),
            "its condition assigns a variable");

    instruction.inputs.insert(instruction.inputs.end(), state_.begin(), state_.end());
    for (size_t i = 0; i < outputs + state_.size(); ++i) {
      instruction.outputs.push_back(block_.add_value("state"));
    }
    for (size_t i = 0; i < state_.size(); ++i) {
      const bool kept = last.unchanged[outputs + i] && (!is_if || first.unchanged[outputs + i]);
      if (!kept) state_[i] = instruction.outputs[outputs + i];
    }
    block_.instructions.push_back(instruction);
    for (size_t i = 0; i < outputs; ++i) {
      const std::optional<size_t> variable = last.handles[i];
      const bool constant_handle = (!is_if || first.handles[i] == variable) &&
                                   (!is_while || handle(op.inputs[i]) == variable);
      require(constant_handle, "the handle of a variable depends on data");
      if (variable) {
        define_handle(op.outputs[i], *variable);
      } else {
        receive(context_.layers.at(&op), instruction.outputs[i], op.outputs[i]);
      }
    }
  }

  /// The outputs of the instruction are the operator's, and then the next value of each input that
  /// is a variable.
  void add_computation(const OperatorInfo& op, Instruction instruction) {
    std::vector<Element> elements;
    for (const int32_t index : op.outputs) {
      require(!tensor(index).variable, "its output '{}' is a variable", tensor(index).name);
      elements.push_back(element_of(tensor(index)));
      instruction.outputs.push_back(define(index));
    }
    std::vector<size_t> stateful;
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.inputs[i] == kOmitted || !tensor(op.inputs[i]).variable) continue;
      stateful.push_back(i);
      state_[context_.variables.tensors.at(&tensor(op.inputs[i]))] =
          instruction.outputs.emplace_back(block_.add_value("state"));
    }
    instruction.translate = [&op, elements, stateful](const Operands& operands) {
      const Translation t{operands, op.options, elements};
      Results results = translate(op.op, t);
      for (const size_t input : stateful) {
        const auto update = std::ranges::find(t.updates, input, &std::pair<size_t, NodeId>::first);
        results.push_back(update != t.updates.end() ? update->second : t.node(input));
      }
      return results;
    };
    block_.instructions.push_back(std::move(instruction));
  }

  Context& context_;
  const SubgraphInfo& graph_;
  int depth_;
  Imported imported_;
  Block& block_ = *imported_.block;
  std::unordered_map<int32_t, ValueId> values_;
  std::unordered_map<int32_t, size_t> handles_;
  std::vector<ValueId> state_;  ///< Each variable's value so far.
};

/// `state` after `initializer` has run on it.
std::vector<Tensor> initialized(const Block& initializer, std::vector<Tensor> state) {
  Graph graph;
  Assembler assembler(graph, {});
  std::vector<NodeId> arguments;
  arguments.reserve(state.size());
  for (const Tensor& value : state) arguments.push_back(assembler.builder().constant(value));
  const std::optional<Results> results = assembler.add_inline(initializer, arguments);
  if (!results) fail(Fault::kUnsupported, "a subgraph that initializes variables has a loop");
  std::transform(results->end() - std::ssize(state), results->end(), state.begin(),
                 [&](NodeId node) { return assembler.value_of(node); });
  return state;
}

}  // namespace

const std::map<std::string_view, std::string_view>& structural_operators() {
  static const std::map<std::string_view, std::string_view> kAll{
      {"ASSIGN_VARIABLE", ""},
      {"CALL_ONCE", "Runs at load, and has no loop"},
      {"IF", ""},
      {"READ_VARIABLE", ""},
      {"STABLEHLO_COMPOSITE", "Runs its decomposition"},
      {"VAR_HANDLE", ""},
      {"WHILE", "Its condition assigns no variable"},
  };
  return kAll;
}

std::vector<Layer> layers_of(const ModelInfo& model, size_t main) {
  std::vector<Layer> layers;
  for (const size_t index : reachable(model, main)) {
    const SubgraphInfo& graph = model.subgraphs[index];
    for (const OperatorInfo& op : graph.operators) {
      layers.push_back({.name = op.outputs.empty() ? "" : graph.tensors[op.outputs[0]].name,
                        .op = op.op,
                        .index = static_cast<LayerId>(layers.size())});
    }
  }
  return layers;
}

Entry import_entry(const ModelInfo& model, const std::shared_ptr<const void>& owner,
                   size_t subgraph) {
  const std::vector<Layer> layers = layers_of(model, subgraph);
  require_supported(layers, [](std::string_view op) {
    return structural_operators().contains(op) || is_supported(op);
  });
  const SubgraphInfo& main = model.subgraphs[subgraph];
  require(!main.outputs.empty(), "the model has no outputs");

  const std::vector<size_t> subgraphs = reachable(model, subgraph);
  Context context{model, owner, {model, subgraphs}};
  for (auto layer = layers.begin(); const size_t index : subgraphs) {
    for (const OperatorInfo& op : model.subgraphs[index].operators) {
      context.layers.emplace(&op, *layer++);
    }
  }
  const Imported imported = Importer(context, subgraph, 0).run(Handles(main.inputs.size()), {});
  std::vector<Tensor> state = context.variables.initial;
  for (const BlockPointer& block : context.initializers) state = initialized(*block, state);

  // A variable that no run assigns is a constant, unless another signature may assign it.
  Entry entry{.block = imported.block};
  Block& block = *imported.block;
  std::vector<Tensor> fixed(main.inputs.size());
  std::vector<ValueId> results(block.results.begin(), block.results.end() - std::ssize(state));
  for (size_t i = 0; i < state.size(); ++i) {
    const size_t position = main.outputs.size() + i;
    const bool constant = imported.unchanged[position] && model.signatures.size() <= 1;
    fixed.push_back(constant ? state[i] : Tensor{});
    if (constant) continue;
    entry.state_names.push_back(context.variables.names[i]);
    entry.initial_state.push_back(state[i]);
    results.push_back(block.results[position]);
  }
  block.results = std::move(results);
  entry.routine = make_routine(imported.block, fixed);
  return entry;
}

Element element_of(const TensorInfo& tensor) {
  return with_context(fmt::format("tensor '{}'", tensor.name), [&] { return tensor.element(); });
}

}  // namespace ferrule::tflite
