#include "ops/sampling.h"

#include "formats/composite_movement.h"
#include "formats/onnx/spatial.h"
#include "ops/common.h"
#include "ops/matmul.h"

namespace ferrule::onnx {
namespace {

/// Samples `x` [N, C, ...] at `points` [N, P, R], and gives [N, C, P].
Expr sample(const SamplePoints& op, Expr x, NodeId points) {
  Builder& builder = x.builder();
  const NodeId image = move_axis(builder, x, 1, resolve_axis(-1, x.shape().size()));
  return x.with(builder.add(op, {image, points})).transpose({0, 2, 1});
}

/// Along each axis, -1 to 1 spans the outer pixels' centres, or else their edges.
struct Normalized {
  Expr centre;
  Expr radius;

  Normalized(Translation& t, const Shape& extents)
      : centre(t.builder,
               t.builder.constant(Tensor::from_integers({std::ssize(extents)}, extents))),
        radius(centre) {
    centre = (centre.as(DType::kF32) - 1.0) / 2.0;
    radius = t.flag("align_corners") ? centre : centre + 0.5;
  }
};

/// The coordinates of every pixel, as the float32 constant [pixels, axes].
Expr pixel_grid(Builder& builder, const Shape& extents) {
  const Tensor grid({{}, {element_count(extents), std::ssize(extents)}});
  float* next = grid.values<float>().data();
  for_each_index(extents, [&](const Shape& index) { next = std::ranges::copy(index, next).out; });
  return {builder, builder.constant(grid)};
}

Results grid_sample(Translation& t) {
  using enum SamplePoints::Filter;
  using enum SamplePoints::Outside;
  const std::string_view mode =
      t.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = t.choice("padding_mode", {"zeros", "border", "reflection"});
  SamplePoints op{mode == "nearest" ? kNearest : mode.ends_with("cubic") ? kCubic : kLinear};
  if (padding == "border") op.outside = kEdge;
  if (padding == "reflection")
    op.outside = t.flag("align_corners") ? kMirrorAtCentre : kMirrorAtEdge;

  const Shape extents = spatial_extents(t.shape(0));
  require_rank(t.builder.type(t.node(1)), t.rank(0), "grid");
  Shape shape(t.shape(1).begin() + 1, t.shape(1).end() - 1);
  // A grid lists x first.
  const Expr grid = t.expr(1).reshape({t.shape(0)[0], element_count(shape), std::ssize(extents)});
  const Normalized frame(t, extents);
  const Expr points = grid.with(flip(t.builder, grid, 2)) * frame.radius + frame.centre;
  shape.insert(shape.begin(), {t.shape(0)[0], t.shape(0)[1]});
  return {sample(op, t.expr(0), points).reshape(shape).as(t.value_element(0).dtype)};
}

Results affine_grid(Translation& t) {
  Builder& builder = t.builder;
  Shape shape = t.integers(1);
  const Shape extents = spatial_extents(shape);
  const Normalized frame(t, extents);
  const Expr grid =
      (pixel_grid(builder, extents) - frame.centre) / frame.radius.apply(Unary::clamp(0.5F));
  const NodeId homogeneous = pad_axis(builder, flip(builder, grid, 1), 1, 0, 1, 1);
  shape.erase(shape.begin() + 1);
  shape.push_back(std::ssize(extents));
  return {builder.reshape(
      builder.add(MatMul{}, {homogeneous, transpose_matrices(builder, t.expr(0))}), shape)};
}

Results roi_align(Translation& t) {
  const bool half_pixel =
      t.opset() >= 16 && t.choice("coordinate_transformation_mode",
                                  {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const RoiAlign op{t.int_attribute("output_height", 1), t.int_attribute("output_width", 1),
                    t.int_attribute("sampling_ratio", 0), half_pixel ? 0.0 : 1.0,
                    t.choice("mode", {"avg", "max"}) == "max"};
  require_rank(t.builder.type(t.node(0)), 4, "input");
  const Expr regions = t.expr(1) * t.real_attribute("spatial_scale", 1) - (half_pixel ? 0.5 : 0.0);
  return {as_image(t.builder, t.expr(0), [&](NodeId image) {
    return t.builder.add(op, {image, regions, t.value(2)});
  })};
}

/// Samples every tap of every window at its shifted place, and multiplies by the weights.
Results deform_conv(Translation& t) {
  Builder& builder = t.builder;
  const Shape sizes = spatial_extents(t.shape(1));
  const std::vector<Slide> slides = padded_slides_of(t, t.shape(0), sizes);
  require(sizes.size() == slides.size(), "the filter has {} spatial axes, not {}", sizes.size(),
          slides.size());
  const int64_t batch = t.shape(0)[0];
  const int64_t channels = t.shape(0)[1];
  const int64_t filters = t.shape(1)[0];
  const auto groups_of = [&](std::string_view name) {
    const int64_t count = t.int_attribute(name, 1);
    require(count > 0 && count <= channels && channels % count == 0,
            "{} channels do not form {} groups", channels, count);
    return count;
  };
  const int64_t groups = groups_of("group");
  const int64_t shifts = groups_of("offset_group");

  const auto per_axis = [&](int64_t Slide::*member) {
    Shape values;
    for (const Slide& slide : slides) values.push_back(slide.*member);
    return Expr(builder, builder.constant(Tensor::from_integers({std::ssize(values)}, values)));
  };
  Shape shape;
  for (size_t axis = 0; axis < slides.size(); ++axis)
    shape.push_back(slides[axis].output_extent(t.shape(0)[2 + axis]));
  const int64_t rank = std::ssize(slides);
  const int64_t taps = element_count(sizes);
  const int64_t pixels = element_count(shape);
  const Expr corners =
      pixel_grid(builder, shape) * per_axis(&Slide::stride) - per_axis(&Slide::pad_before);
  const Expr places =
      (pixel_grid(builder, sizes) * per_axis(&Slide::dilation)).reshape({taps, 1, rank}) + corners;
  const Expr points =
      t.expr(2).reshape({batch * shifts, taps, rank, pixels}).transpose({0, 1, 3, 2}) + places;

  Shape split = t.shape(0);
  split[0] *= shifts;
  split[1] /= shifts;
  Expr columns =
      sample({}, t.expr(0).reshape(split), points.reshape({batch * shifts, taps * pixels, rank}));
  if (t.has(4)) columns = columns * t.expr(4).reshape({batch * shifts, 1, taps * pixels});
  const int64_t depth = channels / groups * taps;
  const NodeId product =
      builder.add(MatMul{}, {t.expr(1).reshape({groups, filters / groups, depth}),
                             columns.reshape({batch, groups, depth, pixels})});
  Expr result = columns.with(product).reshape({batch, filters, pixels});
  if (t.has(3)) result = result + t.expr(3).reshape({filters, 1});
  shape.insert(shape.begin(), {batch, filters});
  return {result.reshape(shape)};
}

}  // namespace

Mappings sampling_mappings() {
  return {
      {"AffineGrid", affine_grid},
      {"DeformConv", {deform_conv, kSpatialAxes}},
      {"GridSample", {grid_sample, kSpatialAxes}},
      {"RoiAlign", {roi_align, "Up to 1,024 samples along each side of a bin"}},
  };
}

}  // namespace ferrule::onnx
