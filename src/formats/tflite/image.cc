#include <algorithm>

#include "base/error.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/resize.h"

namespace ferrule::tflite {
namespace {

const Shape& image_shape(const Translation& t) {
  require_rank(t.builder.type(t.node(0)), 4, "input");
  return t.shape(0);
}

Window padded(const Translation& t, Window window) {
  if (t.options.pad_same) {
    window.y.pad_same(image_shape(t)[1]);
    window.x.pad_same(image_shape(t)[2]);
  }
  return window;
}

Results convolve(const Translation& t, NodeId weights) {
  require_rank(t.builder.type(weights), 4, "filter");
  const Shape& filter = t.builder.shape(weights);
  Window window = t.options.window;
  window.y.size = filter[1];
  window.x.size = filter[2];
  const int64_t groups = std::max<int64_t>(image_shape(t)[3] / std::max<int64_t>(filter[3], 1), 1);
  const NodeId bias = product_bias(t.builder, t.node(0), weights, t.optional(2), filter[0]);
  return {t.compute(Conv{padded(t, window), groups}, {t.node(0), weights, bias})};
}

Results conv(const Translation& t) { return convolve(t, t.node(1)); }

Results depthwise_conv(const Translation& t) {
  require(t.rank(1) == 4 && t.shape(1)[0] == 1, "the filter is {}, not 1xHxWxC",
          to_string(t.shape(1)));
  return convolve(t, t.builder.transpose(t.node(1), {3, 1, 2, 0}));
}

template <PoolKind Kind>
Results pool(const Translation& t) {
  return {t.builder.add(Pool{Kind, padded(t, t.options.window)}, {t.node(0)}, t.element(0))};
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
  const Shape& image = image_shape(t);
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

Mappings image_mappings() {
  return {
      {"AVERAGE_POOL_2D", pool<PoolKind::kAverage>},
      {"CONV_2D", conv},
      {"DEPTHWISE_CONV_2D", depthwise_conv},
      {"DEPTH_TO_SPACE", depth_to_space_op},
      {"MAX_POOL_2D", pool<PoolKind::kMax>},
      {"RESIZE_BILINEAR", resize<Interpolation::kLinear>},
      {"RESIZE_NEAREST_NEIGHBOR", resize<Interpolation::kFloor>},
      {"SPACE_TO_DEPTH", space_to_depth_op},
  };
}

}  // namespace ferrule::tflite
