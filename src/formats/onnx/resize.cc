#include "ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/composite_movement.h"
#include "formats/onnx/spatial.h"
#include "ops/movement.h"
#include "ops/sampling.h"

namespace ferrule::onnx {
namespace {

/// What happens to one axis. The output is rounded, so `scale` need not be the extents' ratio.
struct Stretch {
  int64_t input = 1;
  int64_t output = 1;
  double scale = 1;
  /// The part of the axis that tf_crop_and_resize takes.
  double from = 0;
  double to = 1;

  static Stretch to_size(int64_t input, int64_t output) {
    require(input > 0 && output > 0 && output <= kMaxElements, "cannot resize an axis of {} to {}",
            input, output);
    return {input, output, static_cast<double>(output) / static_cast<double>(input)};
  }

  static Stretch by_scale(int64_t input, float scale, float rounding = 0) {
    const float output = static_cast<float>(input) * scale + rounding;
    require(output >= 1 && output <= kMaxElements, "cannot scale an axis of {} by {}", input,
            scale);
    Stretch stretch = to_size(input, static_cast<int64_t>(output));
    // The exact ratio is better than its rounding, which would move whole positions off their
    // pixel.
    if (static_cast<float>(stretch.scale) != scale) stretch.scale = scale;
    return stretch;
  }

  bool changes() const { return scale != 1 || from != 0 || to != 1; }
};

/// Upsample, and Resize before opset 11, have neither a region nor a choice of coordinates.
bool is_early(const Translation& t) { return t.opset() < 11; }

std::string_view coordinates_of(Translation& t) {
  return t.choice(
      "coordinate_transformation_mode",
      {is_early(t) ? "asymmetric" : "half_pixel", "asymmetric", "align_corners",
       "half_pixel_symmetric", "pytorch_half_pixel", "tf_crop_and_resize", "tf_half_pixel_for_nn"});
}

std::vector<Stretch> stretches_of(Translation& t) {
  const Shape& shape = t.shape(0);
  const Shape listed = t.ints_attribute("axes");
  const Axes axes =
      listed.empty() ? identity_axes(shape.size()) : resolve_axes(listed, shape.size());
  std::vector<float> scales = t.reals_attribute("scales");
  if (const size_t index = is_early(t) ? 1 : 2; t.has(index)) {
    const std::vector<double> reals = t.constant(index).reals();
    scales.assign(reals.begin(), reals.end());
  }
  const Shape sizes = t.has(3) ? t.integers(3) : Shape{};
  require(scales.empty() != sizes.empty() && scales.size() + sizes.size() == axes.size(),
          "has {} scales and {} sizes for {} axes", scales.size(), sizes.size(), axes.size());

  std::vector<Stretch> given;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = shape[axes[i]];
    given.push_back(sizes.empty() ? Stretch::by_scale(extent, scales[i])
                                  : Stretch::to_size(extent, sizes[i]));
  }
  const std::string_view policy =
      t.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !sizes.empty()) {
    const auto [least, most] = std::ranges::minmax(given, {}, &Stretch::scale);
    const auto common = static_cast<float>(policy == "not_larger" ? least.scale : most.scale);
    for (Stretch& stretch : given) stretch = Stretch::by_scale(stretch.input, common, 0.5F);
  }
  if (coordinates_of(t) == "tf_crop_and_resize") {
    const std::vector<double> region = t.constant(1).reals();
    require(region.size() == 2 * axes.size(), "the region has {} numbers, for {} axes",
            region.size(), axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      given[i].from = region[i];
      given[i].to = region[axes.size() + i];
    }
  }

  std::vector<Stretch> stretches;
  for (const int64_t extent : shape) stretches.push_back({extent, extent});
  for (size_t i = 0; i < axes.size(); ++i) stretches[axes[i]] = given[i];
  return stretches;
}

Sampling sampling_of(Translation& t, const Stretch& stretch) {
  const auto [input, output, scale, from, to] = stretch;
  if (!stretch.changes()) return {output};
  const std::string_view mode = coordinates_of(t);
  const double step = 1 / scale;
  const double centered = step / 2 - 0.5;
  if (mode == "asymmetric") return {output, step, 0};
  if (mode == "half_pixel") return {output, step, centered};
  if (mode == "pytorch_half_pixel") return {output, step, output > 1 ? centered : 0};
  if (mode == "tf_half_pixel_for_nn") return {output, step, step / 2};
  if (mode == "half_pixel_symmetric") {
    const double uncovered = static_cast<double>(input) - static_cast<double>(output) * step;
    return {output, step, centered + uncovered / 2};
  }
  const auto last = static_cast<double>(input - 1);
  require(std::fabs(from) + std::fabs(to) <= kMaxElements,
          "the region from {} to {} is out of range", from, to);
  if (output == 1) return {1, 0, mode == "align_corners" ? 0 : (from + to) / 2 * last};
  return {output, (to - from) * last / static_cast<double>(output - 1), from * last};
}

/// The nearest or linear form of the operator, for two axes.
Resize resize_of(Translation& t, bool nearest, const Stretch& y, const Stretch& x) {
  Resize op{Interpolation::kLinear, sampling_of(t, y), sampling_of(t, x)};
  if (!nearest) return op;
  std::string_view rounding =
      t.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (is_early(t)) {
    // The specification was silent on this. ONNX Runtime rounds up where it shrinks.
    const bool shrinks = std::min(y.scale, x.scale) < 1;
    if (shrinks && std::max(y.scale, x.scale) > 1)
      refuse("shrinking one axis and growing the other before opset 11");
    rounding = shrinks ? "ceil" : "floor";
  }
  const bool ties_up = rounding == "round_prefer_ceil";
  op.interpolation = ties_up || rounding == "floor" ? Interpolation::kFloor : Interpolation::kCeil;
  for (Sampling* axis : {&op.y, &op.x}) {
    if (rounding.starts_with("round")) axis->origin += ties_up ? 0.5 : -0.5;
  }
  return op;
}

NodeId interpolate(Translation& t, bool nearest, NodeId x, std::vector<Stretch> axes) {
  Builder& builder = t.builder;
  const auto resize = [&](NodeId image, const Stretch& down, const Stretch& across) {
    return builder.add(resize_of(t, nearest, down, across), {image});
  };
  const size_t rank = axes.size();
  if ((rank == 3 || rank == 4) && !axes[0].changes() && !axes[1].changes()) {
    return as_image(builder, x, [&](NodeId image) {
      return resize(image, rank == 4 ? axes[2] : Stretch{}, axes.back());
    });
  }
  // Models that came from TensorFlow may resize with their channels last.
  if (rank == 4 && !axes[0].changes() && !axes[3].changes()) return resize(x, axes[1], axes[2]);

  for (size_t axis = 0; axis < rank; ++axis) {
    if (!axes[axis].changes()) continue;
    Shape shape = builder.shape(x);
    const int64_t inner = element_count(std::span(shape).subspan(axis + 1));
    x = builder.reshape(x, {element_count(std::span(shape).first(axis)), shape[axis], inner, 1});
    shape[axis] = axes[axis].output;
    x = builder.reshape(resize(x, axes[axis], {inner, inner}), shape);
  }
  return x;
}

/// Cubic or antialiased resizing of one axis: a weighted sum of the pixels around each position.
Expr filter(Translation& t, bool cubic, Expr x, int axis, const Stretch& stretch) {
  const float slope = t.real_attribute("cubic_coeff_a", -0.75F);
  const bool inside_only = t.flag("exclude_outside");
  const double narrowing = t.flag("antialias") ? std::min(stretch.scale, 1.0) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((cubic ? 2 : 1) / narrowing));
  const Sampling sampling = sampling_of(t, stretch);
  Shape shape{stretch.output, 2 * radius};

  std::vector<double> weights;
  std::vector<int64_t> pixels;
  weights.reserve(element_count(shape));
  for (int64_t i = 0; i < stretch.output; ++i) {
    const double position = static_cast<double>(i) * sampling.step + sampling.origin;
    const auto before = static_cast<int64_t>(std::floor(position));
    for (int64_t pixel = before - radius + 1; pixel <= before + radius; ++pixel) {
      const double distance = (static_cast<double>(pixel) - position) * narrowing;
      pixels.push_back(std::clamp<int64_t>(pixel, 0, stretch.input - 1));
      const double weight = cubic ? cubic_weight(distance, slope) : linear_weight(distance);
      weights.push_back(inside_only && pixels.back() != pixel ? 0 : weight);
    }
    const std::span row = std::span(weights).last(2 * radius);
    const double total = std::reduce(row.begin(), row.end());
    for (double& weight : row) weight /= total;
  }

  Builder& builder = t.builder;
  const Expr taps = x.with(
      builder.add(Gather{axis}, {x, builder.constant(Tensor::from_integers(shape, pixels))}));
  shape.resize(taps.shape().size() - axis, 1);
  const Expr terms = taps * x.with(builder.constant(Tensor::from_reals({{}, shape}, weights)));
  return x.with(reduce(builder, {ReduceKind::kSum, {axis + 1}}, terms, false));
}

/// Puts `value` where a crop reaches outside the input.
Expr extrapolate(Translation& t, Expr x, int axis, const Stretch& stretch, float value) {
  constexpr double kRoundingError = 1e-9;
  const Sampling sampling = sampling_of(t, stretch);
  Shape shape(x.shape().size() - axis, 1);
  shape[0] = stretch.output;
  std::vector<int64_t> inside;
  for (int64_t i = 0; i < stretch.output; ++i) {
    const double position = static_cast<double>(i) * sampling.step + sampling.origin;
    inside.push_back(position > -kRoundingError &&
                             position < static_cast<double>(stretch.input - 1) + kRoundingError
                         ? 1
                         : 0);
  }
  return x.with(t.builder.constant(Tensor::from_integers(shape, inside, DType::kBool)))
      .select(x, x.like(value));
}

Results resize(Translation& t) {
  t.ignore({"cubic_coeff_a", "exclude_outside", "nearest_mode"});  // Each serves some modes alone.
  const std::string_view mode = t.choice("mode", {"nearest", "linear", "cubic"});
  const bool nearest = mode == "nearest";
  const bool filtered = (t.flag("antialias") && !nearest) || mode == "cubic";
  const bool crops = coordinates_of(t) == "tf_crop_and_resize";
  const float outside = t.real_attribute("extrapolation_value", 0);
  const std::vector<Stretch> axes = stretches_of(t);
  const DType dtype = t.value_element(0).dtype;

  Expr x = nearest && !crops ? Expr(t.builder, t.node(0)) : t.expr(0);
  if (!filtered) x = x.with(interpolate(t, nearest, x, axes));
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (filtered && axes[axis].changes())
      x = filter(t, mode == "cubic", x.as(DType::kF32), axis, axes[axis]);
  }
  if (filtered && !is_float(dtype)) x = x.apply(UnaryKind::kRound).as(dtype);
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (crops && axes[axis].changes()) x = extrapolate(t, x, axis, axes[axis], outside);
  }
  return {x};
}

}  // namespace

Mappings resize_mappings() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace ferrule::onnx
