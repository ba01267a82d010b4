#include <array>
#include <cmath>
#include <utility>

#include "backends/cpu/steps/conv_tiling.h"
#include "backends/cpu/steps/digits.h"
#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/packed_filter.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr size_t kMostImageDigits = 2;
constexpr size_t kWidestPanel = 64;

/// A convolution of integers whose exact sums are wanted as int32, or scaled, as floats. Each digit
/// of the image meets each digit of the filter in the 8-bit GEMM, and those terms are then joined.
class WideConvStep final : public Step {
 public:
  WideConvStep(Planner& planner, const FusedConv& op)
      : kernels_(planner.kernels()),
        gemm_(choose_kernel(planner, op.conv, kernels_.gemm_i32, kernels_.gemv_i32)),
        joins_(op.conv_result.real()),
        image_(image_digits(planner)),
        filter_(planner.packed<PackedFilter>(planner.input_node(1).constant.value(), op.conv.groups,
                                             gemm_.panel, gemm_.order, kernels_.weight_limit)),
        weights_(filter_->digits),
        inputs_(present_image(op.conv.window)),
        epilogue_(planner, op, {}, gemm_.panel),
        tiling_(planner, gemm_, inputs_[0], weights_[0], 1),
        plane_bytes_(round_up(tiling_.longest_run(), kernels_.lanes) * kWord) {
    for (ConvInput& input : inputs_) input.reserve(tiling_.longest_run(), tiling_.most_panels());
    for (const double factor : filter_->factors) {
      for (const ImageDigit& digit : image_) factors_.push_back(factor * digit.factor);
    }
    if (op.zero_point) {
      zero_point_ = planner.input(*op.zero_point);
      signed_zero_point_ = planner.input_node(*op.zero_point).type.dtype() == DType::kI8;
    }
    read_scales(planner);
  }

  const Epilogue& epilogue() const { return epilogue_; }

  std::vector<View> inputs() const {
    std::vector<View> views;
    views.reserve(image_.size() + 1);
    for (const ImageDigit& digit : image_) views.push_back(digit.planes);
    if (zero_point_) views.push_back(*zero_point_);
    return views;
  }

  int64_t tasks() const override { return tiling_.tasks(); }
  int64_t scratch_bytes() const override {
    return packed_bytes() + std::ssize(factors_) * term_bytes();
  }

  void run(int64_t task, const Workspace& workspace) const override {
    auto [tile, first_panel, end_panel] = tiling_[task];
    std::array<GemmArgs, kMostImageDigits> packed;
    for (size_t i = 0; i < image_.size(); ++i) {
      const uint32_t padding = static_cast<uint8_t>(zero_point(i, workspace)) * 0x01010101U;
      Workspace own = workspace;
      own.scratch += i * inputs_[0].scratch_bytes();
      packed[i] = inputs_[i].prepare(tile, padding, own);
    }
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      tile.plane = weights_[0].panels[panel].first_output;
      tile.planes = weights_[0].panels[panel].outputs;
      const Rows output = locate(epilogue_.output(), tile, workspace).rows;
      const Rows sums = joins_ ? Rows{workspace.scratch + packed_bytes(), plane_bytes_} : output;
      int64_t term = 0;
      for (const GemmWeights& weights : weights_) {
        for (size_t i = 0; i < image_.size(); ++i, ++term) {
          GemmArgs args = packed[i];
          weights.select(weights.panels[panel], packed[i].offsets, args);
          args.output = {sums.data + term * term_bytes(), sums.stride};
          multiply(args, tile, weights, zero_point(i, workspace));
        }
      }
      if (joins_) join(sums, output, tile);
      epilogue_.apply(tile, workspace);
    }
  }

 private:
  int64_t packed_bytes() const { return std::ssize(inputs_) * inputs_[0].scratch_bytes(); }
  int64_t term_bytes() const { return gemm_.panel * plane_bytes_; }

  std::vector<ConvInput> present_image(const Window& window) const {
    std::vector<ConvInput> inputs;
    inputs.reserve(image_.size());
    for (const ImageDigit& digit : image_) {
      inputs.emplace_back(kernels_, digit.planes, window, std::min(gemm_.tile, kernels_.lanes));
    }
    return inputs;
  }

  /// As much of the bias as can be joins the integer sum, where it is exact.
  void read_scales(const Planner& planner) {
    bias_ = planner.input_node(2).constant.value().reals();
    for (int64_t c = 0; c < std::ssize(bias_); ++c) {
      scale_.push_back(double{planner.input_node(0).type.quant().scale()} *
                       planner.input_node(1).type.quant().scale(c));
      const double whole = std::rint(bias_[c] / scale_[c]);
      whole_bias_.push_back(std::abs(whole) < 0x1p52 ? whole : 0);
      bias_[c] -= whole_bias_[c] * scale_[c];
    }
  }

  int32_t zero_point(size_t digit, const Workspace& workspace) const {
    if (!zero_point_) return image_[digit].zero_point;
    const std::byte moved = *zero_point_->data(workspace);
    return image_[digit].zero_point +
           (signed_zero_point_ ? static_cast<int8_t>(moved) : static_cast<uint8_t>(moved));
  }

  void multiply(GemmArgs& args, const Tile& tile, const GemmWeights& weights, int32_t zero) const {
    std::array<int32_t, kWidestPanel> initial{};
    for (int64_t i = 0; i < tile.planes; ++i) {
      const int32_t bias = joins_ ? 0 : static_cast<int32_t>(whole_bias_[tile.plane + i]);
      initial[i] = bias - zero * weights.sums[tile.plane + i];
    }
    args.finish.initial = initial.data();
    args.planes = tile.planes;
    args.pixels = tile.pixels;
    gemm_.run(args);
  }

  void join(Rows sums, Rows output, const Tile& tile) const {
    const Finish finish = epilogue_.finish(tile.plane);
    kernels_.join_digits({.sums = sums,
                          .term_stride = term_bytes(),
                          .factors = factors_.data(),
                          .terms = std::ssize(factors_),
                          .whole_bias = &whole_bias_[tile.plane],
                          .scale = &scale_[tile.plane],
                          .bias = &bias_[tile.plane],
                          .low = finish.low,
                          .high = finish.high,
                          .output = output,
                          .planes = tile.planes,
                          .pixels = tile.pixels});
  }

  const Kernels& kernels_;
  GemmKernel gemm_;
  bool joins_;  ///< Otherwise there is one term, which is the result.
  std::vector<ImageDigit> image_;
  std::vector<double> factors_;  ///< By term.
  std::shared_ptr<const PackedFilter> filter_;
  const std::vector<GemmWeights>& weights_;
  std::vector<ConvInput> inputs_;
  Epilogue epilogue_;
  ConvTiling tiling_;
  int64_t plane_bytes_;
  std::optional<View> zero_point_;
  bool signed_zero_point_ = false;
  std::vector<double> whole_bias_;
  std::vector<double> scale_;
  std::vector<double> bias_;
};

}  // namespace

bool is_wide(const Graph& graph, const Node& node) {
  return node.op.as<FusedConv>()->conv_result.dtype != graph[node.inputs[0]].type.dtype();
}

void plan_wide_conv(Planner& planner, const FusedConv& op) {
  auto step = std::make_unique<WideConvStep>(planner, op);
  const WideConvStep& conv = *step;
  planner.add_step(std::move(step), conv.epilogue().name(planner, "wide_conv", op),
                   conv.epilogue().output(), conv.epilogue().with_operands(conv.inputs()));
}

}  // namespace ferrule::cpu
