#include <algorithm>

#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/composite_volume.h"
#include "formats/onnx/activations.h"
#include "formats/onnx/spatial.h"
#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

/// Conv or ConvTranspose, with weights [O, C / groups, ...].
template <class Convolution>
NodeId apply(Builder& builder, std::span<const Slide> slides, int64_t groups, NodeId x,
             NodeId weights, std::optional<NodeId> bias, const Element& result) {
  require_rank(builder.type(weights), builder.type(x).rank(), "filter");
  return as_image(builder, x, [&](NodeId image) {
    const NodeId filter = channels_last(builder, weights);
    const NodeId offsets = bias ? *bias : builder.filled({builder.shape(weights)[0]}, 0);
    const Convolution op{window_of(slides), groups};
    if (slides.size() == 3)
      return convolve_volume(builder, op, slides[0], image, filter, offsets, result);
    return builder.add(op, {image, filter, offsets}, result);
  });
}

Results conv(Translation& t) { return {convolve(t, t.value(0), t.value(1), t.optional(2), {})}; }

Results fused_conv(Translation& t) {
  const std::vector<float> parameters = t.reals_attribute("activation_params");
  std::span alphas(parameters);
  std::span betas = alphas.subspan(alphas.empty() ? 0 : 1);
  const Expr sum = t.plus_optional({t.builder, conv(t).front()}, 3);
  if (!t.has_attribute("activation")) return {sum};
  return {Activation(t.text_attribute("activation", ""), alphas, betas)(sum)};
}

/// ConvTranspose's windows, whose pads may come from the size of the result instead.
std::vector<Slide> transposed_slides(Translation& t) {
  const Shape extents = spatial_extents(t.shape(0));
  std::vector<Slide> slides = padded_slides_of(t, t.shape(0), spatial_extents(t.shape(1)));
  const std::string_view mode = t.text_attribute("auto_pad", "");
  const Shape extra = spatial_list(t, "output_padding", slides.size(), 0);
  const Shape wanted = t.ints_attribute("output_shape");
  require(wanted.empty() || wanted.size() >= slides.size(), "'output_shape' has {} entries, not {}",
          wanted.size(), slides.size());
  element_count(extra);
  element_count(wanted);
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    Slide& slide = slides[axis];
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const int64_t output = wanted.empty() ? extents[axis] * slide.stride
                                            : wanted[wanted.size() - slides.size() + axis];
      const int64_t total = slide.inputs_for(extents[axis]) + extra[axis] - output;
      slide.pad_before = std::max<int64_t>(mode == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      slide.pad_after = total - slide.pad_before;
    }
    slide.pad_after -= extra[axis];
  }
  return slides;
}

Results conv_transpose(Translation& t) {
  Builder& builder = t.builder;
  const std::vector<Slide> slides = transposed_slides(t);
  const int64_t groups = t.int_attribute("group", 1);
  Shape shape = t.shape(1);
  require(groups > 0 && groups <= shape[0] && shape[0] % groups == 0,
          "{} channels do not form {} groups", shape[0], groups);
  // The weights are [C, O / groups, ...].
  NodeId weights = t.value(1);
  if (groups == 1) {
    weights = move_axis(builder, weights, 1, 0);
  } else {
    const Shape grouped{groups, shape[0] / groups, shape[1], element_count(spatial_extents(shape))};
    shape[0] = groups * grouped[2];
    shape[1] = grouped[1];
    weights = builder.reshape(move_axis(builder, builder.reshape(weights, grouped), 2, 1), shape);
  }
  return {apply<ConvTranspose>(builder, slides, groups, t.value(0), weights, t.optional(2), {})};
}

Results causal_conv(Translation& t) {
  Builder& builder = t.builder;
  require_rank(builder.type(t.node(0)), 3, "input");
  require_rank(builder.type(t.node(1)), 3, "filter");
  const Shape& shape = t.shape(0);
  const Slide slide{t.shape(1)[2], 1, t.int_attribute("dilation", 1)};
  slide.output_extent(kMaxElements);  // Validates it.
  const int64_t history = slide.reach() - 1;
  const Shape past{shape[0], shape[1], history};
  const NodeId state = t.has(3) ? t.expr(3).reshape(past) : builder.filled(past, 0);
  const NodeId whole = builder.add(Concat{2}, {state, t.expr(0)});
  NodeId y = shape[2] == 0 ? t.expr(0)
                           : apply<Conv>(builder, {&slide, 1}, shape[1], whole, t.value(1),
                                         t.optional(2), {});
  if (t.choice("activation", {"none", "silu", "swish"}) != "none")
    y = unary(builder, UnaryKind::kSilu, y);
  return {y, narrow(builder, whole, 2, shape[2], history)};
}

/// Adds each column back into the window that it was cut from.
Results col2im(Translation& t) {
  Builder& builder = t.builder;
  require_rank(builder.type(t.node(0)), 3, "input");
  Shape padded = t.integers(1);
  element_count(padded);
  const std::vector<Slide> slides = slides_of(t, t.integers(2));
  require(slides.size() == padded.size(), "the image has {} axes, but the block {}", padded.size(),
          slides.size());
  Shape before{0, 0};
  Shape after{0, 0};
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    padded[axis] += slides[axis].pad_before + slides[axis].pad_after;
    before.push_back(-slides[axis].pad_before);
    after.push_back(-slides[axis].pad_after);
  }
  const NodeId offsets = transpose_matrices(builder, window_offsets(builder, padded, slides));
  const Shape& taps_and_windows = builder.shape(offsets);
  const int64_t channels = t.shape(0)[1] / taps_and_windows[0];
  const int64_t planes = t.shape(0)[0] * channels;
  const Expr columns =
      t.expr(0).reshape({planes, element_count(taps_and_windows)}).transpose({1, 0});
  const NodeId zeros = columns.like(0).apply(Broadcast{{element_count(padded), planes}});
  const Expr sums = columns.with(builder.add(Scatter{BinaryKind::kAdd}, {zeros, columns, offsets}));
  padded.insert(padded.begin(), {t.shape(0)[0], channels});
  return {pad_or_crop(builder, sums.transpose({1, 0}).reshape(padded), before, after)};
}

}  // namespace

NodeId convolve(Translation& t, NodeId x, NodeId weights, std::optional<NodeId> bias,
                const Element& result) {
  Builder& builder = t.builder;
  const std::vector<Slide> slides =
      padded_slides_of(t, builder.shape(x), spatial_extents(builder.shape(weights)));
  return apply<Conv>(builder, slides, t.int_attribute("group", 1), x, weights, bias, result);
}

Mappings convolution_mappings() {
  return {
      {"CausalConvWithState", causal_conv},
      {"Col2Im", col2im},
      {"Conv", {conv, kSpatialAxes}},
      {"ConvTranspose", {conv_transpose, kSpatialAxes}},
      {"com.microsoft:FusedConv", {fused_conv, kSpatialAxes}},
  };
}

}  // namespace ferrule::onnx
