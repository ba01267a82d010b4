#include <limits>

#include "formats/composite_movement.h"
#include "formats/onnx/translation.h"
#include "ops/normalize.h"

namespace ferrule::onnx {
namespace {

using enum UnaryKind;

float epsilon_of(Translation& t, float otherwise = 1e-5F) {
  return t.real_attribute("epsilon", otherwise);
}

/// An input with one number for each channel, shaped to broadcast against the first.
Expr per_channel(Translation& t, size_t index) {
  require(t.rank(0) >= 2, "the input {} has no axis of channels", to_string(t.shape(0)));
  Shape shape(t.rank(0) - 1, 1);
  shape[0] = t.shape(0)[1];
  return t.expr(index).reshape(shape);
}

struct Moments {
  Expr mean;
  Expr variance;
};

Moments moments_of(Expr x, const Axes& axes, bool centre = true) {
  const Reduce average{ReduceKind::kMean, axes};
  const Expr mean = x.apply(average);
  return {mean, (centre ? x - mean : x).apply(kSquare).apply(average)};
}

Results batch_normalization(Translation& t) {
  t.require_default("spatial", 1);
  const float momentum = t.real_attribute("momentum", 0.9F);
  const bool training = t.flag("training_mode");
  if (!training && t.output_count() > 1) refuse("training mode before opset 14");
  const Moments running{per_channel(t, 3), per_channel(t, 4)};
  Axes others = identity_axes(t.rank(0));
  std::erase(others, 1);
  const auto [mean, variance] = training ? moments_of(t.expr(0), others) : running;

  const Expr scale = (variance + epsilon_of(t)).apply(kRsqrt) * per_channel(t, 1);
  const Expr shift = -(mean * scale) + per_channel(t, 2);
  const Expr result = t.expr(0) * scale + shift;
  if (!training) return {result};
  const auto updated = [&](Expr old, Expr current) {
    return (current + (old - current) * momentum).reshape(t.shape(3));
  };
  return {result, updated(running.mean, mean), updated(running.variance, variance)};
}

Results instance_normalization(Translation& t) {
  const Expr normalized = t.expr(0).apply(Normalize{2, epsilon_of(t)});
  const Expr scaled = normalized * per_channel(t, 1);
  return {scaled + per_channel(t, 2)};
}

Results group_normalization(Translation& t) {
  t.ignore({"stash_type"});
  const int64_t groups = t.int_attribute("num_groups");
  const Shape& shape = t.shape(0);
  require(shape.size() >= 2 && groups > 0 && shape[1] % groups == 0,
          "the channels of {} do not form {} groups", to_string(shape), groups);
  const int64_t pixels = element_count(std::span(shape).subspan(2));
  const Expr normalized = t.expr(0)
                              .reshape({shape[0], groups, shape[1] / groups, pixels})
                              .apply(Normalize{2, epsilon_of(t)});
  // Opset 18 has a scale for each group, and later ones for each channel.
  const Shape parameters{groups, t.opset() < 21 ? 1 : shape[1] / groups, 1};
  const Expr scaled = normalized * t.expr(1).reshape(parameters);
  return {(scaled + t.expr(2).reshape(parameters)).reshape(shape)};
}

/// The result, the mean and the inverse deviation. The scale is input `scale`, and the optional
/// shift of a centred form follows it.
Results normalize_layer(Translation& t, Expr x, const Normalize& op, size_t scale) {
  t.ignore({"stash_type"});  // Every float is computed as float32.
  const Expr normalized = x.apply(op);
  const Expr scaled = normalized * t.expr(scale);
  Axes axes = identity_axes(x.shape().size());
  axes.erase(axes.begin(), axes.begin() + op.axis);
  const auto [mean, variance] = moments_of(x, axes, op.centre);
  return {op.centre ? t.plus_optional(scaled, scale + 1) : scaled, mean,
          (variance + op.epsilon).apply(kRsqrt)};
}

template <bool Centre>
Results layer_normalization(Translation& t) {
  Results results = normalize_layer(t, t.expr(0), {t.axis("axis", -1), epsilon_of(t), Centre}, 1);
  if (!Centre) results.erase(results.begin() + 1);
  return results;
}

template <bool Centre>
Results skip_layer_normalization(Translation& t) {
  const Expr x = t.expr(0);
  const Expr sum = t.plus_optional(x + t.expr(1), Centre ? 4 : 3);
  Results results = normalize_layer(
      t, sum, {resolve_axis(-1, sum.shape().size()), epsilon_of(t, 1e-12F), Centre}, 2);
  results.push_back(sum);
  return results;
}

Results mean_variance_normalization(Translation& t) {
  Axes axes = resolve_axes(t.ints_attribute("axes", {0, 2, 3}), t.rank(0));
  if (axes.empty()) axes = identity_axes(t.rank(0));
  const auto [mean, variance] = moments_of(t.expr(0), axes);
  const Expr deviation = variance.apply(kSqrt) + epsilon_of(t, 1e-9F);
  return {(t.expr(0) - mean) / deviation};
}

Results lp_normalization(Translation& t) {
  const int64_t p = t.int_attribute("p", 2);
  require(p == 1 || p == 2, "p is {}, not 1 or 2", p);
  const Axes axes{t.axis("axis", -1)};
  // Dividing by the largest first keeps the squares in range, and the norm at 1 or more, or 0.
  const Expr largest = t.expr(0).apply(kAbs).apply(Reduce{ReduceKind::kMax, axes});
  const Expr x = t.expr(0) / largest.apply(Unary::clamp(std::numeric_limits<float>::min()));
  const Expr sum = x.apply(p == 1 ? kAbs : kSquare).apply(Reduce{ReduceKind::kSum, axes});
  return {x /
          (p == 1 ? sum : sum.apply(kSqrt)).apply(Unary::clamp(std::numeric_limits<float>::min()))};
}

Results lrn(Translation& t) {
  const int64_t size = t.int_attribute("size");
  require(size > 0, "the size {} is not positive", size);
  const LocalResponse op{resolve_axis(1, t.rank(0)),
                         (size - 1) / 2,
                         size / 2,
                         t.real_attribute("bias", 1),
                         t.real_attribute("alpha", 1e-4F) / static_cast<double>(size),
                         t.real_attribute("beta", 0.75F)};
  return {local_response(t.builder, op, t.expr(0))};
}

}  // namespace

Mappings normalization_mappings() {
  return {
      {"BatchNormalization", {batch_normalization, "Not `spatial` = 0"}},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", lrn},
      {"LayerNormalization", layer_normalization<true>},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", layer_normalization<false>},
      {"SimplifiedLayerNormalization",
       {layer_normalization<false>, "ONNX Runtime's name for `RMSNormalization`"}},
      {"com.microsoft:SkipLayerNormalization", skip_layer_normalization<true>},
      {"com.microsoft:SkipSimplifiedLayerNormalization", skip_layer_normalization<false>},
  };
}

}  // namespace ferrule::onnx
