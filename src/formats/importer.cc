#include "formats/importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <string>

#include "base/error.h"

namespace ferrule {
NodeId Operands::node(size_t index) const {
  if (const auto input = optional(index)) return *input;
  fail("input {} is missing", index);
}

std::vector<NodeId> Operands::nodes() const {
  std::vector<NodeId> all{node(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) all.push_back(node(i));
  return all;
}

const Tensor& Operands::constant(size_t index) const {
  if (const auto& tensor = builder[node(index)].constant) return *tensor;
  fail("input {} is computed at run time, but only a constant is supported", index);
}

Results Operands::compute_sized(std::string_view /*kernel*/, const Computation& computation) const {
  std::vector<Tensor> inputs(input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has(i)) inputs[i] = constant(i);
  }
  Results results;
  for (const Tensor& result : computation(inputs)) results.push_back(builder.constant(result));
  return results;
}

const Tensor& Operands::single(size_t index) const {
  const Tensor& tensor = constant(index);
  require(tensor.type().count() == 1, "input {} has the shape {}, but must be one number", index,
          to_string(tensor.shape()));
  return tensor;
}

void require_supported(std::span<const Layer> layers,
                       const std::function<bool(std::string_view)>& supported) {
  std::set<std::string_view> seen;
  std::vector<std::string> missing;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (!seen.insert(layer.op).second || supported(layer.op)) continue;
    missing.push_back(fmt::format("{} (layer {} '{}')", layer.op, i, layer.name));
  }
  require(missing.empty(), "unsupported operator{}: {}", missing.size() == 1 ? "" : "s",
          fmt::join(missing, ", "));
}

std::vector<NodeId> add_inputs(Builder& builder, std::span<const InputSpec> specs,
                               std::span<const Shape> shapes) {
  require(shapes.size() == specs.size(), "the model takes {} inputs, not {}", specs.size(),
          shapes.size());
  std::vector<NodeId> nodes;
  for (size_t i = 0; i < specs.size(); ++i) {
    const InputSpec& spec = specs[i];
    require_fit(spec, shapes[i]);
    with_context(fmt::format("input '{}'", spec.name), [&] {
      nodes.push_back(builder.input(spec.name, {spec.element, shapes[i]}));
    });
  }
  return nodes;
}

Quantization make_quantization(std::vector<float> scales, std::span<const int64_t> zero_points,
                               int axis) {
  require(!scales.empty(), "the list of scales is empty");
  // Converters give a channel of zeros the scale 0. The least positive one means the same.
  std::ranges::replace(scales, 0.0F, std::numeric_limits<float>::min());
  Quantization quant{std::move(scales)};
  for (const int64_t zero_point : zero_points) {
    require(std::in_range<int32_t>(zero_point), "the zero point {} is outside int32", zero_point);
    quant.zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  if (zero_points.size() <= 1) {
    quant.zero_points.resize(quant.scales.size(), zero_points.empty() ? 0 : quant.zero_points[0]);
  }
  if (quant.per_channel()) quant.axis = axis;
  return quant;
}

}  // namespace ferrule
