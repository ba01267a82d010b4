#include "formats/tflite/options.h"

// The numbers here are those of fields in TFLite's schema, version 3.

namespace ferrule::tflite {
namespace {

/// Convolutions and pools start alike, and have two more fields that set `member` of the window.
Options parse_window(const Table& table, int activation, int pair, int64_t Slide::*member) {
  Options options{.activation = table.byte(activation), .pad_same = !table.flag(0)};
  options.window.x.stride = table.integer(1);
  options.window.y.stride = table.integer(2);
  options.window.x.*member = table.scalar<int32_t>(pair, 1);
  options.window.y.*member = table.scalar<int32_t>(pair + 1, 1);
  return options;
}

Options parse_volume(const Table& table) {
  const auto slide = [&](int stride, int dilation) {
    return Slide{.stride = table.integer(stride), .dilation = table.scalar<int32_t>(dilation, 1)};
  };
  return {.activation = table.byte(4),
          .window = {slide(3, 7), slide(2, 6)},
          .depth = slide(1, 5),
          .pad_same = !table.flag(0)};
}

Options parse_lstm(OptionsType type, const Table& table) {
  Options options{.cell_activation = table.byte(0),
                  .cell_clip = table.scalar<float>(1),
                  .projection_clip = table.scalar<float>(2)};
  if (type == OptionsType::kLstm) options.basic_kernel = table.flag(3);
  if (type == OptionsType::kSequenceLstm) options.time_major = table.flag(3);
  if (type == OptionsType::kBidirectionalLstm) {
    options.merge_outputs = table.flag(3);
    options.time_major = table.scalar<uint8_t>(4, 1) != 0;
  }
  return options;
}

Options parse_builtin(OptionsType type, const Table& table) {
  using enum OptionsType;
  switch (type) {
    case kConv: return parse_window(table, 3, 4, &Slide::dilation);
    case kDepthwiseConv: return parse_window(table, 4, 5, &Slide::dilation);
    case kPool: return parse_window(table, 5, 3, &Slide::size);
    case kTransposeConv:
      return {.activation = table.byte(3),
              .window = {{.stride = table.integer(2)}, {.stride = table.integer(1)}},
              .pad_same = !table.flag(0)};
    case kConv3d: return parse_volume(table);
    case kLocalResponseNorm:
      return {.factor = table.scalar<float>(2),
              .radius = table.integer(0),
              .bias = table.scalar<float>(1),
              .exponent = table.scalar<float>(3)};
    case kFullyConnected:
      return {.activation = table.byte(0),
              .shuffled_weights = table.flag(1),
              .keep_dims = table.flag(2)};
    case kBatchMatMul: return {.transpose_a = table.flag(0), .transpose_b = table.flag(1)};
    case kAdd:
    case kSub:
    case kMul:
    case kDiv:
    case kL2Norm: return {.activation = table.byte(0)};
    case kSoftmax:
    case kLeakyRelu: return {.factor = table.scalar<float>(0)};
    case kGelu: return {.approximate = table.flag(0)};
    case kReducer: return {.keep_dims = table.flag(0)};
    case kResizeNearest:
      return {.align_corners = table.flag(0), .half_pixel_centers = table.flag(1)};
    case kResizeBilinear:
      return {.align_corners = table.flag(2), .half_pixel_centers = table.flag(3)};
    case kConcatenation: return {.activation = table.byte(1), .axis = table.integer(0)};
    case kGather: return {.axis = table.integer(0), .batch_dims = table.integer(1)};
    case kPack:
    case kUnpack: return {.axis = table.integer(1)};
    case kReshape:
    case kSqueeze: return {.dims = table.list<int32_t, int64_t>(0)};
    case kSpaceToDepth:
    case kDepthToSpace: return {.block_size = table.integer(0)};
    case kMirrorPad: return {.symmetric = table.flag(0)};
    case kOneHot: return {.axis = table.integer(0)};
    case kReverseSequence: return {.axis = table.integer(0), .batch_dims = table.integer(1)};
    case kCumsum: return {.exclusive = table.flag(0), .reverse = table.flag(1)};
    case kBucketize: return {.bounds = table.list<float>(0)};
    case kFakeQuant:
      return {.bounds = {table.scalar<float>(0), table.scalar<float>(1)},
              .bits = table.integer(2),
              .narrow_range = table.flag(3)};
    case kLstm:
    case kSequenceLstm:
    case kBidirectionalLstm: return parse_lstm(type, table);
    case kRnn: return {.cell_activation = table.byte(0)};
    case kSequenceRnn: return {.cell_activation = table.byte(1), .time_major = table.flag(0)};
    case kBidirectionalRnn:
      return {.cell_activation = table.byte(1),
              .merge_outputs = table.flag(2),
              .time_major = table.flag(0)};
    case kSvdf: return {.activation = table.byte(1), .rank = table.integer(0)};
    case kIf:
    case kWhile: return {.subgraphs = {table.integer(0), table.integer(1)}};
    case kCallOnce: return {.subgraphs = {table.integer(0)}};
    case kVarHandle: return {.variable = table.string(0) + '/' + table.string(1)};
    case kStridedSlice:
      return {.begin_mask = table.scalar<uint32_t>(0),
              .end_mask = table.scalar<uint32_t>(1),
              .ellipsis_mask = table.scalar<uint32_t>(2),
              .new_axis_mask = table.scalar<uint32_t>(3),
              .shrink_mask = table.scalar<uint32_t>(4),
              .end_is_offset = table.flag(5)};
  }
  return {};
}

}  // namespace

Options parse_options(const Table& op) {
  constexpr uint8_t kComposite = 21;  // In the second union, BuiltinOptions2.
  if (op.byte(11) == kComposite) return {.subgraphs = {op.table(12).integer(1)}};
  Options options = parse_builtin(OptionsType{op.byte(3)}, op.table(4));
  options.custom = op.bytes(5);
  return options;
}

}  // namespace ferrule::tflite
