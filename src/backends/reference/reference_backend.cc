#include "backends/reference/reference_backend.h"

#include "backends/reference/reference_step.h"
#include "ops/movement.h"

namespace ferrule {
namespace {

class ReferenceBackend final : public Backend {
 public:
  std::string_view name() const override { return "reference"; }
  std::string_view device_detail() const override { return "scalar"; }

  Plan plan(Graph graph, Compilation& compilation) const override {
    Plan plan(graph, compilation.options.threads);
    std::vector<DenseLocation> where(graph.size());
    for (size_t i = 0; i < graph.inputs.size(); ++i) where[graph.inputs[i].node] = {plan.input(i)};

    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.constant) where[id] = {plan.add_constant(*node.constant)};
      if (!node.op) continue;
      where[id] = {plan.add_temporary(node.type.bytes())};
      std::vector<DenseLocation> inputs;
      inputs.reserve(node.inputs.size());
      for (const NodeId input : node.inputs) inputs.push_back(where[input]);
      add_reference_step(plan, graph, node, std::move(inputs), where[id]);
    }

    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const NodeId id = graph.outputs[i].node;
      const Node copy{Reshape{graph[id].type.shape}, {id}, graph[id].type, {}, graph[id].layers};
      add_reference_step(plan, graph, copy, {where[id]}, {plan.output(i)});
    }
    plan.seal();
    return plan;
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace ferrule
