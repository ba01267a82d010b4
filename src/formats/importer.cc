#include "formats/importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <string>

#include "base/error.h"
#include "formats/assembler.h"

namespace ferrule {

Operands::Operands(Assembler& assembler, List inputs)
    : builder(assembler.builder()), assembler_(assembler), inputs_(std::move(inputs)) {}

NodeId Operands::node(size_t index) const {
  if (const auto input = optional(index)) return *input;
  fail("input {} is missing", index);
}

std::vector<NodeId> Operands::nodes() const {
  std::vector<NodeId> all{node(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) all.push_back(node(i));
  return all;
}

const Tensor& Operands::constant(size_t index) const { return assembler_.value_of(node(index)); }

Results Operands::interlude(std::string_view kernel, Interlude::Work work) const {
  if (const std::optional<Results>& results = assembler_.interlude_results) return *results;
  throw NeedsInterlude{std::string(kernel), std::move(work), inputs_};
}

Results Operands::compute_sized(std::string_view kernel, const Computation& computation) const {
  std::vector<Tensor> inputs(input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has(i)) continue;
    if (!is_constant(i)) {
      return interlude(kernel, [=](Tensors values, Caller&) { return computation(values); });
    }
    inputs[i] = constant(i);
  }
  Results results;
  for (const Tensor& result : computation(inputs)) results.push_back(builder.constant(result));
  return results;
}

Results Operands::compute_padded(std::string_view kernel, const Computation& computation) const {
  try {
    return compute_sized(kernel, computation);
  } catch (NeedsInterlude& need) {
    std::vector<Tensor> inputs(input_count());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (has(i)) inputs[i] = is_constant(i) ? constant(i) : Tensor(builder.type(node(i)));
    }
    std::vector<TensorType>& types = need.result_types.emplace();
    for (const Tensor& result : computation(inputs)) types.push_back(result.type());
    throw;
  }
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
  if (missing.empty()) return;
  fail(Fault::kUnsupported, "unsupported operator{}: {}", missing.size() == 1 ? "" : "s",
       fmt::join(missing, ", "));
}

Quantization make_quantization(std::vector<float> scales, std::span<const int64_t> zero_points,
                               int axis) {
  require(!scales.empty(), "the list of scales is empty");
  // Converters give a channel of zeros the scale 0. The least positive one means the same.
  std::ranges::replace(scales, 0.0F, std::numeric_limits<float>::min());
  Quantization quant{std::move(scales)};
  quant.zero_points.reserve(quant.scales.size());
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
