#pragma once

#include <functional>
#include <vector>

#include "formats/onnx/translation.h"
#include "ops/pool.h"

// ONNX's images are [N, C, ...] with any number of spatial axes, and the graph's are [N, H, W, C].

namespace ferrule::onnx {

inline constexpr std::string_view kSpatialAxes = "One to three spatial axes";

/// `x` as an image, of height 1 if it has one spatial axis, or as a volume [N, D, H, W, C] if it
/// has three. Filters have the same layouts.
NodeId channels_last(Builder& builder, NodeId x);

/// Runs `body` on `x` with its channels last, and puts them back.
NodeId as_image(Builder& builder, NodeId x, const std::function<NodeId(NodeId)>& body);

/// The extents after N and C. Throws unless there are one to three.
Shape spatial_extents(const Shape& shape);

/// An attribute with `count` entries, by default all `otherwise`.
Shape spatial_list(Translation& t, std::string_view name, size_t count, int64_t otherwise);

/// The windows of `sizes` that the attributes strides, dilations and pads describe.
std::vector<Slide> slides_of(Translation& t, const Shape& sizes);

/// Likewise, with kernel_shape if there is one, and with auto_pad applied to an input of `shape`.
std::vector<Slide> padded_slides_of(Translation& t, const Shape& shape,
                                    const Shape& default_sizes = {});

/// Those along the height and width.
Window window_of(std::span<const Slide> slides);

/// Conv's attributes applied to these operands, in ONNX's layouts.
NodeId convolve(Translation& t, NodeId x, NodeId weights, std::optional<NodeId> bias,
                const Element& result);

/// MaxPool's or AveragePool's attributes applied to `x`.
NodeId pool(Translation& t, PoolKind kind, NodeId x);

/// Over all the axes after N and C.
NodeId pool_globally(Builder& builder, ReduceKind kind, NodeId x);

}  // namespace ferrule::onnx
