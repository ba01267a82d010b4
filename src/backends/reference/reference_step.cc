#include "backends/reference/reference_step.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace ferrule {
namespace {

class ReferenceStep final : public Step {
 public:
  ReferenceStep(const Graph& graph, const Node& node, std::vector<DenseLocation> inputs,
                DenseLocation output)
      : op_(node.op),
        input_types_(graph.input_types(node)),
        result_(node.type),
        inputs_(std::move(inputs)),
        output_(output),
        context_(node.layers.empty() ? "an output" : graph.describe(node.layers.front())) {}

  int64_t tasks() const override { return 1; }

  void run(int64_t /*task*/, const Workspace& workspace) const override {
    const auto address = [&](DenseLocation at) { return workspace.buffers[at.buffer] + at.offset; };
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto bytes = static_cast<size_t>(input_types_[i].bytes());
      inputs.push_back(Tensor::borrow(input_types_[i], {address(inputs_[i]), bytes}, nullptr));
    }
    const Tensor result = with_context(context_, [&] { return op_.evaluate(inputs, result_); });
    std::ranges::copy(result.bytes(), address(output_));
  }

 private:
  Op op_;
  std::vector<TensorType> input_types_;
  TensorType result_;
  std::vector<DenseLocation> inputs_;
  DenseLocation output_;
  std::string context_;
};

}  // namespace

void add_reference_step(Plan& plan, const Graph& graph, const Node& node,
                        std::vector<DenseLocation> inputs, DenseLocation output,
                        std::string reason) {
  std::vector<BufferId> uses{output.buffer};
  for (const DenseLocation& input : inputs) uses.push_back(input.buffer);
  plan.add_step(std::make_unique<ReferenceStep>(graph, node, std::move(inputs), output),
                {.backend = "reference",
                 .kernel = fmt::format("reference {}", node.op.name()),
                 .layout = "dense",
                 .reason = std::move(reason),
                 .layers = node.layers,
                 .auxiliary = node.op.moved_inputs() > 0},
                uses);
}

}  // namespace ferrule
