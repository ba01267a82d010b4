#include <algorithm>

#include "base/arithmetic.h"
#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/movement.h"
#include "passes/rules.h"

namespace ferrule {
namespace {

/// One axis of a transposed convolution, as a plain one that gives `phases` neighbouring outputs at
/// each position.
struct Phased {
  Phased(const Slide& slide, int64_t input)
      : original(slide), phases(slide.stride), outputs(slide.transposed_extent(input)) {
    const int64_t halo = (slide.reach() - 1) / phases;
    const int64_t rest = (slide.pad_before % phases + phases) % phases;
    const int64_t first = std::min((slide.pad_before - rest) / phases, halo);
    crop = slide.pad_before - first * phases;
    positions = std::max(ceil_div(crop + outputs, phases), input - first);
    plain = {.size = phases == 1 ? slide.size : halo + 1,
             .dilation = phases == 1 ? slide.dilation : 1,
             .pad_before = halo - first,
             .pad_after = positions - (input - first)};
  }

  /// The original tap that a plain one stands for in `phase`, or `original.size` for none.
  int64_t tap_of(int64_t phase, int64_t tap) const {
    const int64_t distance = (plain.size - 1 - tap) * plain.dilation * phases + phase;
    if (distance % original.dilation != 0) return original.size;
    return std::min(distance / original.dilation, original.size);
  }

  Slide original;
  int64_t phases;
  int64_t outputs;
  int64_t crop;  ///< The outputs in front that are not wanted.
  int64_t positions;
  Slide plain;
};

/// The output channels are ordered by group, phase down, phase across, and channel of the group.
struct Phasing {
  Phased y;
  Phased x;
  int64_t groups;
  int64_t width;  ///< The original outputs of a group.

  Shape channels() const { return {groups, y.phases, x.phases, width}; }
  int64_t original(const Shape& channel) const { return channel[0] * width + channel[3]; }

  /// A value for each of the original output channels, repeated for the new ones.
  template <class T>
  std::vector<T> repeated(const std::vector<T>& values) const {
    std::vector<T> result;
    for_each_index(channels(), [&](const Shape& at) { result.push_back(values[original(at)]); });
    return result;
  }

  Tensor filter(const Tensor& weights) const {
    const Shape& shape = weights.shape();
    TensorType type{weights.type().element,
                    {element_count(channels()), y.plain.size, x.plain.size, shape[3]}};
    Quantization& quant = type.element.quant;
    if (quant.per_channel()) quant = {repeated(quant.scales), repeated(quant.zero_points)};

    const std::vector<double> from = weights.reals();
    std::vector<double> to;
    for_each_index(channels(), [&](const Shape& at) {
      for_each_index({y.plain.size, x.plain.size}, [&](const Shape& tap) {
        const Shape source{original(at), y.tap_of(at[1], tap[0]), x.tap_of(at[2], tap[1]), 0};
        to.resize(to.size() + shape[3]);
        if (source[1] == shape[1] || source[2] == shape[2]) return;
        std::copy_n(&from[flat_index(source, shape)], shape[3], to.end() - shape[3]);
      });
    });
    return Tensor::from_reals(type, to);
  }
};

double volume(std::initializer_list<int64_t> extents) {
  double product = 1;
  for (const int64_t extent : extents) product *= static_cast<double>(extent);
  return product;
}

}  // namespace

Outcome conv_transpose_to_conv(Patch& patch) {
  constexpr double kMostGrowth = 64;
  const Node& root = patch.root();
  const auto* op = root.op.as<ConvTranspose>();
  if (!op) return {};
  const std::optional<Tensor>& weights = patch[patch.input(1)].constant;
  const std::optional<Tensor>& bias = patch[patch.input(2)].constant;
  if (!weights || !bias) return Decline{"the weights are not constant"};
  const Element& stored = weights->type().element;
  if (stored.quant.axis != 0 || root.type.quant().per_channel() ||
      (!is_float(stored.dtype) && size_of(stored.dtype) > 2)) {
    return Decline{"the quantization is unusual"};
  }

  const Shape& image = patch.shape(patch.input(0));
  const int64_t outputs = root.type.shape[3];
  const Phasing phasing{
      {op->window.y, image[1]}, {op->window.x, image[2]}, op->groups, outputs / op->groups};
  const Phased& y = phasing.y;
  const Phased& x = phasing.x;
  const double taps = volume({y.phases, x.phases, y.plain.size, x.plain.size});
  const double pixels = volume({y.phases, x.phases, y.positions, x.positions});
  if (taps > kMostGrowth * volume({op->window.taps()}) ||
      std::max(taps * volume({outputs, weights->shape()[3]}),
               pixels * volume({image[0], outputs})) > kMaxElements) {
    return Decline{"the phases would be mostly empty"};
  }

  Builder& builder = patch.replacing({patch.id()});
  const std::vector<double> biases = phasing.repeated(bias->reals());
  const NodeId phases = builder.add(
      Conv{{y.plain, x.plain}, op->groups},
      {patch.input(0), builder.constant(phasing.filter(*weights)),
       builder.constant(Tensor::from_reals({{DType::kF64}, {std::ssize(biases)}}, biases))},
      root.type.element);
  const NodeId apart = builder.reshape(
      phases, {image[0], y.positions, x.positions, op->groups, y.phases, x.phases, phasing.width});
  const NodeId whole =
      builder.reshape(builder.transpose(apart, {0, 1, 4, 2, 5, 3, 6}),
                      {image[0], y.positions * y.phases, x.positions * x.phases, outputs});
  return builder.add(Slice{{{0, image[0]}, {y.crop, y.outputs}, {x.crop, x.outputs}, {0, outputs}}},
                     {whole});
}

}  // namespace ferrule
