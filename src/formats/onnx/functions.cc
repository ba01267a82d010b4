#include "formats/onnx/functions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "formats/block.h"

namespace ferrule::onnx {
namespace {

const AttributeProto* attribute_of(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeProto::name);
  return found != node.attributes.end() ? &*found : nullptr;
}

/// What a copy of `node` costs, as a SizeBudget counts.
size_t size_of(const NodeProto& node);

size_t size_of(const TensorProto& tensor) { return tensor.shape.size() + tensor.integers.size(); }

size_t size_of(const AttributeProto& attribute) {
  size_t size = 1 + attribute.integers.size() + attribute.reals.size();
  if (attribute.tensor) size += size_of(*attribute.tensor);
  for (const GraphProto& graph : attribute.graphs) {
    size += 1 + graph.inputs.size() + graph.outputs.size();
    for (const auto& [name, tensor] : graph.initializers) size += 1 + size_of(tensor);
    for (const NodeProto& inner : graph.nodes) size += size_of(inner);
  }
  return size;
}

size_t size_of(const NodeProto& node) {
  constexpr size_t kBytesPerItem = 16;
  size_t size = 1 + node.inputs.size() + node.outputs.size() + node.op.size() / kBytesPerItem;
  for (const AttributeProto& attribute : node.attributes) size += size_of(attribute);
  return size;
}

/// Rewrites copies of a function's nodes for one call.
class Instance {
 public:
  Instance(const NodeProto& call, const NodeProto& prototype, std::deque<std::string>& names,
           SizeBudget& budget)
      : call_(call), prototype_(prototype), names_(names), budget_(budget) {
    require(call.inputs.size() <= prototype.inputs.size() &&
                call.outputs.size() <= prototype.outputs.size(),
            "the function {} has fewer inputs or outputs than a call of it", call.op);
    renamed_[""] = "";
    for (size_t i = 0; i < prototype.inputs.size(); ++i) {
      renamed_.emplace(prototype.inputs[i], i < call.inputs.size() ? call.inputs[i] : "");
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.outputs[i].empty()) renamed_.emplace(prototype.outputs[i], call.outputs[i]);
    }
  }

  void adapt(NodeProto& node) {
    node.name = keep(fmt::format("{}/{}", brief(call_.name.empty() ? call_.op : call_.name),
                                 brief(node.name.empty() ? node.op : node.name)));
    for (std::string_view& name : node.inputs) rename(name);
    for (std::string_view& name : node.outputs) rename(name);
    std::vector<AttributeProto> attributes;
    for (AttributeProto& attribute : node.attributes) {
      if (attribute.reference.empty()) {
        for (GraphProto& graph : attribute.graphs) adapt(graph);
        attributes.push_back(std::move(attribute));
      } else if (const AttributeProto* given = argument(attribute.reference)) {
        budget_.spend(size_of(*given));
        attributes.emplace_back(*given).name = attribute.name;
      }
    }
    node.attributes = std::move(attributes);
  }

 private:
  /// The end of a name, which would otherwise grow with every call around it.
  static std::string_view brief(std::string_view name) {
    constexpr size_t kLength = 100;
    return name.substr(name.size() - std::min(name.size(), kLength));
  }

  std::string_view keep(std::string name) { return names_.emplace_back(std::move(name)); }

  const AttributeProto* argument(std::string_view name) const {
    const AttributeProto* given = attribute_of(call_, name);
    return given != nullptr ? given : attribute_of(prototype_, name);
  }

  void rename(std::string_view& name) {
    const auto [entry, is_new] = renamed_.try_emplace(name);
    if (is_new) entry->second = keep(fmt::format("{} (#{})", brief(name), names_.size()));
    name = entry->second;
  }

  void adapt(GraphProto& graph) {
    for (ValueInfoProto& input : graph.inputs) rename(input.name);
    for (ValueInfoProto& output : graph.outputs) rename(output.name);
    for (auto& [stored_name, tensor] : std::exchange(graph.initializers, {})) {
      std::string_view name = stored_name;
      rename(name);
      graph.initializers[name] = std::move(tensor);
    }
    for (NodeProto& node : graph.nodes) adapt(node);
  }

  const NodeProto& call_;
  const NodeProto& prototype_;
  std::deque<std::string>& names_;
  SizeBudget& budget_;
  std::map<std::string_view, std::string_view> renamed_;
};

class Inliner {
 public:
  Inliner(const std::vector<FunctionProto>& functions, std::deque<std::string>& names)
      : names_(names) {
    for (const FunctionProto& function : functions) {
      functions_[{function.prototype.op, function.prototype.overload}] = &function;
    }
  }

  void expand(GraphProto& graph, int depth) {
    for (NodeProto& node : std::exchange(graph.nodes, {})) add(std::move(node), graph.nodes, depth);
  }

 private:
  void add(NodeProto node, std::vector<NodeProto>& nodes, int depth) {
    require_nesting(depth);
    const auto found = functions_.find({node.op, node.overload});
    if (found == functions_.end()) {
      for (AttributeProto& attribute : node.attributes) {
        for (GraphProto& graph : attribute.graphs) expand(graph, depth + 1);
      }
      return nodes.push_back(std::move(node));
    }
    const FunctionProto& function = *found->second;
    budget_.spend(size_of(function.prototype));
    Instance instance(node, function.prototype, names_, budget_);
    for (NodeProto inner : function.nodes) {
      budget_.spend(size_of(inner));
      instance.adapt(inner);
      add(std::move(inner), nodes, depth + 1);
    }
  }

  std::map<std::pair<std::string_view, std::string_view>, const FunctionProto*> functions_;
  std::deque<std::string>& names_;
  SizeBudget budget_;
};

}  // namespace

void inline_functions(ModelProto& model, std::deque<std::string>& names) {
  Inliner(model.functions, names).expand(model.graph, 0);
}

}  // namespace ferrule::onnx
