#include "formats/tflite/model.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "formats/tflite/translation.h"

namespace ferrule::tflite {
namespace {

template <class Body>
auto about(const TensorInfo& tensor, Body body) {
  return with_context(fmt::format("tensor '{}'", tensor.name), body);
}

Element element_of(const TensorInfo& tensor) {
  return about(tensor, [&] { return tensor.element(); });
}

class TfliteModel final : public Model {
 public:
  explicit TfliteModel(Blob file) : file_(std::move(file)), info_(parse(file_.bytes())) {
    for (const int32_t index : info_.subgraphs[0].inputs) {
      const TensorInfo& tensor = info_.subgraphs[0].tensors[index];
      static_assert(kUnbound == -1, "a signature is taken as it is");
      inputs_.push_back({tensor.name, element_of(tensor),
                         tensor.signature.empty() ? tensor.shape : tensor.signature});
    }
  }

  std::string_view format() const override { return "tflite"; }
  const Blob& file() const override { return file_; }
  const std::vector<InputSpec>& inputs() const override { return inputs_; }
  std::map<std::string, std::string> metadata() const override { return info_.metadata; }

  std::vector<Layer> layers() const override {
    std::vector<Layer> result;
    result.reserve(info_.subgraphs[0].operators.size());
    for (const OperatorInfo& op : info_.subgraphs[0].operators) {
      result.push_back(
          {op.outputs.empty() ? "" : info_.subgraphs[0].tensors[op.outputs[0]].name, op.op});
    }
    return result;
  }

  Graph import(std::span<const Shape> input_shapes) const override {
    const std::vector<Layer> all = layers();
    require_supported(all, is_supported);
    require(!info_.subgraphs[0].outputs.empty(), "the model has no outputs");

    Graph graph;
    Builder builder(graph);
    Values values(info_.subgraphs[0].tensors.size());
    define(values, info_.subgraphs[0].inputs, add_inputs(builder, inputs_, input_shapes));
    for (size_t i = 0; i < all.size(); ++i) {
      const LayerId layer = builder.begin_layer(all[i].name, all[i].op);
      with_context(graph.describe(layer),
                   [&] { add(builder, values, info_.subgraphs[0].operators[i]); });
    }
    for (const int32_t index : info_.subgraphs[0].outputs) {
      builder.output(info_.subgraphs[0].tensors[index].name, read(builder, values, index));
    }
    builder.finish();
    return graph;
  }

 private:
  /// The node of each tensor, once it has one.
  using Values = std::vector<std::optional<NodeId>>;

  static void define(Values& values, const std::vector<int32_t>& indices, const Results& nodes) {
    for (size_t i = 0; i < indices.size(); ++i) values[indices[i]] = nodes[i];
  }

  NodeId read(Builder& builder, Values& values, int32_t index) const {
    std::optional<NodeId>& value = values[index];
    if (value) return *value;
    const TensorInfo& tensor = info_.subgraphs[0].tensors[index];
    return value.emplace(about(tensor, [&] {
      const TensorType type{tensor.element(), tensor.shape};
      require(!tensor.data.empty() || type.count() == 0,
              "has no data, and no earlier layer computes it");
      return builder.constant(Tensor::borrow(type, tensor.data, file_.data));
    }));
  }

  void add(Builder& builder, Values& values, const OperatorInfo& op) const {
    Operands::List inputs;
    for (const int32_t index : op.inputs) {
      inputs.emplace_back();
      if (index != kOmitted) inputs.back() = read(builder, values, index);
    }
    Translation translation{{builder, std::move(inputs)}, op.options};
    for (const int32_t index : op.outputs) {
      translation.outputs.push_back(element_of(info_.subgraphs[0].tensors[index]));
    }
    define(values, op.outputs, translate(op.op, translation));
  }

  Blob file_;
  ModelInfo info_;
  std::vector<InputSpec> inputs_;
};

}  // namespace

std::shared_ptr<const Model> read_model(const Blob& file) {
  return std::make_shared<TfliteModel>(file);
}

}  // namespace ferrule::tflite
