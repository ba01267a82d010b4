#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/composite_movement.h"
#include "formats/onnx/translation.h"

namespace ferrule::onnx {
namespace {

/// What happens to one axis. The output is rounded down, so `scale` need not be the extents' ratio.
struct Stretch {
  int64_t input = 1;
  int64_t output = 1;
  double scale = 1;

  static Stretch to_size(int64_t input, int64_t output) {
    require(input > 0 && output > 0, "cannot resize an axis of {} to {}", input, output);
    return {input, output, static_cast<double>(output) / static_cast<double>(input)};
  }

  static Stretch by_scale(int64_t input, float scale) {
    const float output = static_cast<float>(input) * scale;
    require(output >= 1 && output <= kMaxElements, "cannot scale an axis of {} by {}", input,
            scale);
    Stretch stretch = to_size(input, static_cast<int64_t>(output));
    // The exact ratio is better than its rounding, which would move whole positions off their
    // pixel.
    if (static_cast<float>(stretch.scale) != scale) stretch.scale = scale;
    return stretch;
  }

  bool changes() const { return scale != 1; }
};

/// Upsample, and Resize before opset 11, have neither a region nor a choice of coordinates.
bool is_early(const Translation& t) { return t.opset() < 11; }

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

  std::vector<Stretch> stretches;
  for (const int64_t extent : shape) stretches.push_back({extent, extent});
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = shape[axes[i]];
    stretches[axes[i]] =
        sizes.empty() ? Stretch::by_scale(extent, scales[i]) : Stretch::to_size(extent, sizes[i]);
  }
  return stretches;
}

Sampling sampling_of(const Stretch& stretch, std::string_view mode) {
  const auto [input, output, scale] = stretch;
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
  require(mode == "align_corners", "the coordinate mode '{}' is not supported", mode);
  return {output, static_cast<double>(input - 1) / std::max(static_cast<double>(output - 1), 1.0)};
}

Resize resize_of(Translation& t, const Stretch& y, const Stretch& x) {
  const std::string_view coordinates =
      t.text_attribute("coordinate_transformation_mode", is_early(t) ? "asymmetric" : "half_pixel");
  const auto sampling = [&](const Stretch& stretch) {
    return stretch.changes() ? sampling_of(stretch, coordinates) : Sampling{stretch.output};
  };
  Resize op{Interpolation::kLinear, sampling(y), sampling(x)};
  const std::string_view mode = t.text_attribute("mode", "nearest");
  std::string_view rounding = t.text_attribute("nearest_mode", "round_prefer_floor");
  if (mode == "linear") return op;

  require(mode == "nearest", "the mode '{}' is not supported", mode);
  if (is_early(t)) {
    // The specification was silent on this. ONNX Runtime rounds up where it shrinks.
    const bool shrinks = std::min(y.scale, x.scale) < 1;
    require(!shrinks || std::max(y.scale, x.scale) <= 1,
            "shrinking one axis and growing the other needs opset 11");
    rounding = shrinks ? "ceil" : "floor";
  }
  const bool ties_up = rounding == "round_prefer_ceil";
  const bool ties_down = rounding == "round_prefer_floor";
  require(ties_up || ties_down || rounding == "floor" || rounding == "ceil",
          "the nearest mode '{}' is not supported", rounding);
  op.interpolation = ties_up || rounding == "floor" ? Interpolation::kFloor : Interpolation::kCeil;
  for (Sampling* axis : {&op.y, &op.x}) {
    if (ties_up) axis->origin += 0.5;
    if (ties_down) axis->origin -= 0.5;
  }
  return op;
}

Results resize(Translation& t) {
  // These serve the cubic, antialiased and cropping modes alone.
  t.ignore({"cubic_coeff_a", "exclude_outside", "extrapolation_value"});
  t.require_default("antialias", 0);
  const std::string_view policy = t.text_attribute("keep_aspect_ratio_policy", "stretch");
  require(policy == "stretch", "the aspect ratio policy '{}' is not supported", policy);

  const std::vector<Stretch> axes = stretches_of(t);
  const size_t rank = axes.size();
  // Models that came from TensorFlow may resize with their channels last.
  const bool channels_last = rank == 4 && axes[1].changes() && !axes[3].changes();
  require((rank == 3 || rank == 4) && !axes[0].changes() && (channels_last || !axes[1].changes()),
          "only the height and width of an image can be resized");
  const size_t width = channels_last ? 2 : rank - 1;
  const Resize op = resize_of(t, rank == 4 ? axes[width - 1] : Stretch{}, axes[width]);
  const NodeId x = op.nearest() ? t.node(0) : t.value(0);
  const auto apply = [&](NodeId image) { return t.builder.add(op, {image}); };
  return {channels_last ? apply(x) : as_image(t.builder, x, apply)};
}

}  // namespace

Mappings resize_mappings() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace ferrule::onnx
