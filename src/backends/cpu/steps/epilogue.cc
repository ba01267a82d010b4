#include "backends/cpu/steps/epilogue.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace ferrule::cpu {
namespace {

using ByteLimits = std::numeric_limits<Byte>;

/// The operand of the first stage, if that adds floats which vary everywhere.
std::optional<size_t> leading_residual(const Planner& planner, const FusedConv& op) {
  const auto* binary = op.epilogue.empty() ? nullptr : op.epilogue.front().op.as<Binary>();
  if (!binary || binary->kind != BinaryKind::kAdd) return {};
  const Stage& stage = op.epilogue.front();
  const Node& operand = planner.input_node(stage.operand.value());
  const bool plain = operand.type.dtype() == DType::kF32 && stage.result.dtype == DType::kF32 &&
                     operand.type.shape == planner.node().type.shape && !operand.op.as<Broadcast>();
  return plain ? stage.operand : std::nullopt;
}

/// Stage `index`, if it only clamps the stored values, which kernels do for free.
std::optional<Unary> clamp_at(const FusedConv& op, size_t index) {
  if (index >= op.epilogue.size() || !op.conv_result.real()) return {};
  const Stage& stage = op.epilogue[index];
  const auto* unary = stage.op.as<Unary>();
  if (unary && unary->kind == UnaryKind::kClamp) return *unary;
  const auto* lookup = stage.op.as<Lookup>();
  if (!lookup || stage.result.dtype != kByteType) return {};
  const auto at = [&](int x) -> int {
    return lookup->table.values<Byte>()[static_cast<uint8_t>(x)];
  };
  const int low = at(ByteLimits::min());
  const int high = at(ByteLimits::max());
  for (int x = ByteLimits::min(); x <= ByteLimits::max(); ++x) {
    if (at(x) != std::min(std::max(x, low), high)) return {};
  }
  return Unary::clamp(static_cast<float>(low), static_cast<float>(high));
}

Finish bounds_of(const Element& result, const std::optional<Unary>& clamp) {
  if (result.dtype != kByteType) {
    const Unary bounds = clamp.value_or(Unary::clamp(-Unary::kInfinity));
    return {.low = bounds.alpha,
            .high = bounds.beta,
            .raises = bounds.alpha != -Unary::kInfinity,
            .lowers = bounds.beta != Unary::kInfinity};
  }
  const Unary bounds = clamp.value_or(Unary::clamp(ByteLimits::min(), ByteLimits::max()));
  const auto repeated = [](float bound) {
    return static_cast<int32_t>(static_cast<uint8_t>(static_cast<Byte>(bound)) * 0x01010101U);
  };
  return {
      .zeros = static_cast<int32_t>(static_cast<uint16_t>(result.quant.zero_point()) * 0x10001U),
      .lows = repeated(bounds.alpha),
      .highs = repeated(bounds.beta)};
}

}  // namespace

Epilogue::Epilogue(Planner& planner, const FusedConv& op, std::span<const int32_t> weight_sums,
                   int64_t panel, bool kernel_can_add)
    : residual_(kernel_can_add ? leading_residual(planner, op) : std::nullopt),
      clamp_(clamp_at(op, residual_ ? 1 : 0)),
      program_(planner, std::span(op.epilogue).subspan((residual_ ? 1 : 0) + (clamp_ ? 1 : 0)),
               clamp_ ? op.epilogue.front().result : op.conv_result,
               planner.graph().input_types(planner.node())),
      output_(planner.allocate_planes()),
      bounds_(bounds_of(op.conv_result, clamp_)) {
  const Layout planes = Layout::planes(op.conv_result.dtype);
  const int64_t plane_bytes = output_.shape[1] * output_.shape[2] * kWord;
  if (residual_)
    residual_view_ = streamed_input(planner, *residual_, output_, planes, plane_bytes, false);
  for (const size_t operand : program_.operands()) {
    operands_.push_back(streamed_input(planner, operand, output_, planes, plane_bytes, true));
  }

  const Quantization& input = planner.input_node(0).type.quant();
  const Quantization& weights = planner.input_node(1).type.quant();
  const Quantization& result = op.conv_result.quant;
  const std::vector<double> bias = planner.input_node(2).constant.value().reals();
  const int64_t padded = std::ssize(bias) + panel;
  bias_.resize(padded);
  scale_.resize(padded);
  initial_.resize(padded);
  for (int64_t c = 0; c < std::ssize(bias); ++c) {
    // As much of the bias as can be joins the integer sum, where it is exact.
    const double unit = double{input.scale()} * weights.scale(c);
    double whole = 0;
    if (!weight_sums.empty()) {
      whole = std::clamp<double>(std::rint(bias[c] / unit), -kMaxSum, kMaxSum);
      initial_[c] = static_cast<int32_t>(whole) - input.zero_point() * weight_sums[c];
    }
    bias_[c] = static_cast<float>((bias[c] - whole * unit) / result.scale());
    scale_[c] = static_cast<float>(unit / result.scale());
  }
}

std::string Epilogue::name(const Planner& planner, std::string_view algorithm,
                           const FusedConv& op) const {
  const Window& window = op.conv.window;
  const DType dtype = planner.input_node(0).type.dtype();
  const std::string type = fmt::format("{}{}", is_float(dtype) ? 'f' : 'i', 8 * size_of(dtype));
  return fmt::format("{}{}x{}{}_{}{}{}{}{}", algorithm, window.y.size, window.x.size,
                     window.x.stride > 1 ? fmt::format("s{}", window.x.stride) : "", type,
                     residual_ ? "+add" : "", clamp_ ? "+clamp" : "", program_.empty() ? "" : "+",
                     program_.name());
}

std::vector<View> Epilogue::with_operands(std::vector<View> inputs) const {
  if (residual_) inputs.push_back(residual_view_);
  inputs.insert(inputs.end(), operands_.begin(), operands_.end());
  return inputs;
}

void Epilogue::add_step(Planner& planner, std::unique_ptr<RowStep> step, std::string_view algorithm,
                        const FusedConv& op, const View& input) const {
  planner.add_row_step(std::move(step), name(planner, algorithm, op), output_,
                       with_operands({input}));
}

Finish Epilogue::finish(int64_t first) const {
  Finish finish = bounds_;
  finish.bias = &bias_[first];
  finish.scale = &scale_[first];
  finish.initial = &initial_[first];
  return finish;
}

Rows Epilogue::upcoming(const Tile& tile, const Workspace& workspace) const {
  if (residual_) return locate(residual_view_, tile, workspace).rows;
  for (const View& view : operands_) {
    const Operand operand = locate(view, tile, workspace);
    if (operand.repeat == 0) return operand.rows;
  }
  return {};
}

void Epilogue::apply(const Tile& tile, const Workspace& workspace) const {
  if (program_.empty()) return;
  std::array<Operand, kMaxStages> operands;
  for (size_t i = 0; i < operands_.size(); ++i) operands[i] = locate(operands_[i], tile, workspace);
  const Rows rows = locate(output_, tile, workspace).rows;
  // Tiny planes that adjoin, as in a fully connected layer, make one row.
  const auto adjoins = [&](const Operand& operand) {
    return operand.rows.stride == tile.pixels * kWord && (operand.repeat == 0 || tile.pixels == 1);
  };
  const auto used = std::span(operands).first(operands_.size());
  const int64_t joined = adjoins({rows}) && std::ranges::all_of(used, adjoins) ? tile.planes : 1;
  for (Operand& operand : used) operand.repeat = joined > 1 ? 0 : operand.repeat;
  program_.run(rows, operands.data(), rows, tile.planes / joined,
               joined * tile.pixels * output_.blocking.size, nullptr);
}

}  // namespace ferrule::cpu
