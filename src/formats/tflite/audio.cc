#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "formats/composite_indexing.h"
#include "formats/composite_movement.h"
#include "formats/composite_signal.h"
#include "formats/expr.h"
#include "formats/tflite/flexbuffer.h"
#include "formats/tflite/translation.h"
#include "ops/common.h"
#include "ops/matmul.h"
#include "ops/movement.h"

// The front ends of audio models.

namespace ferrule::tflite {
namespace {

/// The complex input, with its real and imaginary parts along a new last axis.
NodeId complex_parts(const Translation& t) {
  Shape shape = t.shape(0);
  shape.push_back(2);
  return t.builder.add(Bitcast{{{}, shape}}, {t.node(0)});
}

NodeId part(Builder& builder, NodeId parts, int64_t index) {
  const int last = resolve_axis(-1, builder.type(parts).rank());
  return squeeze(builder, narrow(builder, parts, last, index, 1), {last});
}

Expr squared_magnitude(Builder& builder, NodeId parts) {
  const NodeId squares = unary(builder, UnaryKind::kSquare, parts);
  const Expr real(builder, part(builder, squares, 0));
  return real + real.with(part(builder, squares, 1));
}

template <int64_t Index>
Results complex_part(const Translation& t) {
  return {part(t.builder, complex_parts(t), Index)};
}

Results complex_abs(const Translation& t) {
  return {squared_magnitude(t.builder, complex_parts(t)).apply(UnaryKind::kSqrt)};
}

Results rfft2d(const Translation& t) {
  Builder& builder = t.builder;
  const Shape lengths = t.integers(1);
  require(lengths.size() == 2, "has {} lengths, not 2", lengths.size());
  const int rows = resolve_axis(-2, t.rank(0));
  NodeId parts =
      fourier(builder, unsqueeze(builder, t.node(0), Shape{-1}), rows + 1, lengths[1], true);
  // Converters write a transform of one axis as one with a single row.
  parts = lengths[0] == 1 ? narrow(builder, parts, rows, 0, 1)
                          : fourier(builder, parts, rows, lengths[0], false);
  Shape shape = builder.shape(parts);
  shape.pop_back();
  return {builder.add(Bitcast{{{kComplexBits}, shape}}, {parts})};
}

/// The float32 constant of `entry(row, column)`.
Expr table(Builder& builder, int64_t rows, int64_t columns, auto entry) {
  constexpr int64_t kMaxEntries = int64_t{1} << 24;
  require(element_count(Shape{rows, columns}) <= kMaxEntries, "a table of {}x{} is too large", rows,
          columns);
  std::vector<double> values;
  for_each_index({rows, columns}, [&](const Shape& index) {
    values.push_back(entry(static_cast<double>(index[0]), static_cast<double>(index[1])));
  });
  return {builder, builder.constant(Tensor::from_reals({{}, {rows, columns}}, values))};
}

/// From [samples, channels] to [channels, frames, frequencies], through a periodic Hann window.
Results audio_spectrogram(const Translation& t) {
  Builder& builder = t.builder;
  const FlexMap options(t.options.custom);
  const Slide slide{options.integer("window_size"), options.integer("stride")};
  require_rank(builder.type(t.node(0)), 2, "input");
  slide.output_extent(t.shape(0)[0]);
  const NodeId offsets = window_offsets(builder, {t.shape(0)[0]}, {&slide, 1});
  const Expr frames(builder,
                    builder.add(Gather{1}, {builder.transpose(t.node(0), {1, 0}), offsets}));
  const Expr hann = table(builder, 1, slide.size, [&](double /*row*/, double sample) {
    return 0.5 - 0.5 * std::cos(2 * std::numbers::pi * sample / static_cast<double>(slide.size));
  });
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(slide.size)));
  const Expr power = squared_magnitude(
      builder, fourier(builder, unsqueeze(builder, frames * hann, Shape{-1}), 2, length, true));
  return {options.integer("magnitude_squared", 0) != 0 ? power : power.apply(UnaryKind::kSqrt)};
}

double mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

/// From a spectrogram of squared magnitudes to the cosine transform of its log mel bands.
Results mfcc(const Translation& t) {
  Builder& builder = t.builder;
  const FlexMap options(t.options.custom);
  const double lowest = std::trunc(options.real("lower_frequency_limit"));
  const double highest = std::trunc(options.real("upper_frequency_limit"));
  const int32_t bands = options.integer("filterbank_channel_count");
  require_rank(builder.type(t.node(0)), 3, "input");
  const int64_t bins = t.shape(0)[2];
  require(lowest >= 0 && highest > lowest && bins > 1 && t.real(1) > 0,
          "cannot take {} to {} Hz from {} frequencies sampled at {} Hz", lowest, highest, bins,
          t.real(1));

  const double hertz_per_bin = t.real(1) / 2 / static_cast<double>(bins - 1);
  const double band_width = (mel(highest) - mel(lowest)) / (bands + 1.0);
  const Expr triangles = table(builder, bins, bands, [&](double bin, double band) {
    if (bin < std::floor(lowest / hertz_per_bin + 1.5)) return 0.0;
    const double position = (mel(bin * hertz_per_bin) - mel(lowest)) / band_width;
    return std::max(0.0, 1 - std::fabs(position - (band + 1)));
  });
  const Expr cosines = table(
      builder, bands, options.integer("dct_coefficient_count"), [&](double band, double order) {
        return std::sqrt(2.0 / bands) * std::cos(std::numbers::pi * order * (band + 0.5) / bands);
      });

  constexpr float kLeastEnergy = 1e-12F;
  const Expr energies(
      builder, builder.add(MatMul{}, {unary(builder, UnaryKind::kSqrt, t.node(0)), triangles}));
  return {builder.add(
      MatMul{}, {energies.apply(Unary::clamp(kLeastEnergy)).apply(UnaryKind::kLog), cosines})};
}

}  // namespace

Mappings audio_mappings() {
  return {
      {"COMPLEX_ABS", complex_abs},
      {"CUSTOM:AudioSpectrogram", audio_spectrogram},
      {"CUSTOM:Mfcc", mfcc},
      {"IMAG", complex_part<1>},
      {"REAL", complex_part<0>},
      {"RFFT2D",
       {rfft2d,
        "The complex result can be rearranged, and must end in `COMPLEX_ABS`, `REAL` or `IMAG`."}},
  };
}

}  // namespace ferrule::tflite
