#include "backends/cpu/support.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/native_bytes.h"
#include "backends/cpu/steps/stage_program.h"
#include "backends/cpu/steps/weights.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace ferrule::cpu {
namespace {

/// Whether the 32-bit sums, and their requantized values, are in range for every input.
bool sums_fit(const Quantization& input, const Tensor& filter, const Tensor& bias,
              const Quantization& result) {
  constexpr double kLimit = 0x1p31 * 0.999;
  constexpr int64_t kLargestProduct = int64_t{255} * 255;
  const std::vector<double> biases = bias.reals();
  const int64_t depth = filter.type().count() / std::ssize(biases);
  for (int64_t c = 0; c < std::ssize(biases); ++c) {
    const double scale = double{input.scale()} * filter.type().quant().scale(c);
    const auto fits = [&](int64_t sum) {
      const double largest = static_cast<double>(sum + 1) * scale + std::abs(biases[c]);
      return sum <= kMaxSum && largest / result.scale() < kLimit;
    };
    if (!fits(depth * kLargestProduct) && !fits(largest_sum(filter, c))) return false;
  }
  return true;
}

bool is_integer_conv(const Graph& graph, const Node& node) {
  const Element& weights = graph[node.inputs[1]].type.element;
  return is_native(graph[node.inputs[0]].type.element) && is_native(node.type.element) &&
         is_byte(weights.dtype) && weights.quantized() && weights.quant.axis == 0;
}

std::string types_of(Types inputs, const TensorType& result) {
  const auto name = [](const TensorType& type) {
    return fmt::format("{}{}", type.quant().per_channel() ? "per-channel " : "",
                       name_of(type.dtype()));
  };
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), name);
  return fmt::format("{} to {}", fmt::join(names, ", "), name(result));
}

}  // namespace

std::optional<Objection> why_no_kernel(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  const std::vector<TensorType> inputs = graph.input_types(node);
  const auto is_f32 = [](const TensorType& type) { return type.dtype() == DType::kF32; };
  const bool floats = is_f32(node.type) && std::ranges::all_of(inputs, is_f32);
  const Element& result = node.type.element;
  const bool keeps_element = inputs[0].element == result;
  const auto unless = [&](bool supported, bool would_in_float) -> std::optional<Objection> {
    if (supported) return {};
    const auto* binary = op.as<Binary>();
    return Objection{
        fmt::format("there is no fast kernel for {} from {}",
                    binary ? name_of(binary->kind) : op.name(), types_of(inputs, node.type)),
        would_in_float};
  };

  if (op.as<Concat>() || op.as<Reshape>() || op.as<Reinterpret>() || op.as<Transpose>() ||
      op.as<Slice>() || op.as<Broadcast>() || op.as<Chain>() || op.as<FusedConv>()) {
    return {};
  }
  if (std::ranges::any_of(inputs, [](const TensorType& type) { return type.count() == 0; })) {
    return Objection{"an input is empty"};
  }
  if (op.as<Conv>()) {
    const std::optional<Tensor>& filter = graph[node.inputs[1]].constant;
    const std::optional<Tensor>& bias = graph[node.inputs[2]].constant;
    if (!filter || !bias) return Objection{"the weights are not constant"};
    if (!is_integer_conv(graph, node)) return unless(floats, true);
    if (sums_fit(inputs[0].quant(), *filter, *bias, node.type.quant())) return {};
    return Objection{"its sums could overflow 32 bits"};
  }
  if (is_pointwise(op)) {
    const bool is_pow = op.as<Binary>() && op.as<Binary>()->kind == BinaryKind::kPow;
    return unless(has_stage_kernel(op, inputs, node.type.element), !is_pow);
  }
  if (const auto* pool = op.as<Pool>()) {
    return unless(pool->kind == PoolKind::kMax && (floats || (keeps_element && is_native(result))),
                  true);
  }
  if (const auto* resize = op.as<Resize>()) {
    return unless(floats || (resize->nearest() && keeps_element && result.quantized_byte()), true);
  }
  if (op.as<MatMul>()) return unless(floats && inputs.size() == 2, true);
  if (op.as<Reduce>() || op.as<Softmax>()) return unless(floats, true);
  return unless(false, false);
}

}  // namespace ferrule::cpu
