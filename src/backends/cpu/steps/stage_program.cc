#include "backends/cpu/steps/stage_program.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/native_bytes.h"
#include "backends/cpu/steps/integer_stages.h"
#include "ops/elementwise.h"

namespace ferrule::cpu {
namespace {

enum class StageKind : uint8_t {
  kUnary,
  kBinary,
  kQuantizedSum,
  kQuantizedProduct,
  kByteMin,
  kByteMax,
  kLookup,
  kQuantize,
  kTruncate,
  kDequantize,
  kToHalf,
  kFromHalf,
  kIntegerBinary,
  kIntegerCast,
};

std::optional<StageKind> classify_conversion(const Element& from, const Element& to) {
  if (from.quant.per_channel() || to.quant.per_channel()) return {};
  if (from.dtype == DType::kF32) {
    if (to.dtype == DType::kF16) return StageKind::kToHalf;
    if (is_narrow(to)) return to.quantized() ? StageKind::kQuantize : StageKind::kTruncate;
    if (to == Element{DType::kI32}) return StageKind::kTruncate;
    if (to == Element{DType::kI64}) return StageKind::kIntegerCast;
  } else if (to.dtype == DType::kF32) {
    if (from.dtype == DType::kF16) return StageKind::kFromHalf;
    if (is_narrow(from) || (from.dtype == DType::kI32 && from.quant.zero_point() == 0)) {
      return StageKind::kDequantize;
    }
    if (is_countable(from)) return StageKind::kIntegerCast;
  } else if (is_countable(from) && is_countable(to)) {
    return StageKind::kIntegerCast;
  }
  return {};
}

std::optional<StageKind> classify_binary(BinaryKind kind, const Element& a, const Element& b,
                                         const Element& result) {
  const auto all = [&](auto test) { return test(a) && test(b) && test(result); };
  if (all([](const Element& e) { return e.dtype == DType::kF32; })) return StageKind::kBinary;
  if (all(is_countable)) return StageKind::kIntegerBinary;
  const bool bytes = all(is_native);
  if (bytes ||
      all([](const Element& e) { return e.dtype == DType::kI16 && e.quant.scales.size() == 1; })) {
    if (kind == BinaryKind::kAdd || kind == BinaryKind::kSub) return StageKind::kQuantizedSum;
    if (kind == BinaryKind::kMul) return StageKind::kQuantizedProduct;
  }
  if (bytes && a == b && a == result) {
    if (kind == BinaryKind::kMin) return StageKind::kByteMin;
    if (kind == BinaryKind::kMax) return StageKind::kByteMax;
  }
  return {};
}

std::optional<StageKind> classify(const Op& op, Types inputs, const Element& result) {
  const Element& a = inputs.front().element;
  if (op.as<Lookup>()) return StageKind::kLookup;
  if (op.as<Convert>()) return classify_conversion(a, result);
  if (const auto* binary = op.as<Binary>()) {
    return classify_binary(binary->kind, a, inputs.back().element, result);
  }
  if (a.dtype == DType::kF32 && result.dtype == DType::kF32) return StageKind::kUnary;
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

Choice choose(const Planner& planner, const Op& op, Types inputs, const Element& result,
              StageConstants& constants) {
  const Kernels& kernels = planner.kernels();
  const Quantization& a = inputs.front().quant();
  const Quantization& b = inputs.back().quant();
  const float scale = result.quant.scale();
  constants = {.alpha = scale,
               .a_zero = static_cast<float>(a.zero_point()),
               .b_zero = static_cast<float>(b.zero_point()),
               .product = a.scale() * b.scale() / scale,
               .a_scale = a.scale() / scale,
               .b_scale = b.scale() / scale,
               .zero = result.quant.zero_point(),
               .a_type = inputs.front().dtype(),
               .b_type = inputs.back().dtype(),
               .result_type = result.dtype};
  const bool bytes = is_byte(result.dtype);

  switch (classify(op, inputs, result).value()) {
    case StageKind::kUnary: {
      const Unary& unary = *op.as<Unary>();
      constants = {unary.alpha, unary.beta};
      if (planner.options().fast_math) {
        if (unary.kind == UnaryKind::kSigmoid) return {kernels.fast_sigmoid, "fast_sigmoid"};
        if (unary.kind == UnaryKind::kSilu) return {kernels.fast_silu, "fast_silu"};
      }
      return {kernels.unary_f32(unary.kind), name_of(unary.kind)};
    }
    case StageKind::kBinary:
      return {kernels.binary_f32(op.as<Binary>()->kind), name_of(op.as<Binary>()->kind)};
    case StageKind::kQuantizedSum:
      if (op.as<Binary>()->kind == BinaryKind::kSub) constants.b_scale *= -1;
      return {bytes ? kernels.sum_i8 : kernels.sum_i16, name_of(op.as<Binary>()->kind)};
    case StageKind::kQuantizedProduct:
      return {bytes ? kernels.product_i8 : kernels.product_i16, "mul"};
    case StageKind::kByteMin: return {kernels.min_i8, "min"};
    case StageKind::kByteMax: return {kernels.max_i8, "max"};
    case StageKind::kLookup:
      std::memcpy(constants.table, op.as<Lookup>()->table.data(), sizeof constants.table);
      if (only_flips_sign(constants.table)) return {kernels.flip_sign, "flip_sign"};
      return {kernels.lookup, "table"};
    case StageKind::kQuantize: return {kernels.quantize(result.dtype), "quantize"};
    case StageKind::kTruncate: return {kernels.truncate(result.dtype), "cast"};
    case StageKind::kDequantize:
      return {kernels.dequantize(constants.a_type), a.scales.empty() ? "cast" : "dequantize"};
    case StageKind::kToHalf: return {kernels.to_half, "to_f16"};
    case StageKind::kFromHalf: return {kernels.from_half, "from_f16"};
    case StageKind::kIntegerBinary:
      constants.kind = op.as<Binary>()->kind;
      return {integer_binary, name_of(constants.kind)};
    case StageKind::kIntegerCast: return {integer_cast, "cast"};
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

StageProgram::StageProgram(const Planner& planner, std::span<const Stage> stages, Element first,
                           Types inputs) {
  TensorType value{std::move(first)};
  widest_ = size_of(value.dtype());
  for (const Stage& stage : stages) {
    if (stage.operand) operands_.push_back(*stage.operand);
    Compiled& compiled = stages_.emplace_back();
    const auto [kernel, name] =
        choose(planner, stage.op, stage.arguments(value, inputs), stage.result, compiled.constants);
    compiled.kernel = kernel;
    compiled.result_size = size_of(stage.result.dtype);
    compiled.has_operand = stage.operand.has_value();
    compiled.operand_first = stage.operand_first;

    keeps_size_ &= compiled.result_size == size_of(value.dtype());
    widest_ = std::max(widest_, compiled.result_size);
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
      args.output = {scratch + i % 2 * rows * count * widest_, count * stage.result_size};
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
