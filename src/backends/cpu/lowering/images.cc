#include <algorithm>

#include "backends/cpu/lowering/rules.h"
#include "backends/cpu/native_bytes.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace ferrule::cpu {
namespace {

/// The share of each output's taps that lie inside the input.
std::vector<double> coverage(const Slide& slide, int64_t input) {
  std::vector<double> shares(slide.output_extent(input));
  for (int64_t i = 0; i < std::ssize(shares); ++i) {
    for (int64_t tap = 0; tap < slide.size; ++tap) {
      if (slide.source(i, tap) >= 0 && slide.source(i, tap) < input) ++shares[i];
    }
    shares[i] = std::max(shares[i], 1.0) / static_cast<double>(slide.size);
  }
  return shares;
}

/// [N, H, W, C] -> [N, groups, taps * C / groups, output pixels].
NodeId columns_of(Builder& builder, NodeId image, const Conv& conv, const Shape& result) {
  const auto& [y, x] = conv.window;
  if (conv.window.padded()) {
    image = builder.add(Pad{{0, y.pad_before, x.pad_before, 0}, {0, y.pad_after, x.pad_after, 0}},
                        {image});
  }
  const Shape& shape = builder.shape(image);
  const int64_t depth = shape[3] / conv.groups;
  const NodeId planes = builder.reshape(builder.transpose(image, {0, 3, 1, 2}),
                                        {shape[0], conv.groups, depth, shape[1], shape[2]});
  std::vector<NodeId> taps;
  for_each_index({y.size, x.size}, [&](const Shape& tap) {
    Slice slice = Slice::whole(builder.shape(planes));
    slice.ranges[3] = {tap[0] * y.dilation, result[1], y.stride};
    slice.ranges[4] = {tap[1] * x.dilation, result[2], x.stride};
    taps.push_back(builder.add(slice, {planes}));
  });
  return builder.reshape(
      builder.add(Concat{2}, taps),
      {shape[0], conv.groups, conv.window.taps() * depth, result[1] * result[2]});
}

}  // namespace

Outcome pad_to_concat(Patch& patch) {
  const auto* pad = patch.as<Pad>(patch.id());
  if (!pad) return {};
  Builder& builder = patch.replacing({patch.id()});
  const Element& element = patch.root().type.element;
  NodeId result = patch.input(0);
  for (int axis = static_cast<int>(pad->before.size()); axis-- > 0;) {
    const auto border = [&](int64_t extent) {
      Shape shape = builder.shape(result);
      shape[axis] = extent;
      const NodeId value = builder.constant(Tensor::from_reals({element, {}}, {&pad->value, 1}));
      return builder.add(Broadcast{shape}, {value});
    };
    if (pad->before[axis] + pad->after[axis] == 0) continue;
    result =
        builder.add(Concat{axis}, {border(pad->before[axis]), result, border(pad->after[axis])});
  }
  return result;
}

Outcome average_to_conv(Patch& patch) {
  const auto* pool = patch.as<Pool>(patch.id());
  if (!pool || pool->kind != PoolKind::kAverage || !patch.root().type.element.real()) return {};
  const Window& window = pool->window;
  const Element& element = patch.root().type.element;
  const Shape& image = patch.shape(patch.input(0));
  Builder& builder = patch.replacing({patch.id()});
  if (!window.padded() && window.y.size == image[1] && window.x.size == image[2]) {
    return builder.add(Reduce{ReduceKind::kMean, {1, 2}}, {patch.input(0)}, element);
  }

  const Element ones{DType::kI8,
                     Quantization::per_tensor(1 / static_cast<float>(window.taps()), 0)};
  const Tensor filter({ones, {image[3], window.y.size, window.x.size, 1}});
  std::ranges::fill(filter.values<int8_t>(), 1);
  const NodeId mean =
      builder.add(Conv{window, image[3]},
                  {patch.input(0), builder.constant(filter), builder.filled({image[3]}, 0)},
                  window.padded() ? Element{} : element);
  if (!window.padded()) return mean;

  std::vector<double> factors;
  const std::vector<double> columns = coverage(window.x, image[2]);
  for (const double row : coverage(window.y, image[1])) {
    for (const double column : columns) factors.push_back(1 / (row * column));
  }
  const Shape& shape = patch.root().type.shape;
  const NodeId factor =
      builder.constant(Tensor::from_reals({{}, {shape[1], shape[2], 1}}, factors));
  return builder.add(Binary{BinaryKind::kMul}, {mean, factor}, element);
}

Outcome conv_to_matmul(Patch& patch) {
  constexpr int64_t kMostTaps = 256;
  constexpr double kMostColumnElements = 1 << 26;
  const Node& root = patch.root();
  const auto* conv = root.op.as<Conv>();
  if (!conv || (patch[patch.input(1)].constant && patch[patch.input(2)].constant)) return {};
  if (!patch.is_f32(patch.id()) || !patch.is_f32(patch.input(0))) return {};
  const Shape& shape = root.type.shape;
  Builder& builder = patch.replacing({patch.id()});
  const auto with_bias = [&](NodeId sums) {
    return builder.add(Binary{BinaryKind::kAdd}, {sums, patch.input(2)});
  };
  if (patch[patch.input(1)].constant) {
    return with_bias(
        builder.add(*conv, {patch.input(0), patch.input(1), builder.filled({shape[3]}, 0)}));
  }

  const Shape& image = patch.shape(patch.input(0));
  const auto& [y, x] = conv->window;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  if (!patch.is_f32(patch.input(1)) || conv->window.taps() > kMostTaps ||
      real(image[0] * image[3] * conv->window.taps()) *
              real(y.pad_before + image[1] + y.pad_after) *
              real(x.pad_before + image[2] + x.pad_after) >
          kMostColumnElements) {
    return Decline{"the copies would be too many"};
  }
  const NodeId columns = columns_of(builder, patch.input(0), *conv, shape);
  const NodeId rows = builder.reshape(
      patch.input(1), {conv->groups, shape[3] / conv->groups, builder.shape(columns)[2]});
  const NodeId planes = builder.reshape(builder.add(MatMul{}, {rows, columns}),
                                        {shape[0], shape[3], shape[1], shape[2]});
  return with_bias(builder.transpose(planes, {0, 2, 3, 1}));
}

Outcome repeat_channels(Patch& patch) {
  // From here on, a channel's outputs fill the panels of a GEMM.
  constexpr int64_t kManyRepeats = 4;
  const Node& root = patch.root();
  const auto* conv = root.op.as<Conv>();
  if (!conv || conv->groups == 1 || !patch.is_f32(patch.input(0))) return {};
  Shape image = patch.shape(patch.input(0));
  const int64_t repeats = root.type.shape[3] / conv->groups;
  if (conv->groups != image[3] || repeats == 1 || repeats >= kManyRepeats) return {};
  if (element_count(image) * repeats > kMaxElements) return {};

  Builder& builder = patch.replacing({patch.id()});
  const NodeId apart = builder.reshape(patch.input(0), {image[0], image[1], image[2], image[3], 1});
  image[3] *= repeats;
  const NodeId repeated = builder.reshape(builder.add(Broadcast{{repeats}}, {apart}), image);
  return builder.add(Conv{conv->window, image[3]}, {repeated, patch.input(1), patch.input(2)},
                     root.type.element);
}

Outcome merge_batch(Patch& patch) {
  constexpr int64_t kTinyImage = 16;
  constexpr int64_t kFewImages = 16;
  const Node& root = patch.root();
  const auto* conv = root.op.as<Conv>();
  if (!conv || !conv->window.pointwise()) return {};
  const TensorType& image = patch[patch.input(0)].type;
  const int64_t pixels = image.shape[1] * image.shape[2];
  if (image.shape[0] < kFewImages || pixels >= kTinyImage) return {};
  if (image.quant().per_channel() || root.type.quant().per_channel()) return {};

  Builder& builder = patch.replacing({patch.id()});
  const NodeId row =
      builder.reshape(patch.input(0), {1, 1, image.shape[0] * pixels, image.shape[3]});
  return builder.reshape(
      builder.add(*conv, {row, patch.input(1), patch.input(2)}, root.type.element),
      root.type.shape);
}

Outcome separate_max_pool(Patch& patch) {
  constexpr int64_t kMostTaps = 25;
  const auto* pool = patch.as<Pool>(patch.id());
  if (!pool || pool->kind != PoolKind::kMax || pool->window.taps() <= kMostTaps) return {};
  if (pool->window.y.size == 1 || pool->window.x.size == 1) return {};
  Builder& builder = patch.replacing({patch.id()});
  const NodeId columns = builder.add(Pool{PoolKind::kMax, {.y = pool->window.y}}, {patch.input(0)});
  return builder.add(Pool{PoolKind::kMax, {.x = pool->window.x}}, {columns},
                     patch.root().type.element);
}

Outcome convert_after_picking(Patch& patch) {
  const Node& root = patch.root();
  const auto* pool = root.op.as<Pool>();
  const auto* resize = root.op.as<Resize>();
  if (!(pool && pool->kind == PoolKind::kMax) && !(resize && resize->nearest())) return {};
  const Element& input = patch.element(patch.input(0));
  if (input == root.type.element || !is_native(input)) return {};
  Builder& builder = patch.replacing({patch.id()});
  return builder.convert(builder.add(root.op, root.inputs), root.type.element);
}

}  // namespace ferrule::cpu
