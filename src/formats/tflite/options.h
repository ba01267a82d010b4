#pragma once

#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/schema.h"

namespace ferrule::tflite {

/// Members of the union BuiltinOptions.
enum class OptionsType : uint8_t {
  kConv = 1,
  kDepthwiseConv = 2,
  kPool = 5,
  kSvdf = 6,
  kRnn = 7,
  kFullyConnected = 8,
  kSoftmax = 9,
  kConcatenation = 10,
  kAdd = 11,
  kL2Norm = 12,
  kLocalResponseNorm = 13,
  kLstm = 14,
  kResizeBilinear = 15,
  kReshape = 17,
  kSpaceToDepth = 19,
  kMul = 21,
  kGather = 23,
  kReducer = 27,
  kSub = 28,
  kDiv = 29,
  kSqueeze = 30,
  kSequenceRnn = 31,
  kStridedSlice = 32,
  kTransposeConv = 49,
  kFakeQuant = 58,
  kPack = 59,
  kOneHot = 61,
  kUnpack = 64,
  kBidirectionalLstm = 69,
  kBidirectionalRnn = 70,
  kSequenceLstm = 71,
  kResizeNearest = 74,
  kLeakyRelu = 75,
  kMirrorPad = 77,
  kReverseSequence = 87,
  kIf = 92,
  kWhile = 93,
  kDepthToSpace = 94,
  kBatchMatMul = 101,
  kCumsum = 102,
  kCallOnce = 103,
  kConv3d = 106,
  kVarHandle = 111,
  kBucketize = 115,
  kGelu = 116,
};

/// Reads the options of an Operator table. The result refers to the file's bytes.
Options parse_options(const Table& op);

}  // namespace ferrule::tflite
