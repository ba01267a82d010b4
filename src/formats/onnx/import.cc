#include "formats/onnx/import.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "formats/assembler.h"
#include "formats/composite_math.h"
#include "formats/onnx/control_flow.h"
#include "formats/onnx/translation.h"

namespace ferrule::onnx {
namespace {

using Names = std::vector<std::string_view>;

/// In the order of their layers.
std::vector<const NodeProto*> all_nodes(const GraphProto& graph) {
  std::vector<const NodeProto*> nodes;
  nodes.reserve(graph.nodes.size());
  for (const NodeProto& node : graph.nodes) nodes.push_back(&node);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const AttributeProto& attribute : nodes[i]->attributes) {
      for (const GraphProto& subgraph : attribute.graphs) {
        for (const NodeProto& node : subgraph.nodes) nodes.push_back(&node);
      }
    }
  }
  return nodes;
}

/// What the subgraphs of `node` read from around them.
Names captures_of(const NodeProto& node) {
  std::set<std::string_view> captures;
  for (const AttributeProto& attribute : node.attributes) {
    for (const GraphProto& graph : attribute.graphs) {
      std::set<std::string_view> read;
      for (const ValueInfoProto& output : graph.outputs) read.insert(output.name);
      for (const NodeProto& inner : graph.nodes) {
        read.insert(inner.inputs.begin(), inner.inputs.end());
        for (const std::string_view name : captures_of(inner)) read.insert(name);
      }
      for (const ValueInfoProto& input : graph.inputs) read.erase(input.name);
      for (const auto& [name, tensor] : graph.initializers) read.erase(name);
      for (const NodeProto& inner : graph.nodes) {
        for (const std::string_view name : inner.outputs) read.erase(name);
      }
      captures.merge(read);
    }
  }
  captures.erase("");
  return {captures.begin(), captures.end()};
}

/// What all the graphs of a model share.
struct Context {
  int64_t opset = 0;
  std::shared_ptr<const void> owner;
  const GraphProto* main = nullptr;
  std::unordered_map<const NodeProto*, Layer> layers;
  SizeBudget budget;
};

bool is_control_flow(std::string_view op) { return control_flow_mappings().contains(op); }

Results translate_node(const NodeProto& node, int64_t opset,
                       const std::shared_ptr<const void>& owner, const Subgraphs& subgraphs,
                       const Operands& given) {
  Builder& builder = given.builder;
  Operands::List inputs(given.input_count());
  bool all_constant = true;
  bool has_weights = node.op.ends_with("DequantizeLinear");
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!given.has(i)) continue;
    const NodeId input = given.node(i);
    inputs[i] = is_float(given.element(i).dtype) ? given.assembler().widened(input) : input;
    all_constant = all_constant && given.is_constant(i);
    has_weights = has_weights || (given.is_constant(i) && given.element(i).quantized());
  }
  Translation translation({given.assembler(), std::move(inputs)}, node, opset, owner);
  if (is_control_flow(node.op)) {
    return control_flow_mappings().at(node.op).translate(node, translation, subgraphs);
  }
  Results results = translate(node.op, translation);
  // A quantized constant stands for floats, and any other quantized node for integers. One that is
  // constant only in this graph, being empty or built for a value, must not change sides.
  for (NodeId& result : results) {
    if (all_constant || !builder[result].constant || !builder.type(result).element.quantized())
      continue;
    result = has_weights ? builder.convert(result, {}) : relabel(builder, result, {});
  }
  return results;
}

/// Only the main graph narrows or widens its floats.
NodeId as_declared(Builder& builder, NodeId node, const ValueInfoProto& output, bool is_main) {
  const DType given = value_element(builder[node]).dtype;
  const DType declared = output.data_type == 0 ? given : dtype_of(output.data_type);
  require(computed_as({given}) == computed_as({declared}), "is {}, but is declared as {}",
          name_of(given), name_of(declared));
  return is_float(declared) ? builder.convert(node, {is_main ? declared : DType::kF32}) : node;
}

/// Turns one graph into a block.
class Importer {
 public:
  Importer(Context& context, const GraphProto& graph) : context_(context), graph_(graph) {}

  std::shared_ptr<const Block> run(const Names& parameters) && {
    for (const std::string_view name : parameters) {
      // A subgraph's input hides a tensor of that name that only another subgraph captures.
      values_.emplace(name, block_->parameters.emplace_back(block_->add_value(std::string(name))));
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) declare(i);
    for (const size_t i : schedule()) add_node(i);
    for (const ValueInfoProto& output : graph_.outputs) add_output(output);
    return block_;
  }

 private:
  const Layer& layer(size_t index) const { return context_.layers.at(&graph_.nodes[index]); }

  void declare(size_t index) {
    const NodeProto& node = graph_.nodes[index];
    Names& read = reads_.emplace_back(node.inputs);
    for (const std::string_view name : captures_of(node)) read.push_back(name);
    context_.budget.spend(1 + read.size() + node.outputs.size());
    for (const std::string_view name : node.outputs) {
      if (name.empty()) continue;
      const bool is_input = values_.contains(name) && !shadows(name);
      if (is_input || graph_.initializers.contains(name) ||
          !producers_.emplace(name, index).second) {
        fail("{}: the tensor '{}' is written twice", describe(layer(index)), name);
      }
    }
  }

  /// Whether a tensor of this graph may take the name of a parameter, since that is a capture.
  bool shadows(std::string_view name) const {
    return std::ranges::count(graph_.inputs, name, &ValueInfoProto::name) == 0;
  }

  /// The nodes, each after those that it reads from. The file's own order should be such an order,
  /// but float16 converters append their casts, and ONNX Runtime accepts that.
  std::vector<size_t> schedule() const {
    std::vector<std::vector<size_t>> readers(reads_.size());
    std::vector<int> awaited(reads_.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < reads_.size(); ++i) {
      for (const std::string_view name : reads_[i]) {
        const auto producer = producers_.find(name);
        if (producer == producers_.end()) continue;
        readers[producer->second].push_back(i);
        ++awaited[i];
      }
      if (awaited[i] == 0) ready.push(i);
    }
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const size_t reader : readers[order.back()]) {
        if (--awaited[reader] == 0) ready.push(reader);
      }
    }
    for (size_t i = 0; i < reads_.size(); ++i) {
      if (awaited[i] > 0) fail("{}: depends on a cycle of layers", describe(layer(i)));
    }
    return order;
  }

  ValueId find(std::string_view name) {
    const auto stored = graph_.initializers.find(name);
    const auto known = values_.find(name);
    if (stored == graph_.initializers.end()) {
      require(known != values_.end(), "the tensor '{}' is not defined", name);
      return known->second;
    }
    const auto [entry, is_new] = stored_.try_emplace(name);
    if (is_new) {
      entry->second = block_->add_value(
          std::string(name),
          [&tensor = stored->second, owner = context_.owner] { return tensor.load(owner); });
    }
    return entry->second;
  }

  void add_node(size_t index) {
    const NodeProto& node = graph_.nodes[index];
    Instruction instruction{layer(index)};
    Subgraphs subgraphs;
    with_context(describe(layer(index)), [&] {
      for (const std::string_view name : reads_[index]) {
        instruction.inputs.push_back(name.empty() ? std::nullopt : std::optional(find(name)));
      }
      subgraphs = import_subgraphs(node, std::span(reads_[index]).subspan(node.inputs.size()));
    });
    for (const std::string_view name : node.outputs) {
      values_[name] = instruction.outputs.emplace_back(block_->add_value(std::string(name)));
    }
    instruction.translate = std::bind_front(translate_node, std::cref(node), context_.opset,
                                            context_.owner, std::move(subgraphs));
    block_->instructions.push_back(std::move(instruction));
  }

  Subgraphs import_subgraphs(const NodeProto& node, std::span<const std::string_view> captures) {
    Subgraphs subgraphs;
    for (const AttributeProto& attribute : node.attributes) {
      for (const GraphProto& graph : attribute.graphs) {
        Names parameters = input_names(graph);
        parameters.insert(parameters.end(), captures.begin(), captures.end());
        context_.budget.spend(parameters.size());
        subgraphs[attribute.name] = {&graph, Importer(context_, graph).run(parameters)};
      }
    }
    return subgraphs;
  }

  void add_output(const ValueInfoProto& output) {
    const std::string context = fmt::format("output '{}'", output.name);
    const auto producer = producers_.find(output.name);
    block_->instructions.push_back(
        {producer != producers_.end() ? std::optional(layer(producer->second)) : std::nullopt,
         {with_context(context, [&] { return find(output.name); })},
         {block_->results.emplace_back(block_->add_value(std::string(output.name)))},
         [&output, context, is_main = &graph_ == context_.main](const Operands& t) {
           return with_context(context, [&] {
             return Results{as_declared(t.builder, t.node(0), output, is_main)};
           });
         }});
  }

  Context& context_;
  const GraphProto& graph_;
  std::shared_ptr<Block> block_ = std::make_shared<Block>();
  std::vector<Names> reads_;  ///< For each node: its inputs, then its captures.
  std::map<std::string_view, size_t> producers_;
  std::map<std::string_view, ValueId> values_;
  std::map<std::string_view, ValueId> stored_;
};

}  // namespace

std::vector<std::string_view> input_names(const GraphProto& graph) {
  Names names;
  for (const ValueInfoProto& input : graph.inputs) {
    // Early versions list the initializers as well.
    if (!graph.initializers.contains(input.name)) names.push_back(input.name);
  }
  return names;
}

Layer layer_of(const NodeProto& node) {
  const bool named = !node.name.empty() || node.outputs.empty();
  return {std::string(named ? node.name : node.outputs[0]), node.op};
}

std::vector<Layer> layers_of(const GraphProto& graph) {
  std::vector<Layer> layers;
  for (LayerId index = 0; const NodeProto* node : all_nodes(graph)) {
    layers.emplace_back(layer_of(*node)).index = index++;
  }
  return layers;
}

std::shared_ptr<const Block> import_graph(const ModelProto& model,
                                          const std::shared_ptr<const void>& owner) {
  const std::vector<Layer> layers = layers_of(model.graph);
  require_supported(layers,
                    [](std::string_view op) { return is_control_flow(op) || is_supported(op); });

  Context context{model.opset, owner, &model.graph};
  for (auto layer = layers.begin(); const NodeProto* node : all_nodes(model.graph)) {
    context.layers.emplace(node, *layer++);
  }
  return Importer(context, model.graph).run(input_names(model.graph));
}

}  // namespace ferrule::onnx
