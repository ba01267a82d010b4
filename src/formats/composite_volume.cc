#include "formats/composite_volume.h"

#include <vector>

#include "formats/composite_movement.h"
#include "ops/common.h"
#include "ops/movement.h"

namespace ferrule {
namespace {

/// Applies `op` to each layer of the volume, as to a batch of images.
NodeId apply_to_layers(Builder& builder, const Op& op, std::vector<NodeId> inputs,
                       const std::optional<Element>& result) {
  const Shape& shape = builder.shape(inputs[0]);
  inputs[0] = builder.reshape(inputs[0], {shape[0] * shape[1], shape[2], shape[3],
                                          element_count(std::span(shape).subspan(4))});
  const NodeId images = builder.add(op, inputs, result);
  const Shape& image = builder.shape(images);
  return builder.reshape(images, {shape[0], shape[1], image[1], image[2], image[3]});
}

void require_volumes(const Builder& builder, const Slide& depth, NodeId volume, NodeId filter) {
  require_rank(builder.type(volume), 5, "input");
  require_rank(builder.type(filter), 5, "filter");
  require(builder.shape(filter)[1] == depth.size, "the filter is {} deep, but the window {}",
          builder.shape(filter)[1], depth.size);
}

/// The taps along the depth of a padded volume become channels, so one convolution sums them all.
template <class Convolution>
NodeId convolve_stacked(Builder& builder, const Convolution& op, const Slide& depth, NodeId volume,
                        NodeId filter, NodeId bias, const Element& result) {
  Shape shape = builder.shape(volume);
  require(op.groups > 0 && shape[4] % op.groups == 0, "{} channels do not form {} groups", shape[4],
          op.groups);
  shape.insert(shape.end() - 1, op.groups);
  shape[5] /= op.groups;
  const NodeId grouped = builder.reshape(volume, shape);
  const int64_t outputs = depth.output_extent(shape[1]);
  std::vector<NodeId> taps;
  for (int64_t tap = 0; tap < depth.size; ++tap) {
    taps.push_back(builder.add(
        Slice::along(shape, 1, {depth.source(0, tap), outputs, depth.stride}), {grouped}));
  }
  const Shape& weights = builder.shape(filter);
  const NodeId flat =
      builder.reshape(move_axis(builder, filter, 1, 3),
                      {weights[0], weights[2], weights[3], weights[1] * weights[4]});
  return apply_to_layers(builder, op, {builder.add(Concat{5}, taps), flat, bias}, result);
}

}  // namespace

NodeId convolve_volume(Builder& builder, const Conv& op, const Slide& depth, NodeId volume,
                       NodeId filter, NodeId bias, const Element& result) {
  require_volumes(builder, depth, volume, filter);
  depth.output_extent(builder.shape(volume)[1]);
  return convolve_stacked(builder, op, {depth.size, depth.stride, depth.dilation},
                          pad_axis(builder, volume, 1, depth.pad_before, depth.pad_after), filter,
                          bias, result);
}

// Along the depth, it is a plain convolution with reversed taps over inputs spread by the stride.
NodeId convolve_volume(Builder& builder, const ConvTranspose& op, const Slide& depth, NodeId volume,
                       NodeId filter, NodeId bias, const Element& result) {
  require_volumes(builder, depth, volume, filter);
  Shape shape = builder.shape(volume);
  depth.transposed_extent(shape[1]);
  shape[1] *= depth.stride;
  const NodeId spread = builder.reshape(
      pad_axis(builder, unsqueeze(builder, volume, Shape{2}), 2, 0, depth.stride - 1), shape);
  const NodeId padded = pad_axis(builder, spread, 1, depth.reach() - 1 - depth.pad_before,
                                 depth.reach() - depth.stride - depth.pad_after);
  return convolve_stacked(builder, op, {depth.size, 1, depth.dilation}, padded,
                          flip(builder, filter, 1), bias, result);
}

// Both kinds of pool are separable, even an average that leaves out the padding.
NodeId pool_volume(Builder& builder, const Pool& op, const Slide& depth, NodeId volume) {
  require_rank(builder.type(volume), 5, "input");
  const NodeId layers = apply_to_layers(builder, op, {volume}, {});
  Shape shape = builder.shape(layers);
  const NodeId columns =
      builder.reshape(layers, {shape[0], shape[1], shape[2] * shape[3], shape[4]});
  shape[1] = depth.output_extent(shape[1]);
  return builder.reshape(builder.add(Pool{op.kind, {.y = depth}}, {columns}), shape);
}

}  // namespace ferrule
