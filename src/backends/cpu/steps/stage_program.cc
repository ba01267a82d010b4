#include "backends/cpu/steps/stage_program.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/native_bytes.h"
#include "ops/elementwise.h"

namespace ferrule::cpu {
namespace {

enum class StageKind : uint8_t {
  kUnary,
  kBinary,
  kByteSum,
  kByteProduct,
  kByteMin,
  kByteMax,
  kLookup,
  kQuantize,
  kDequantize,
  kToHalf,
  kFromHalf,
};

std::optional<StageKind> classify(const Op& op, Types inputs, const Element& result) {
  const Element& a = inputs.front().element;
  const Element& b = inputs.back().element;
  const bool from_floats = a.dtype == DType::kF32 && b.dtype == DType::kF32;
  const bool to_floats = result.dtype == DType::kF32;
  if (op.as<Lookup>()) return StageKind::kLookup;
  if (op.as<Unary>() && from_floats && to_floats) return StageKind::kUnary;
  if (op.as<Convert>()) {
    if (from_floats && is_native(result)) return StageKind::kQuantize;
    if (from_floats && result.dtype == DType::kF16) return StageKind::kToHalf;
    if (to_floats && is_native(a)) return StageKind::kDequantize;
    if (to_floats && a.dtype == DType::kF16) return StageKind::kFromHalf;
  }
  if (const auto* binary = op.as<Binary>()) {
    const BinaryKind kind = binary->kind;
    if (from_floats && to_floats && kind != BinaryKind::kPow) return StageKind::kBinary;
    if (is_native(a) && is_native(b) && is_native(result)) {
      if (kind == BinaryKind::kAdd || kind == BinaryKind::kSub) return StageKind::kByteSum;
      if (kind == BinaryKind::kMul) return StageKind::kByteProduct;
      if (kind == BinaryKind::kMin && a == b && a == result) return StageKind::kByteMin;
      if (kind == BinaryKind::kMax && a == b && a == result) return StageKind::kByteMax;
    }
  }
  return {};
}

bool only_flips_sign(std::span<const uint8_t> table) {
  int index = 0;
  return std::ranges::all_of(table, [&](int entry) { return entry == (index++ ^ 0x80); });
}

struct Choice {
  Kernel<StageArgs> kernel;
  std::string_view name;
};

Choice choose(const Kernels& kernels, const Op& op, Types inputs, const Element& result,
              StageConstants& constants) {
  const Quantization& a = inputs.front().quant();
  const Quantization& b = inputs.back().quant();
  const float scale = result.quant.scale();
  constants = {.alpha = scale,
               .a_zero = static_cast<float>(a.zero_point()),
               .b_zero = static_cast<float>(b.zero_point()),
               .product = a.scale() * b.scale() / scale,
               .a_scale = a.scale() / scale,
               .b_scale = b.scale() / scale,
               .zero = static_cast<int16_t>(result.quant.zero_point())};

  switch (classify(op, inputs, result).value()) {
    case StageKind::kUnary: {
      const Unary& unary = *op.as<Unary>();
      constants = {unary.alpha, unary.beta};
      return {kernels.unary_f32(unary.kind), name_of(unary.kind)};
    }
    case StageKind::kBinary:
      return {kernels.binary_f32(op.as<Binary>()->kind), name_of(op.as<Binary>()->kind)};
    case StageKind::kByteSum:
      if (op.as<Binary>()->kind == BinaryKind::kSub) constants.b_scale *= -1;
      return {kernels.sum_i8, name_of(op.as<Binary>()->kind)};
    case StageKind::kByteProduct: return {kernels.product_i8, "mul"};
    case StageKind::kByteMin: return {kernels.min_i8, "min"};
    case StageKind::kByteMax: return {kernels.max_i8, "max"};
    case StageKind::kLookup:
      std::memcpy(constants.table, op.as<Lookup>()->table.data(), sizeof constants.table);
      return {kernels.lookup, only_flips_sign(constants.table) ? "flip_sign" : "table"};
    case StageKind::kQuantize: return {kernels.quantize, "quantize"};
    case StageKind::kDequantize: return {kernels.dequantize, "dequantize"};
    case StageKind::kToHalf: return {kernels.to_half, "to_f16"};
    case StageKind::kFromHalf: return {kernels.from_half, "from_f16"};
  }
  return {};
}

bool streams(const View& input, const View& output, int64_t run, bool may_repeat) {
  const View items = output.grouped();
  std::vector<Loop> alone = nest({&items, 1});
  std::vector<Loop> together = nest(std::array{items, input.grouped()});
  if (together.empty()) return true;
  const int64_t stride = together.back().strides[1];
  return (stride == input.grouped().element_size || (may_repeat && stride == 0)) &&
         together.back().count >= std::min(alone.back().count, run / items.element_size);
}

}  // namespace

bool has_stage_kernel(const Op& op, Types inputs, const Element& result) {
  return is_pointwise(op) && classify(op, inputs, result).has_value();
}

StageProgram::StageProgram(const Kernels& kernels, std::span<const Stage> stages, Element first,
                           Types inputs) {
  TensorType value{std::move(first)};
  for (const Stage& stage : stages) {
    if (stage.operand) operands_.push_back(*stage.operand);
    Compiled& compiled = stages_.emplace_back();
    const auto [kernel, name] =
        choose(kernels, stage.op, stage.arguments(value, inputs), stage.result, compiled.constants);
    compiled.kernel = kernel;
    compiled.result_size = size_of(stage.result.dtype);
    compiled.has_operand = stage.operand.has_value();
    compiled.operand_first = stage.operand_first;

    keeps_size_ &= compiled.result_size == size_of(value.dtype());
    if (!name_.empty()) name_ += '+';
    name_ += name;
    value.element = stage.result;
  }
}

void StageProgram::run(Rows input, const Operand* operands, Rows output, int64_t rows,
                       int64_t count, std::byte* scratch) const {
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Compiled& stage = stages_[i];
    StageArgs args{{input}, {}, output, rows, count, &stage.constants};
    if (!keeps_size_ && i + 1 < stages_.size()) {
      args.output = {scratch + i % 2 * rows * count * kWord, count * stage.result_size};
    }
    if (stage.has_operand) args.b = *operands++;
    if (stage.operand_first) std::swap(args.a, args.b);
    stage.kernel(args);
    input = args.output;
  }
}

View streamed_input(Planner& planner, size_t index, const View& output, const Layout& layout,
                    int64_t run, bool may_repeat) {
  View input = planner.input(index);
  Shape own_shape = with_rank(input.shape, output.shape.size());
  if (output.blocking) own_shape[output.blocking.axis] = output.shape[output.blocking.axis];
  input = input.broadcast(own_shape);
  if (input.blocking != output.blocking) input = planner.rearranged(input, layout);
  input = input.broadcast(output.shape);
  return streams(input, output, run, may_repeat) ? input : planner.rearranged(input, layout);
}

}  // namespace ferrule::cpu
