#include "api/models.h"

#include <numeric>
#include <protozero/pbf_writer.hpp>
#include <random>

// Field numbers are those of onnx.proto.

namespace ferrule::testing {
namespace {

using protozero::pbf_writer;

constexpr int kFloat = 1;

}  // namespace

std::vector<float> noise(const Extents& shape, unsigned seed) {
  std::vector<float> values(std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{}));
  std::minstd_rand random(seed + 1);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

OnnxFile::OnnxFile(const Extents& input_shape) {
  pbf_writer graph(graph_);
  pbf_writer input(graph, 11);
  input.add_string(1, "x");
  pbf_writer type(input, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, kFloat);
  pbf_writer shape(tensor, 2);
  for (const int64_t extent : input_shape) {
    pbf_writer axis(shape, 1);
    extent < 0 ? axis.add_string(2, "n") : axis.add_int64(1, extent);
  }
}

std::string OnnxFile::weights(const Extents& shape) {
  std::string name = "w" + std::to_string(names_++);
  const std::vector<float> values = noise(shape, names_);
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, 5);
  for (const int64_t extent : shape) tensor.add_int64(1, extent);
  tensor.add_int32(2, kFloat);
  tensor.add_string(8, name);
  tensor.add_bytes(9, reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  return name;
}

std::string OnnxFile::node(const std::string& op, const std::vector<std::string>& inputs,
                           const std::map<std::string, Extents>& attributes) {
  constexpr int kIntegers = 7;
  std::string name = op + std::to_string(names_++);
  pbf_writer graph(graph_);
  pbf_writer node(graph, 1);
  for (const std::string& input : inputs) node.add_string(1, input);
  node.add_string(2, name);
  node.add_string(3, name);
  node.add_string(4, op);
  for (const auto& [key, values] : attributes) {
    pbf_writer attribute(node, 5);
    attribute.add_string(1, key);
    for (const int64_t value : values) attribute.add_int64(8, value);
    attribute.add_int32(20, kIntegers);
  }
  return name;
}

std::string OnnxFile::bytes(const std::vector<std::string>& outputs) const {
  std::string whole_graph = graph_;
  pbf_writer graph(whole_graph);
  for (const std::string& output : outputs) pbf_writer(graph, 12).add_string(1, output);

  std::string file;
  pbf_writer model(file);
  model.add_int64(1, 8);
  model.add_message(7, whole_graph);
  pbf_writer(model, 8).add_int64(2, 17);
  return file;
}

Model load(const std::string& bytes) { return Model(std::as_bytes(std::span(bytes))); }

std::string doubler(const Extents& shape) {
  OnnxFile file(shape);
  return file.bytes({file.node("Add", {"x", "x"})});
}

std::string conv_net(const Extents& shape, int64_t channels) {
  OnnxFile file(shape);
  const std::string filter = file.weights({channels, shape[1], 3, 3});
  const std::string relu =
      file.node("Relu", {file.node("Conv", {"x", filter}, {{"pads", {1, 1, 1, 1}}})});
  return file.bytes({relu, file.node("GlobalAveragePool", {relu})});
}

std::vector<float> flattened(std::span<const Tensor> tensors) {
  std::vector<float> all;
  for (const Tensor& tensor : tensors) {
    std::ranges::copy(tensor.values<float>(), std::back_inserter(all));
  }
  return all;
}

}  // namespace ferrule::testing
