#include "formats/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "formats/onnx/model.h"
#include "formats/tflite/model.h"

namespace ferrule {

std::string declared_to_string(const Shape& shape) {
  std::vector<std::string> extents;
  for (const int64_t n : shape) extents.push_back(n == kUnbound ? "?" : std::to_string(n));
  return shape.empty() ? to_string(shape) : fmt::format("{}", fmt::join(extents, "x"));
}

void require_not_lfs_pointer(std::string_view file) {
  require(!file.starts_with("version https://git-lfs"),
          "is a Git LFS pointer, not a model: fetch the model with `git lfs pull`");
}

void require_nesting(int depth) {
  require(depth <= kMaxNesting, "subgraphs or functions are nested more than {} deep", kMaxNesting);
}

std::shared_ptr<const Model> Model::with_signature(std::string_view name) const {
  fail(Fault::kArgument, "has no signature '{}'", name);
}

void require_fit(const InputSpec& spec, const Shape& shape) {
  bool fits = shape.size() == spec.shape.size();
  for (size_t axis = spec.any_batch ? 1 : 0; fits && axis < shape.size(); ++axis) {
    fits = spec.shape[axis] == kUnbound || spec.shape[axis] == shape[axis];
  }
  if (fits || spec.any_rank) return;
  fail(Fault::kArgument, "input '{}': has the shape {}, but the model takes {}", spec.name,
       to_string(shape), declared_to_string(spec.shape));
}

std::vector<TensorType> Model::input_types(std::span<const Shape> shapes) const {
  const std::vector<InputSpec>& specs = inputs();
  if (shapes.size() != specs.size()) {
    fail(Fault::kArgument, "the model takes {} inputs, not {}", specs.size(), shapes.size());
  }
  std::vector<TensorType> types;
  for (size_t i = 0; i < specs.size(); ++i) {
    require_fit(specs[i], shapes[i]);
    types.push_back({specs[i].element, shapes[i]});
    with_context(fmt::format("input '{}'", specs[i].name), [&] { validate(types.back()); });
  }
  return types;
}

Graph Model::import(std::span<const Shape> input_shapes) const {
  const Entry start = entry();
  std::vector<TensorType> types = input_types(input_shapes);
  for (const Tensor& variable : start.initial_state) types.push_back(variable.type());
  Segment segment = start.routine->specialize(types, {});
  Graph& graph = segment.graph;
  if (segment.sequel) {
    fail(Fault::kUnsupported, "{}: its shapes or its course depend on data",
         graph.describe(segment.sequel->interlude.layer));
  }

  for (size_t i = 0; i < inputs().size(); ++i) graph.inputs[i].name = inputs()[i].name;
  for (auto port = graph.outputs.begin(); std::string & name : output_names()) {
    port++->name = std::move(name);
  }

  std::vector<Layer> all = layers();
  for (Layer& layer : all) layer.folded = true;
  for (const Layer& layer : graph.layers) all[layer.index] = layer;
  for (Node& node : graph.nodes) {
    for (LayerId& layer : node.layers) layer = graph.layers[layer].index;
  }
  graph.layers = std::move(all);
  return std::move(graph);
}

std::shared_ptr<const Model> load_model(const std::filesystem::path& path) {
  return load_model(map_file(path), path);
}

std::shared_ptr<const Model> load_model(const Blob& file, const DataOrigin& data) {
  const std::string_view text = file.text();
  require(!text.empty(), "is empty");
  if (text.size() >= 8 && text.substr(4, 4) == "TFL3") return tflite::read_model(file);
  // ONNX has no signature, but every writer starts with the tag of the field `ir_version`.
  if (text.front() == '\x08') return onnx::read_model(file, data);

  // What a failed download leaves in a model's place.
  require_not_lfs_pointer(text);
  const size_t start = text.find_first_not_of(" \t\r\n");
  require(start == std::string_view::npos || text[start] != '<',
          "is a web page, not a model: download the raw file");
  fail("is not an ONNX or TFLite model");
}

}  // namespace ferrule
