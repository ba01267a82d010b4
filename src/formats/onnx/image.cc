#include <algorithm>

#include "base/arithmetic.h"
#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/onnx/translation.h"
#include "ops/conv.h"
#include "ops/movement.h"
#include "ops/pool.h"

namespace ferrule::onnx {
namespace {

/// [N, C, H, W] or [N, C, W] as [N, H, W, C]. Filters have the same two layouts.
NodeId channels_last(Builder& builder, NodeId x) {
  const size_t rank = builder.type(x).rank();
  require(rank == 3 || rank == 4, "the shape {} is not supported: it needs 1 or 2 spatial axes",
          to_string(builder.shape(x)));
  return builder.transpose(rank == 3 ? unsqueeze(builder, x, Shape{2}) : x, {0, 2, 3, 1});
}

/// The window that the attributes describe, over the spatial axes of the first input.
Window window_of(Translation& t, const Shape& default_size) {
  const size_t rank = t.rank(0) - 2;
  const auto list = [&](std::string_view name, size_t count, const Shape& otherwise) {
    Shape values = t.ints_attribute(name, otherwise);
    require(values.size() == count, "'{}' has {} entries, not {}", name, values.size(), count);
    return values;
  };
  const Shape size = list("kernel_shape", rank, default_size);
  const Shape strides = list("strides", rank, Shape(rank, 1));
  const Shape dilations = list("dilations", rank, Shape(rank, 1));
  const Shape pads = list("pads", 2 * rank, Shape(2 * rank));
  const std::string_view mode = t.text_attribute("auto_pad", "NOTSET");

  const auto slide_along = [&](size_t axis) {
    Slide slide{size[axis], strides[axis], dilations[axis]};
    if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      slide.pad_same(t.shape(0)[2 + axis], mode == "SAME_UPPER");
    } else if (mode != "VALID") {
      require(mode == "NOTSET" || mode.empty(), "auto_pad '{}' is not supported", mode);
      slide.pad_before = pads[axis];
      slide.pad_after = pads[rank + axis];
    }
    return slide;
  };
  return {rank == 2 ? slide_along(0) : Slide{}, slide_along(rank - 1)};
}

Results conv(Translation& t) { return {convolve(t, t.value(0), t.value(1), t.optional(2), {})}; }

/// The further padding that lets a last, partial window count, unless it would start in padding.
int64_t ceil_padding(Slide slide, int64_t input) {
  const int64_t declared = slide.pad_after;
  slide.pad_after = checked_add(declared, std::max<int64_t>(slide.stride, 1) - 1);
  const int64_t fitting = slide.output_extent(input);
  const int64_t outputs = std::min(fitting, ceil_div(slide.pad_before + input, slide.stride));
  return std::max<int64_t>(slide.inputs_for(outputs) - slide.pad_before - input - declared, 0);
}

template <PoolKind Kind>
Results pool(Translation& t) {
  t.ignore({"storage_order"});  // That of the indices, which are not computed.
  const bool round_up = t.int_attribute("ceil_mode", 0) != 0;
  const bool count_padding = t.int_attribute("count_include_pad", 0) != 0;
  return {as_image(t.builder, Kind == PoolKind::kMax ? t.node(0) : t.value(0), [&](NodeId image) {
    Window window = window_of(t, {});
    auto& [y, x] = window;
    const int64_t below = round_up ? ceil_padding(y, t.builder.shape(image)[1]) : 0;
    const int64_t right = round_up ? ceil_padding(x, t.builder.shape(image)[2]) : 0;
    if (count_padding && window.padded()) {
      const Pad pad{{0, y.pad_before, x.pad_before, 0}, {0, y.pad_after, x.pad_after, 0}};
      image = t.builder.add(pad, {image});
      y.pad_before = y.pad_after = x.pad_before = x.pad_after = 0;
    }
    y.pad_after += below;
    x.pad_after += right;
    return t.builder.add(Pool{Kind, window}, {image});
  })};
}

template <ReduceKind Kind>
Results global_pool(Translation& t) {
  return {as_image(t.builder, t.value(0), [&](NodeId image) {
    return t.builder.add(Reduce{Kind, {1, 2}}, {image});
  })};
}

Results depth_to_space_op(Translation& t) {
  const std::string_view mode = t.text_attribute("mode", "DCR");
  require(mode == "DCR" || mode == "CRD", "the mode '{}' is not supported", mode);
  return {as_image(t.builder, t.node(0), [&](NodeId image) {
    return depth_to_space(t.builder, image, t.int_attribute("blocksize"), mode == "CRD");
  })};
}

Results space_to_depth_op(Translation& t) {
  return {as_image(t.builder, t.node(0), [&](NodeId image) {
    return space_to_depth(t.builder, image, t.int_attribute("blocksize"));
  })};
}

}  // namespace

NodeId as_image(Builder& builder, NodeId x, const std::function<NodeId(NodeId)>& body) {
  const NodeId result = builder.transpose(body(channels_last(builder, x)), {0, 3, 1, 2});
  return builder.type(x).rank() == 3 ? squeeze(builder, result, {2}) : result;
}

NodeId convolve(Translation& t, NodeId x, NodeId weights, std::optional<NodeId> bias,
                const Element& result) {
  Builder& builder = t.builder;
  return as_image(builder, x, [&](NodeId image) {
    const NodeId filter = channels_last(builder, weights);
    const Shape& shape = builder.shape(weights);
    const Conv op{window_of(t, {shape.begin() + 2, shape.end()}), t.int_attribute("group", 1)};
    return builder.add(op, {image, filter, bias ? *bias : builder.filled({shape[0]}, 0)}, result);
  });
}

Mappings image_mappings() {
  return {
      {"AveragePool", pool<PoolKind::kAverage>},
      {"Conv", conv},
      {"DepthToSpace", depth_to_space_op},
      {"GlobalAveragePool", global_pool<ReduceKind::kMean>},
      {"GlobalMaxPool", global_pool<ReduceKind::kMax>},
      {"MaxPool", pool<PoolKind::kMax>},
      {"SpaceToDepth", space_to_depth_op},
  };
}

}  // namespace ferrule::onnx
