#include <cmath>
#include <numbers>

#include "formats/composite_indexing.h"
#include "formats/composite_signal.h"
#include "formats/onnx/translation.h"
#include "ops/common.h"
#include "ops/movement.h"

namespace ferrule::onnx {
namespace {

Results dft(Translation& t) {
  const int axis =
      t.has(2) ? resolve_axis(t.integer(2), t.rank(0)) : t.axis("axis", t.opset() < 20 ? 1 : -2);
  const bool inverse = t.flag("inverse");
  const bool one_sided = t.flag("onesided");
  const int64_t extent = t.shape(0)[axis];
  const int64_t length = t.has(1) ? t.integer(1) : inverse && one_sided ? 2 * (extent - 1) : extent;
  return {(inverse ? inverse_fourier : fourier)(t.builder, t.expr(0), axis, length, one_sided)};
}

Results stft(Translation& t) {
  Builder& builder = t.builder;
  Expr signal = t.expr(0);
  if (t.rank(0) == 2) signal = signal.reshape({t.shape(0)[0], t.shape(0)[1], 1});
  require_rank(builder.type(signal), 3, "signal");
  const int64_t samples = signal.shape()[1];
  const Slide frame{t.has(3)   ? t.integer(3)
                    : t.has(2) ? element_count(t.shape(2))
                               : samples,
                    t.integer(1)};
  Expr frames = signal.with(
      builder.add(Gather{1}, {signal, window_offsets(builder, {samples}, {&frame, 1})}));
  if (t.has(2)) frames = frames * t.expr(2).reshape({frame.size, 1});
  return {fourier(builder, frames, 2, frame.size, t.flag("onesided", true))};
}

Results declared_constant(Translation& t, const Shape& shape, std::span<const double> values) {
  constexpr int64_t kFloat = 1;
  const Element element = computed_element(t.int_attribute("output_datatype", kFloat));
  return {t.builder.constant(Tensor::from_reals({element, shape}, values))};
}

/// a - b cos(x) + c cos(2x), over one period.
Results cosine_window(Translation& t, double a, double b, double c = 0) {
  const Shape shape{t.integer(0)};
  std::vector<double> values(element_count(shape));
  const auto period = static_cast<double>(shape[0] - (t.flag("periodic", true) ? 0 : 1));
  for (size_t i = 0; i < values.size(); ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    values[i] = a - b * std::cos(angle) + c * std::cos(2 * angle);
  }
  return declared_constant(t, shape, values);
}

Results hann_window(Translation& t) { return cosine_window(t, 0.5, 0.5); }
Results blackman_window(Translation& t) { return cosine_window(t, 0.42, 0.5, 0.08); }

Results hamming_window(Translation& t) {
  if (t.opset() < 29) return cosine_window(t, 25.0 / 46, 21.0 / 46);
  return cosine_window(t, t.real_attribute("alpha", 0.54F), t.real_attribute("beta", 0.46F));
}

/// A triangle for each band, between whole bins that are evenly spaced in mels.
Results mel_weight_matrix(Translation& t) {
  const int64_t bands = t.integer(0);
  const Shape shape{t.integer(1) / 2 + 1, bands};
  std::vector<double> weights(element_count(shape));
  const double lowest = std::log1p(t.real(3) / 700);
  const double step = (std::log1p(t.real(4) / 700) - lowest) / static_cast<double>(bands + 2);
  const double bins_per_hertz = (t.real(1) + 1) / t.real(2);
  const auto edge = [&](int64_t index) {
    const double bin =
        std::floor(700 * std::expm1(lowest + step * static_cast<double>(index)) * bins_per_hertz);
    require(bin >= 0 && bin <= static_cast<double>(shape[0]),
            "the bands reach outside the spectrum");
    return bin;
  };
  for (int64_t band = 0; band < bands; ++band) {
    const double low = edge(band);
    const double peak = edge(band + 1);
    const double high = edge(band + 2);
    for (int64_t row = 0; row < shape[0]; ++row) {
      const auto bin = static_cast<double>(row);
      const double slope = bin < peak ? (bin - low) / (peak - low) : (high - bin) / (high - peak);
      weights[row * bands + band] = bin == peak ? 1 : std::max(slope, 0.0);
    }
  }
  return declared_constant(t, shape, weights);
}

}  // namespace

Mappings signal_mappings() {
  return {
      {"BlackmanWindow", blackman_window},    {"DFT", dft},
      {"HammingWindow", hamming_window},      {"HannWindow", hann_window},
      {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft},
  };
}

}  // namespace ferrule::onnx
