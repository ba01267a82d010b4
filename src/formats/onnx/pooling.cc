#include <algorithm>
#include <limits>

#include "base/arithmetic.h"
#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/composite_volume.h"
#include "formats/onnx/spatial.h"
#include "ops/common.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

/// The further padding that lets a last, partial window count, unless it would start in padding.
int64_t ceil_padding(Slide slide, int64_t input) {
  const int64_t declared = slide.pad_after;
  slide.pad_after += slide.stride - 1;
  const int64_t fitting = slide.output_extent(input);
  const int64_t outputs = std::min(fitting, ceil_div(slide.pad_before + input, slide.stride));
  return std::max<int64_t>(slide.inputs_for(outputs) - slide.pad_before - input - declared, 0);
}

/// Moves the padding out of `slides` and into `x`, whose spatial axes start at `first`.
NodeId apply_padding(Builder& builder, NodeId x, int first, std::span<Slide> slides, double value) {
  Shape before(builder.type(x).rank());
  Shape after = before;
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    std::swap(before[first + axis], slides[axis].pad_before);
    std::swap(after[first + axis], slides[axis].pad_after);
  }
  return pad_or_crop(builder, x, before, after, value);
}

/// Gives `slides`, whose padding `x` may have taken, room for the last windows of ceil_mode.
void round_up(Translation& t, std::span<Slide> slides, const Shape& shape) {
  if (!t.flag("ceil_mode")) return;
  const std::vector<Slide> declared = padded_slides_of(t, shape);
  for (size_t axis = 0; axis < slides.size(); ++axis)
    slides[axis].pad_after += ceil_padding(declared[axis], shape[2 + axis]);
}

NodeId apply_pool(Builder& builder, PoolKind kind, std::span<const Slide> slides, NodeId image) {
  const Pool op{kind, window_of(slides)};
  return slides.size() == 3 ? pool_volume(builder, op, slides[0], image) : builder.add(op, {image});
}

/// Where in the whole input each window has its first maximum.
NodeId maximum_indices(Translation& t) {
  Builder& builder = t.builder;
  const Shape& shape = t.shape(0);
  const Shape extents = spatial_extents(shape);
  const int64_t pixels = element_count(extents);
  std::vector<Slide> slides = padded_slides_of(t, shape);
  round_up(t, slides, shape);

  Expr places(builder, positions(builder, pixels, 0, 1));
  const Axes axes = identity_axes(extents.size());
  places = t.flag("storage_order") ? places.reshape({extents.rbegin(), extents.rend()})
                                         .transpose({axes.rbegin(), axes.rend()})
                                   : places.reshape(extents);
  std::vector<Slide> copy = slides;
  places = places.with(apply_padding(builder, places, 0, copy, 0));
  const NodeId padded = apply_padding(builder, t.expr(0).as(DType::kF32), 2, slides,
                                      -std::numeric_limits<double>::infinity());

  const Expr offsets(builder, window_offsets(builder, places.shape(), slides));
  const NodeId windows = builder.add(Gather{1}, {flatten(builder, padded, 2), offsets});
  const Expr first_taps = offsets.with(positions(builder, offsets.shape()[0], 0, 2)) *
                          static_cast<double>(offsets.shape()[1]);
  const auto look_up = [&](NodeId table, NodeId indices) {
    return offsets.with(builder.add(Gather{0}, {reshape_open(builder, table, {-1}), indices}));
  };
  const Expr within =
      look_up(look_up(places, offsets), first_taps + offsets.with(builder.add(TopK{2}, {windows})));
  return within +
         offsets.with(positions(builder, shape[0] * shape[1], 0, 3)) * static_cast<double>(pixels);
}

Results max_pool(Translation& t) {
  t.ignore({"storage_order"});
  const NodeId result = pool(t, PoolKind::kMax, t.node(0));
  if (!t.wants(1)) return {result};
  return {result, t.builder.reshape(maximum_indices(t), t.builder.shape(result))};
}

Results average_pool(Translation& t) { return {pool(t, PoolKind::kAverage, t.value(0))}; }

/// sum(|x| ^ p) ^ (1 / p).
Results with_norm(Translation& t, const std::function<NodeId(NodeId)>& sum) {
  const auto p = static_cast<double>(t.int_attribute("p", 2));
  require(p > 0, "p is {}, which is not positive", p);
  const Expr powers = t.expr(0).apply(UnaryKind::kAbs).apply(BinaryKind::kPow, p);
  return {powers.with(sum(powers)).apply(BinaryKind::kPow, 1 / p)};
}

Results lp_pool(Translation& t) {
  return with_norm(t, [&](NodeId x) {
    std::vector<Slide> slides = padded_slides_of(t, t.shape(0));
    round_up(t, slides, t.shape(0));
    const NodeId padded = apply_padding(t.builder, x, 2, slides, 0);
    const NodeId mean = as_image(t.builder, padded, [&](NodeId image) {
      return apply_pool(t.builder, PoolKind::kAverage, slides, image);
    });
    return times(t.builder, mean,
                 static_cast<double>(element_count(t.ints_attribute("kernel_shape"))));
  });
}

Results global_lp_pool(Translation& t) {
  return with_norm(t, [&](NodeId x) { return pool_globally(t.builder, ReduceKind::kSum, x); });
}

template <ReduceKind Kind>
Results global_pool(Translation& t) {
  return {pool_globally(t.builder, Kind, t.value(0))};
}

Results max_unpool(Translation& t) {
  Builder& builder = t.builder;
  Shape shape = t.shape(0);
  const std::vector<Slide> slides = slides_of(t, t.ints_attribute("kernel_shape"));
  require_rank(builder.type(t.node(0)), 2 + slides.size(), "input");
  for (size_t axis = 0; axis < slides.size(); ++axis)
    shape[2 + axis] = slides[axis].transposed_extent(shape[2 + axis]);
  if (t.has(2)) shape = t.integers(2);
  const Shape list{element_count(t.shape(0))};
  const Expr values = t.expr(0).reshape(list);
  const NodeId zeros = values.like(0).apply(Broadcast{{element_count(shape)}});
  return {
      builder.reshape(scatter_elements(builder, zeros, t.expr(1).reshape(list), values, 0), shape)};
}

}  // namespace

NodeId pool(Translation& t, PoolKind kind, NodeId x) {
  Builder& builder = t.builder;
  std::vector<Slide> slides = padded_slides_of(t, builder.shape(x));
  return as_image(builder, x, [&](NodeId image) {
    const bool counts_padding = kind == PoolKind::kAverage && t.flag("count_include_pad");
    // PyTorch leaves what ceil_mode adds out of the divisor, and ONNX's reference counts it. Only
    // the latter has dilated averages.
    const bool dilated = std::ranges::any_of(slides, [](const Slide& s) { return s.dilation > 1; });
    if (dilated) round_up(t, slides, builder.shape(x));
    if (counts_padding)
      image = apply_padding(builder, image, slides.size() == 1 ? 2 : 1, slides, 0);
    if (!dilated) round_up(t, slides, builder.shape(x));
    return apply_pool(builder, kind, slides, image);
  });
}

NodeId pool_globally(Builder& builder, ReduceKind kind, NodeId x) {
  const size_t rank = builder.type(x).rank();
  if (rank == 3 || rank == 4) {
    return as_image(builder, x, [&](NodeId image) {
      return builder.add(Reduce{kind, {1, 2}}, {image});
    });
  }
  Axes axes = identity_axes(rank);
  std::erase_if(axes, [](int axis) { return axis < 2; });
  return builder.add(Reduce{kind, axes}, {x});
}

Mappings pooling_mappings() {
  return {
      {"AveragePool",
       {average_pool,
        "One to three spatial axes. `count_include_pad` counts what `ceil_mode` adds only in a "
        "dilated window, unlike ONNX Runtime, which never does"}},
      {"GlobalAveragePool", global_pool<ReduceKind::kMean>},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool<ReduceKind::kMax>},
      {"LpPool", {lp_pool, kSpatialAxes}},
      {"MaxPool", {max_pool, kSpatialAxes}},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace ferrule::onnx
