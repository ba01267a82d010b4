#include <utility>

#include "backends/cpu/steps/digits.h"
#include "backends/cpu/steps/split.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kDigitTaskElements = 16 << 10;

/// Its three buffers hold their elements in one order, with no gaps.
class SplitDigitsStep final : public Step {
 public:
  SplitDigitsStep(const Kernels& kernels, View input, View high, View low, int32_t flipped_bits)
      : kernels_(kernels),
        input_(std::move(input)),
        high_(std::move(high)),
        low_(std::move(low)),
        pieces_(high_.span(), high_.span() / kDigitTaskElements, kCacheLine),
        constants_{.zero = flipped_bits} {}

  int64_t tasks() const override { return pieces_.pieces(); }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t first = pieces_.begin(task);
    StageArgs args{.a = {{input_.data(workspace) + 2 * first}},
                   .output = {high_.data(workspace) + first},
                   .rows = 1,
                   .count = pieces_.length(task),
                   .constants = &constants_};
    kernels_.high_digit(args);
    args.output = {low_.data(workspace) + first};
    kernels_.low_digit(args);
  }

 private:
  const Kernels& kernels_;
  View input_;
  View high_;
  View low_;
  Split pieces_;
  StageConstants constants_;
};

}  // namespace

std::vector<ImageDigit> image_digits(Planner& planner) {
  const TensorType& type = planner.input_node(0).type;
  if (is_byte(type.dtype())) return {{planner.input_planes(0), type.quant().zero_point(), 1}};

  Layout layout = Layout::planes(kByteType);
  layout.spaced_axis = -1;
  const View input = planner.input_as(0, layout);
  const View high = planner.storage().temporary(type.shape, 1, layout);
  const View low = planner.storage().temporary(type.shape, 1, layout);
  // Flipping a sign bit only moves the zero point.
  const int32_t flipped =
      (type.dtype() == DType::kI16 ? 0x8000 : 0) ^ (kByteType == DType::kI8 ? 0x8080 : 0);
  planner.add_helper(
      std::make_unique<SplitDigitsStep>(planner.kernels(), input, high, low, flipped),
      "split_digits", high, {input, low});
  const int32_t zero_point = type.quant().zero_point() ^ flipped;
  return {{high, static_cast<Byte>(zero_point >> 8), 256}, {low, static_cast<Byte>(zero_point), 1}};
}

}  // namespace ferrule::cpu
