#include <array>
#include <cstring>

#include "formats/composite_math.h"
#include "formats/composite_movement.h"
#include "formats/tflite/image.h"
#include "ops/common.h"
#include "ops/conv_transpose.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/sampling.h"

// MediaPipe's custom operators.

namespace ferrule::tflite {
namespace {

/// The options are the bytes of a C struct of TFLite's, which starts with `fields` of these.
Options struct_options(const Translation& t, size_t fields) {
  enum Field : uint8_t { kPadding, kStrideX, kStrideY, kSizeX, kSizeY, kActivation, kFields };
  enum Padding : uint8_t { kSame = 1, kValid = 2 };
  std::array<int32_t, kFields> words{};
  const size_t size = fields * sizeof(int32_t);
  require(t.options.custom.size() >= size, "its custom options have {} bytes, not {}",
          t.options.custom.size(), size);
  std::memcpy(words.data(), t.options.custom.data(), size);
  require(words[kPadding] == kSame || words[kPadding] == kValid, "the padding {} is unknown",
          words[kPadding]);
  return {.activation = static_cast<uint8_t>(words[kActivation]),
          .window = {{words[kSizeY], words[kStrideY]}, {words[kSizeX], words[kStrideX]}},
          .pad_same = words[kPadding] == kSame};
}

Options conv_options(const Translation& t) { return struct_options(t, 3); }

Options pool_options(const Translation& t) {
  constexpr int64_t kMaxTaps = 256;
  Options options = struct_options(t, 6);
  const auto& [y, x] = options.window;
  require(y.size > 0 && x.size > 0 && options.window.taps() <= kMaxTaps,
          "a window of {}x{} does not have 1 to {} taps", y.size, x.size, kMaxTaps);
  return options;
}

Results transposed_conv(const Translation& t) {
  const Options options = conv_options(t);
  // It crops by what a convolution of its input would pad.
  const Window window =
      padded(options, filter_window(options, t.builder.type(t.node(1))), image_shape(t, 0));
  return {t.compute(ConvTranspose{window}, t.nodes())};
}

/// The second result numbers the taps of the window row by row, plus 0.1 to survive truncation.
Results max_pool_with_argmax(const Translation& t) {
  Builder& builder = t.builder;
  const Options options = pool_options(t);
  const Window window = padded(options, options.window, image_shape(t, 0));
  const NodeId largest = t.compute(Pool{PoolKind::kMax, window}, {t.node(0)});

  const Shape& shape = builder.shape(largest);
  const auto& [y, x] = window;
  const Pad border{
      {0, y.pad_before, x.pad_before, 0}, {0, y.pad_after, x.pad_after, 0}, -Unary::kInfinity};
  const NodeId image = window.padded() ? builder.add(border, {t.node(0)}) : t.node(0);
  NodeId index = builder.filled({}, 0.1);
  for (int64_t tap = window.taps() - 1; tap >= 0; --tap) {
    Slice taps = Slice::whole(shape);
    taps.ranges[1] = {tap / x.size, shape[1], y.stride};
    taps.ranges[2] = {tap % x.size, shape[2], x.stride};
    const NodeId wins = binary(builder, BinaryKind::kEqual, builder.add(taps, {image}), largest);
    index = select(builder, wins, builder.filled({}, static_cast<double>(tap) + 0.1), index);
  }
  return {activate(builder, options.activation, largest), index};
}

Results max_unpool(const Translation& t) {
  Builder& builder = t.builder;
  const auto [y, x] = pool_options(t).window;
  if (y.size != y.stride || x.size != x.stride) {
    fail(Fault::kUnsupported, "a stride other than the window's size is not supported");
  }
  const Shape& shape = image_shape(t, 0);
  require(t.shape(1) == shape, "the indices are {}, not {}", to_string(t.shape(1)),
          to_string(shape));
  const Shape spread{shape[0], shape[1], 1, shape[2], 1, shape[3]};
  const NodeId taps = sequence(builder, DType::kF32, 0, static_cast<double>(y.size * x.size), 1);
  const NodeId chosen =
      binary(builder, BinaryKind::kEqual,
             builder.reshape(unary(builder, UnaryKind::kFloor, t.node(1)), spread),
             builder.reshape(taps, {y.size, 1, x.size, 1}));
  const NodeId blocks =
      select(builder, chosen, builder.reshape(t.node(0), spread), builder.filled({}, 0));
  return {builder.reshape(blocks, {shape[0], shape[1] * y.size, shape[2] * x.size, shape[3]})};
}

/// Reads the first input bilinearly at the pixels (x, y) that the second lists.
Results resampler(const Translation& t) {
  Builder& builder = t.builder;
  Shape shape = image_shape(t, 1);
  const NodeId points =
      builder.reshape(flip(builder, t.node(1), 3), {shape[0], shape[1] * shape[2], 2});
  shape[3] = image_shape(t, 0)[3];
  return {builder.reshape(t.compute(SamplePoints{}, {t.node(0), points}), shape)};
}

}  // namespace

Mappings mediapipe_mappings() {
  return {
      {"CUSTOM:Convolution2DTransposeBias", transposed_conv},
      {"CUSTOM:MaxPoolingWithArgmax2D", {max_pool_with_argmax, "At most 256 taps."}},
      {"CUSTOM:MaxUnpooling2D",
       {max_unpool, "At most 256 taps, and the stride is the window's size."}},
      {"CUSTOM:Resampler", resampler},
  };
}

}  // namespace ferrule::tflite
