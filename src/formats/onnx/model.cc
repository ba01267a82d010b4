#include "formats/onnx/model.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "formats/importer.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/import.h"

namespace ferrule::onnx {
namespace {

/// The quantization that `reader` gives its first input, if it has one scale among the
/// initializers.
Quantization quantization_by(const NodeProto& reader, const GraphProto& graph) {
  const auto parameter = [&](size_t index) -> const TensorProto* {
    if (index >= reader.inputs.size()) return nullptr;
    const auto found = graph.initializers.find(reader.inputs[index]);
    if (found == graph.initializers.end()) return nullptr;
    return element_count(found->second.shape) == 1 ? &found->second : nullptr;
  };
  const TensorProto* scale = parameter(1);
  const TensorProto* zero_point = parameter(2);
  const bool has_zero_point = reader.inputs.size() > 2 && !reader.inputs[2].empty();
  if (scale == nullptr || (has_zero_point && zero_point == nullptr)) return {};
  return make_quantization({static_cast<float>(scale->load({}).reals()[0])},
                           has_zero_point ? zero_point->load({}).integers() : Shape{}, 0);
}

std::vector<InputSpec> inputs_of(const GraphProto& graph) {
  // An integer input takes its scale from its reader, so that images can be quantized to fit.
  std::map<std::string_view, const NodeProto*> dequantizers;
  for (const NodeProto& node : graph.nodes) {
    const bool dequantizes = node.op == "DequantizeLinear" || node.op == "QLinearConv";
    if (dequantizes && !node.inputs.empty()) dequantizers.emplace(node.inputs[0], &node);
  }

  std::vector<InputSpec> specs;
  std::set<std::string_view> names;
  for (const ValueInfoProto& input : graph.inputs) {
    if (graph.initializers.contains(input.name)) continue;  // Early versions list these as well.
    require(names.insert(input.name).second, "two inputs are named '{}'", input.name);
    with_context(fmt::format("input '{}'", input.name), [&] {
      Element element{dtype_of(input.data_type)};
      const auto reader = dequantizers.find(input.name);
      if (is_byte(element.dtype) && reader != dequantizers.end()) {
        element.quant = quantization_by(*reader->second, graph);
        validate({element, {}});
      }
      specs.push_back(
          {std::string(input.name), element, input.shape.value_or(Shape{kUnbound}), !input.shape});
    });
  }
  return specs;
}

class OnnxModel final : public Model {
 public:
  OnnxModel(Blob file, const DataOrigin& data)
      : file_(std::move(file)),
        proto_(parse(file_.text())),
        data_(read_external_data(proto_, data)),
        owner_(std::make_shared<std::vector<Blob>>(1, file_)) {
    for (const auto& [location, blob] : data_.contents) owner_->push_back(blob);
    inline_functions(proto_, names_);
    inputs_ = inputs_of(proto_.graph);
  }

  std::string_view format() const override { return "onnx"; }
  const Blob& file() const override { return file_; }
  std::vector<std::filesystem::path> data_files() const override { return data_.paths; }
  ExternalData external_data() const override { return data_.contents; }
  std::vector<Blob> blobs() const override { return *owner_; }
  const std::vector<InputSpec>& inputs() const override { return inputs_; }
  std::vector<Layer> layers() const override { return layers_of(proto_.graph); }
  std::map<std::string, std::string> metadata() const override { return proto_.metadata; }

  Entry entry() const override {
    const std::shared_ptr<const Block> block = import_graph(proto_, owner_);
    return {.routine = make_routine(block), .block = block};
  }

  std::vector<std::string> output_names() const override {
    std::vector<std::string> names;
    names.reserve(proto_.graph.outputs.size());
    for (const ValueInfoProto& output : proto_.graph.outputs) names.emplace_back(output.name);
    return names;
  }

 private:
  Blob file_;
  ModelProto proto_;
  std::deque<std::string> names_;
  DataFiles data_;
  std::shared_ptr<std::vector<Blob>> owner_;  ///< Of all the files' bytes.
  std::vector<InputSpec> inputs_;
};

}  // namespace

std::shared_ptr<const Model> read_model(const Blob& file, const DataOrigin& data) {
  return std::make_shared<OnnxModel>(file, data);
}

}  // namespace ferrule::onnx
