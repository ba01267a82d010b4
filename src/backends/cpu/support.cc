#include "backends/cpu/support.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/native_bytes.h"
#include "backends/cpu/steps/integer_stages.h"
#include "backends/cpu/steps/packed_filter.h"
#include "backends/cpu/steps/stage_program.h"
#include "backends/cpu/steps/weights.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kLargestProduct = int64_t{255} * 255;

/// Whether the 32-bit sums, and their requantized values, are in range for every input.
bool sums_fit(const Quantization& input, const Tensor& filter, const Tensor& bias,
              const Quantization& result) {
  constexpr double kLimit = 0x1p31 * 0.999;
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

/// Whether the sums of any two digits are in range for every input.
bool digit_sums_fit(const Tensor& filter) {
  const int64_t outputs = filter.shape()[0];
  if (filter.type().count() / outputs * kLargestProduct <= kMaxSum) return true;
  for (int64_t c = 0; c < outputs; ++c) {
    if (largest_sum(filter, c) > kMaxSum) return false;
  }
  return is_one_digit(filter);
}

/// Whether the sums of the GEMM are the result as they stand.
bool gives_plain_sums(const Element& image, const Tensor& filter, const Tensor& bias) {
  const auto is_whole = [](double x) { return std::abs(x) <= kMaxSum && x == std::rint(x); };
  const auto is_one = [](float scale) { return scale == 1; };
  return is_byte(image.dtype) && image.quant.scale() == 1 &&
         std::ranges::all_of(filter.type().quant().scales, is_one) && is_one_digit(filter) &&
         std::ranges::all_of(bias.reals(), is_whole);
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

bool multiplies_integers(const Graph& graph, const Node& conv) {
  const Element& image = graph[conv.inputs[0]].type.element;
  const Element& weights = graph[conv.inputs[1]].type.element;
  const bool two_digits = is_narrow(image) && size_of(image.dtype) == 2;
  return (is_native(image) || (two_digits && !image.quant.per_channel())) && is_narrow(weights) &&
         weights.dtype != DType::kBool && weights.quant.axis == 0;
}

bool is_byte_conv(const Graph& graph, const Node& conv) {
  return multiplies_integers(graph, conv) && is_native(graph[conv.inputs[0]].type.element) &&
         is_byte(graph[conv.inputs[1]].type.dtype()) && is_native(conv.type.element);
}

bool ranks_bytes(const TopK& op, const TensorType& input) {
  constexpr int64_t kNarrowestImage = 8;
  return op.count == 1 && !op.prefer_last && input.rank() == 4 && op.axis == 3 &&
         input.dtype() == kByteType && !input.quant().per_channel() &&
         input.shape[2] >= kNarrowestImage && input.shape[3] <= kMaxRanked;
}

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
      op.as<Slice>() || op.as<Broadcast>() || op.as<Select>() || op.as<Chain>() ||
      op.as<FusedConv>()) {
    return {};
  }
  if (std::ranges::any_of(inputs, [](const TensorType& type) { return type.count() == 0; })) {
    return Objection{"an input is empty"};
  }
  if (op.as<Conv>()) {
    const std::optional<Tensor>& filter = graph[node.inputs[1]].constant;
    const std::optional<Tensor>& bias = graph[node.inputs[2]].constant;
    if (!filter || !bias) return Objection{"the weights are not constant"};
    if (!multiplies_integers(graph, node)) {
      return unless(is_f32(inputs[0]) && is_f32(inputs[1]) && is_f32(node.type), true);
    }
    const bool bytes = is_byte_conv(graph, node);
    if (bytes ? !sums_fit(inputs[0].quant(), *filter, *bias, result.quant)
              : !digit_sums_fit(*filter)) {
      return Objection{"its sums could overflow 32 bits"};
    }
    const bool plain = result == Element{DType::kI32};
    return unless(bytes || is_f32(node.type) ||
                      (plain && gives_plain_sums(inputs[0].element, *filter, *bias)),
                  false);
  }
  if (is_pointwise(op)) {
    const bool bitwise = op.as<Binary>() && is_bitwise(op.as<Binary>()->kind);
    return unless(has_stage_kernel(op, inputs, result), !bitwise);
  }
  if (op.as<Gather>() || op.as<AxisOffsets>() || op.as<CoordinateOffsets>()) {
    const bool keeps_scales = !inputs[0].quant().per_channel();
    return unless(keeps_scales && is_countable(inputs.back().element) &&
                      (op.as<Gather>() || result == Element{DType::kI64}),
                  false);
  }
  if (const auto* scatter = op.as<Scatter>()) {
    return unless(!scatter->reduction && keeps_element && inputs[1].element == result &&
                      !result.quant.per_channel() && is_countable(inputs[2].element),
                  false);
  }
  if (const auto* sums = op.as<Accumulate>(); sums && sums->kind == BinaryKind::kAdd) {
    return unless(floats, true);
  }
  if (const auto* top = op.as<TopK>()) {
    return unless(
        result == Element{DType::kI32} && (is_f32(inputs[0]) || ranks_bytes(*top, inputs[0])),
        false);
  }
  if (const auto* pool = op.as<Pool>()) {
    return unless(pool->kind == PoolKind::kMax && (floats || (keeps_element && is_native(result))),
                  true);
  }
  if (const auto* resize = op.as<Resize>()) {
    return unless(floats || (resize->nearest() ? keeps_element && result.quantized_byte()
                                               : is_native(inputs[0].element) && is_native(result)),
                  true);
  }
  if (op.as<MatMul>()) return unless(floats && inputs.size() == 2, true);
  const auto* reduce = op.as<Reduce>();
  if ((reduce && reduce->kind != ReduceKind::kProduct) || op.as<Softmax>() || op.as<Normalize>() ||
      op.as<Attention>()) {
    return unless(floats, true);
  }
  return unless(false, false);
}

}  // namespace ferrule::cpu
