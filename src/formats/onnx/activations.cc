#include "formats/onnx/activations.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "formats/onnx/translation.h"

namespace ferrule::onnx {
namespace {

using enum BinaryKind;
using enum UnaryKind;

Expr positive_part(Expr x) { return x.apply(Unary::clamp(0)); }
Expr negative_part(Expr x) { return x.apply(Unary::clamp(-Unary::kInfinity, 0)); }

Expr exponential_linear(Expr x, float alpha, float /*beta*/) {
  return x.with(elu(x.builder(), x, alpha));
}

/// As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
Expr softplus(Expr x, float /*alpha*/ = 0, float /*beta*/ = 0) {
  const Expr excess = (-x.apply(kAbs)).apply(kExp).apply(kLog1p);
  return positive_part(x) + excess;
}

template <UnaryKind Kind>
Expr primitive(Expr x, float alpha, float beta) {
  return x.apply(Unary{Kind, alpha, beta});
}

struct Named {
  std::string_view name;
  Expr (*formula)(Expr, float, float);
  int parameters = 0;
  float alpha = 0;
  float beta = 0;
};

constexpr auto kNamed = std::to_array<Named>({
    {"Affine", [](Expr x, float alpha, float beta) { return x * alpha + beta; }, 2, 1, 0},
    {"Clip", primitive<kClamp>, 2, -Unary::kInfinity, Unary::kInfinity},
    {"Elu", exponential_linear, 1, 1},
    {"HardSigmoid", primitive<kHardSigmoid>, 2, 0.2F, 0.5F},
    {"LeakyRelu", primitive<kLeakyRelu>, 1, 0.01F},
    {"Relu", primitive<kClamp>, 0, 0, Unary::kInfinity},
    {"ScaledTanh", [](Expr x, float alpha, float beta) { return (x * beta).apply(kTanh) * alpha; },
     2, 1, 1},
    {"Sigmoid", primitive<kSigmoid>},
    {"Softplus", softplus},
    {"Softsign", [](Expr x, float, float) { return x / (x.apply(kAbs) + 1.0); }},
    {"Tanh", primitive<kTanh>},
    {"ThresholdedRelu",
     [](Expr x, float alpha, float) { return x.apply(kGreater, alpha).select(x, x.like(0)); }, 1,
     1},
});

const Named& named(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const Named& entry : kNamed) {
    if (std::ranges::equal(entry.name, name, {}, lower, lower)) return entry;
  }
  refuse("the activation '{}'", name);
}

/// An operator that has the name of an activation.
Results named_op(Translation& t) {
  const Named& entry = named(t.op());
  const float alpha = entry.parameters > 0 ? t.real_attribute("alpha", entry.alpha) : entry.alpha;
  const float beta = entry.parameters > 1 ? t.real_attribute("beta", entry.beta) : entry.beta;
  return {entry.formula(t.expr(0), alpha, beta)};
}

Results relu(Translation& t) {
  return t.value_element(0).real() ? named_op(t) : Results{t.expr(0).apply(kMax, 0.0)};
}

Results clip(Translation& t) {
  const auto known = [&](size_t index) { return !t.has(index) || t.is_constant(index); };
  Expr x = t.expr(0);
  // Unary holds its bounds as floats, which cannot hold every integer.
  if (t.value_element(0).real() && known(1) && known(2)) {
    const auto bound = [&](std::string_view name, size_t index, float otherwise) {
      return t.has(index) ? static_cast<float>(t.real(index)) : t.real_attribute(name, otherwise);
    };
    return {x.apply(
        Unary::clamp(bound("min", 1, -Unary::kInfinity), bound("max", 2, Unary::kInfinity)))};
  }
  if (t.has(1)) x = x.apply(kMax, t.expr(1));
  if (t.has(2)) x = x.apply(kMin, t.expr(2));
  return {x};
}

Results selu(Translation& t) {
  const Expr curve = exponential_linear(t.expr(0), t.real_attribute("alpha", 1.6732632F), 0);
  return {curve * t.real_attribute("gamma", 1.050701F)};
}

Results celu(Translation& t) {
  const float alpha = t.real_attribute("alpha", 1);
  const Expr curve = negative_part((t.expr(0) / alpha).apply(kExpm1) * alpha);
  return {positive_part(t.expr(0)) + curve};
}

Results mish(Translation& t) { return {softplus(t.expr(0)).apply(kTanh) * t.expr(0)}; }

Results shrink(Translation& t) {
  const Expr x = t.expr(0).as(DType::kF32);
  const Expr shrunk = x - x.apply(kSign) * t.real_attribute("bias", 0);
  const Expr outside = x.apply(kAbs).apply(kGreater, t.real_attribute("lambd", 0.5F));
  return {outside.select(shrunk, x.like(0)).as(t.value_element(0).dtype)};
}

Expr swish_of(Translation& t, float default_alpha) {
  const float alpha = t.real_attribute("alpha", default_alpha);
  const Expr x = t.expr(0);
  return alpha == 1 ? x.apply(kSilu) : x * (x * alpha).apply(kSigmoid);
}

Expr gelu_of(Translation& t) {
  return t.expr(0).apply(t.choice("approximate", {"none", "tanh"}) == "tanh" ? kGeluTanh : kGelu);
}

Results swish(Translation& t) { return {swish_of(t, 1)}; }
Results quick_gelu(Translation& t) { return {swish_of(t, 1.702F)}; }
Results swiglu(Translation& t) { return {swish_of(t, 1) * t.expr(1)}; }
Results gelu_op(Translation& t) { return {gelu_of(t)}; }
Results geglu(Translation& t) { return {gelu_of(t) * t.expr(1)}; }

template <UnaryKind Kind>
Results biased(Translation& t) {
  return {t.plus_optional(t.expr(0), 1).apply(Kind)};
}

}  // namespace

Activation::Activation(std::string_view name, std::span<const float>& alphas,
                       std::span<const float>& betas) {
  const Named& entry = named(name);
  const auto next = [&](std::span<const float>& list, int position, float otherwise) {
    if (position >= entry.parameters || list.empty()) return otherwise;
    return std::exchange(list, list.subspan(1)).front();
  };
  formula = entry.formula;
  alpha = next(alphas, 0, entry.alpha);
  beta = next(betas, 1, entry.beta);
}

Mappings activation_mappings() {
  return {
      {"Celu", celu},
      {"Clip", clip},
      {"Elu", named_op},
      {"GeGLU", geglu},
      {"Gelu", gelu_op},
      {"HardSigmoid", named_op},
      {"HardSwish", unary_op<kHardSwish>},
      {"LeakyRelu", named_op},
      {"Mish", mish},
      {"Relu", relu},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", named_op},
      {"Softplus", named_op},
      {"Softsign", named_op},
      {"SwiGLU", swiglu},
      {"Swish", swish},
      {"Tanh", named_op},
      {"ThresholdedRelu", named_op},
      {"com.microsoft:BiasGelu", biased<kGelu>},
      {"com.microsoft:FastGelu", biased<kGeluTanh>},
      {"com.microsoft:Gelu", unary_op<kGelu>},
      {"com.microsoft:QuickGelu", quick_gelu},
  };
}

}  // namespace ferrule::onnx
