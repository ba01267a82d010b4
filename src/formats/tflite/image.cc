#include "formats/tflite/image.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/composite_volume.h"
#include "ops/common.h"
#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/pool.h"
#include "ops/resize.h"

namespace ferrule::tflite {
namespace {

Results convolve(const Translation& t, NodeId weights) {
  const Shape& image = image_shape(t, 0);
  const Window window = filter_window(t.options, t.builder.type(weights));
  const Shape& filter = t.builder.shape(weights);
  const int64_t groups = std::max<int64_t>(image[3] / std::max<int64_t>(filter[3], 1), 1);
  const NodeId bias = product_bias(t.builder, t.node(0), weights, t.optional(2), filter[0]);
  return {t.compute(Conv{padded(t.options, window, image), groups}, {t.node(0), weights, bias})};
}

Results conv(const Translation& t) { return convolve(t, t.weights(1)); }

Results depthwise_conv(const Translation& t) {
  require(t.rank(1) == 4 && t.shape(1)[0] == 1, "the filter is {}, not 1xHxWxC",
          to_string(t.shape(1)));
  return convolve(t, t.builder.transpose(t.node(1), {3, 1, 2, 0}));
}

/// Makes `slide`, which has the padding of a convolution over `output`, lead back to that extent.
void transpose_slide(Slide& slide, int64_t input, int64_t output) {
  slide.pad_after = 0;
  slide.pad_after = slide.transposed_extent(input) - output;
}

/// A transposed convolution's first input. Both it and the third have `rank` axes.
Shape output_shape(const Translation& t, size_t rank) {
  require_rank(t.builder.type(t.node(2)), rank, "input");
  Shape output = t.integers(0);
  require(output.size() == rank && element_count(output) > 0, "cannot give the shape {}",
          to_string(output));
  return output;
}

Results transpose_conv(const Translation& t) {
  const Shape output = output_shape(t, 4);
  const NodeId weights = t.weights(1);
  const Shape& image = t.shape(2);
  Window window = padded(t.options, filter_window(t.options, t.builder.type(weights)), output);
  transpose_slide(window.y, image[1], output[1]);
  transpose_slide(window.x, image[2], output[2]);
  const NodeId bias = product_bias(t.builder, t.node(2), weights, t.optional(3), t.shape(1)[0]);
  return {t.compute(ConvTranspose{window}, {t.node(2), weights, bias})};
}

/// The options' slides with the size of a `filter` [O, D, H, W, C], padded over `volume`.
std::pair<Slide, Window> volume_slides(const Options& options, const Shape& filter,
                                       const Shape& volume) {
  require(volume.size() == 5, "the shape {} is not that of a volume", to_string(volume));
  Slide depth = options.depth;
  Window window = options.window;
  depth.size = filter[1];
  window.y.size = filter[2];
  window.x.size = filter[3];
  if (options.pad_same) depth.pad_same(volume[1]);
  return {depth, padded(options, window, {volume.begin() + 1, volume.end()})};
}

Results conv_3d(const Translation& t) {
  Builder& builder = t.builder;
  const NodeId filter = builder.transpose(t.node(1), {4, 0, 1, 2, 3});
  const auto [depth, window] = volume_slides(t.options, builder.shape(filter), t.shape(0));
  const NodeId bias =
      product_bias(builder, t.node(0), filter, t.optional(2), builder.shape(filter)[0]);
  return {convolve_volume(builder, Conv{window}, depth, t.node(0), filter, bias, t.result())};
}

Results conv_3d_transpose(const Translation& t) {
  Builder& builder = t.builder;
  const Shape output = output_shape(t, 5);
  const NodeId filter = builder.transpose(t.node(1), {3, 0, 1, 2, 4});
  auto [depth, window] = volume_slides(t.options, builder.shape(filter), output);
  transpose_slide(depth, t.shape(2)[1], output[1]);
  transpose_slide(window.y, t.shape(2)[2], output[2]);
  transpose_slide(window.x, t.shape(2)[3], output[3]);
  const NodeId bias =
      product_bias(builder, t.node(2), filter, t.optional(3), builder.shape(filter)[0]);
  return {
      convolve_volume(builder, ConvTranspose{window}, depth, t.node(2), filter, bias, t.result())};
}

Pool pool_of(const Translation& t, PoolKind kind) {
  return {kind, padded(t.options, t.options.window, image_shape(t, 0))};
}

template <PoolKind Kind>
Results pool(const Translation& t) {
  return {t.builder.add(pool_of(t, Kind), {t.node(0)}, t.element(0))};
}

Results l2_pool(const Translation& t) {
  const NodeId squares = unary(t.builder, UnaryKind::kSquare, t.node(0));
  return {t.compute(Unary{UnaryKind::kSqrt},
                    {t.builder.add(pool_of(t, PoolKind::kAverage), {squares})})};
}

Sampling sampling(const Options& options, bool nearest, int64_t input, int64_t output) {
  require(output > 0, "cannot resize to an extent of {}", output);
  const int64_t corner = options.align_corners && output > 1 ? 1 : 0;
  const double step = static_cast<double>(input - corner) / static_cast<double>(output - corner);
  double origin = 0;
  if (options.half_pixel_centers) origin = nearest ? step / 2 : step / 2 - 0.5;
  if (nearest && options.align_corners) origin += 0.5;
  return {output, step, origin};
}

template <Interpolation Kind>
Results resize(const Translation& t) {
  constexpr bool kNearest = Kind != Interpolation::kLinear;
  const Shape& image = image_shape(t, 0);
  const Shape size = t.integers(1);
  require(size.size() == 2, "the new size has {} extents, not 2", size.size());
  const Resize op{Kind, sampling(t.options, kNearest, image[1], size[0]),
                  sampling(t.options, kNearest, image[2], size[1])};
  return {t.builder.add(op, {t.node(0)}, t.element(0))};
}

Results depth_to_space_op(const Translation& t) {
  return {depth_to_space(t.builder, t.node(0), t.options.block_size)};
}

Results space_to_depth_op(const Translation& t) {
  return {space_to_depth(t.builder, t.node(0), t.options.block_size)};
}

}  // namespace

const Shape& image_shape(const Translation& t, size_t index) {
  require_rank(t.builder.type(t.node(index)), 4, "input");
  return t.shape(index);
}

Window filter_window(const Options& options, const TensorType& filter) {
  require_rank(filter, 4, "filter");
  Window window = options.window;
  window.y.size = filter.shape[1];
  window.x.size = filter.shape[2];
  return window;
}

Window padded(const Options& options, Window window, const Shape& image) {
  if (options.pad_same) {
    window.y.pad_same(image[1]);
    window.x.pad_same(image[2]);
  }
  return window;
}

Mappings image_mappings() {
  return {
      {"AVERAGE_POOL_2D", pool<PoolKind::kAverage>},
      {"CONV_2D", conv},
      {"CONV_3D", conv_3d},
      {"CONV_3D_TRANSPOSE", conv_3d_transpose},
      {"DEPTHWISE_CONV_2D", depthwise_conv},
      {"DEPTH_TO_SPACE", depth_to_space_op},
      {"L2_POOL_2D", l2_pool},
      {"MAX_POOL_2D", pool<PoolKind::kMax>},
      {"RESIZE_BILINEAR", resize<Interpolation::kLinear>},
      {"RESIZE_NEAREST_NEIGHBOR", resize<Interpolation::kFloor>},
      {"SPACE_TO_DEPTH", space_to_depth_op},
      {"TRANSPOSE_CONV", transpose_conv},
  };
}

}  // namespace ferrule::tflite
