#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/schema.h"

// The numbers here are those of fields in TFLite's schema, version 3.

namespace ferrule::tflite {
namespace {

using Bytes = std::span<const std::byte>;

/// Members of the union BuiltinOptions.
enum class OptionsType : uint8_t {
  kConv = 1,
  kDepthwiseConv = 2,
  kPool = 5,
  kFullyConnected = 8,
  kSoftmax = 9,
  kConcatenation = 10,
  kAdd = 11,
  kL2Norm = 12,
  kResizeBilinear = 15,
  kReshape = 17,
  kSpaceToDepth = 19,
  kMul = 21,
  kGather = 23,
  kReducer = 27,
  kSub = 28,
  kDiv = 29,
  kSqueeze = 30,
  kStridedSlice = 32,
  kPack = 59,
  kUnpack = 64,
  kResizeNearest = 74,
  kLeakyRelu = 75,
  kMirrorPad = 77,
  kIf = 92,
  kWhile = 93,
  kDepthToSpace = 94,
  kBatchMatMul = 101,
  kCallOnce = 103,
  kVarHandle = 111,
  kGelu = 116,
};

/// Convolutions and pools start alike, and have two more fields that set `member` of the window.
Options parse_window(const Table& table, int activation, int pair, int64_t Slide::*member) {
  Options options{.activation = table.byte(activation), .pad_same = !table.flag(0)};
  options.window.x.stride = table.integer(1);
  options.window.y.stride = table.integer(2);
  options.window.x.*member = table.scalar<int32_t>(pair, 1);
  options.window.y.*member = table.scalar<int32_t>(pair + 1, 1);
  return options;
}

Options parse_options(OptionsType type, const Table& table) {
  using enum OptionsType;
  switch (type) {
    case kConv: return parse_window(table, 3, 4, &Slide::dilation);
    case kDepthwiseConv: return parse_window(table, 4, 5, &Slide::dilation);
    case kPool: return parse_window(table, 5, 3, &Slide::size);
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

template <class T>
const T& entry(const std::vector<T>& list, int64_t index, std::string_view what) {
  require(index >= 0 && index < std::ssize(list), "it refers to {} {}, but has {}", what, index,
          list.size());
  return list[index];
}

std::string parse_operator_code(const Table& table) {
  constexpr size_t kMaxName = 256;  // Every operator holds a copy.
  // Codes outgrew their first field, and writers fill in either or both.
  const std::string name = builtin_name(std::max<int32_t>(table.byte(0), table.integer(3)));
  return name == "CUSTOM" ? "CUSTOM:" + table.string(1).substr(0, kMaxName) : name;
}

Bytes parse_buffer(const FlatBuffer& file, const Table& table) {
  // Large models keep their data after the FlatBuffer. An offset of 1 is a placeholder.
  const auto offset = table.scalar<int64_t>(1);
  return offset > 1 ? file.view(offset, table.scalar<int64_t>(2)) : table.bytes(0);
}

TensorInfo parse_tensor(const Table& table, const std::vector<Bytes>& buffers) {
  const Table quantization = table.table(4);
  const auto buffer = table.scalar<uint32_t>(2);
  return {.name = table.string(3),
          .type = table.byte(1),
          .shape = table.list<int32_t, int64_t>(0),
          .signature = table.list<int32_t, int64_t>(7),
          .scales = quantization.list<float>(2),
          .zero_points = quantization.list<int64_t>(3),
          .quantized_axis = quantization.integer(6),
          .blockwise = quantization.flag(4),
          .sparse = table.has(6),
          .variable = table.flag(5),
          .data = buffer == 0 ? Bytes{} : entry(buffers, buffer, "buffer")};
}

OperatorInfo parse_operator(const Table& table, const std::vector<std::string>& codes) {
  return {.op = entry(codes, table.scalar<uint32_t>(0), "operator code"),
          .inputs = table.list<int32_t>(1),
          .outputs = table.list<int32_t>(2),
          .options = parse_options(OptionsType{table.byte(3)}, table.table(4))};
}

/// The description, and the entries that are short text. The others are FlatBuffers of their own.
std::map<std::string, std::string> parse_metadata(const Table& root,
                                                  const std::vector<Bytes>& buffers) {
  constexpr size_t kMaxText = 4096;
  std::map<std::string, std::string> metadata{{"producer", root.string(3)}};
  for (const Table& table : root.tables(6)) {
    const Bytes bytes = entry(buffers, table.scalar<uint32_t>(1), "buffer");
    if (bytes.size() > kMaxText) continue;
    std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    text = text.substr(0, text.find_last_not_of('\0') + 1);
    if (text.find('\0') == std::string_view::npos) metadata.emplace(table.string(0), text);
  }
  std::erase_if(metadata, [](const auto& item) { return item.second.empty(); });
  return metadata;
}

void check_indices(const SubgraphInfo& model) {
  std::vector<bool> written(model.tensors.size());
  const auto write = [&](int32_t index) {
    const TensorInfo& tensor = entry(model.tensors, index, "tensor");
    require(!written[index], "the tensor '{}' is written twice", tensor.name);
    written[index] = true;
  };
  const auto read = [&](int32_t index) { entry(model.tensors, index, "tensor"); };
  std::ranges::for_each(model.inputs, write);
  std::ranges::for_each(model.outputs, read);
  for (const OperatorInfo& op : model.operators) {
    std::ranges::for_each(op.outputs, write);
    for (const int32_t index : op.inputs) {
      if (index != kOmitted) read(index);
    }
  }
}

SubgraphInfo parse_subgraph(const Table& table, const std::vector<std::string>& codes,
                            const std::vector<Bytes>& buffers) {
  SubgraphInfo graph{.inputs = table.list<int32_t>(1), .outputs = table.list<int32_t>(2)};
  for (const Table& tensor : table.tables(0)) {
    graph.tensors.push_back(parse_tensor(tensor, buffers));
  }
  for (const Table& op : table.tables(3)) graph.operators.push_back(parse_operator(op, codes));
  check_indices(graph);
  return graph;
}

SignatureInfo parse_signature(const Table& table) {
  SignatureInfo signature{.name = table.string(2), .subgraph = table.scalar<uint32_t>(4)};
  for (const int side : {0, 1}) {
    for (const Table& port : table.tables(side)) signature.names[port.integer(1)] = port.string(0);
  }
  return signature;
}

}  // namespace

ModelInfo parse(std::span<const std::byte> bytes) {
  return with_context("is a truncated or damaged TFLite model", [&] {
    FlatBuffer file(bytes);
    const Table root = Table::root(file);
    require(root.integer(0) == 3, "its schema version is {}, not 3", root.integer(0));
    std::vector<std::string> codes;
    for (const Table& code : root.tables(1)) codes.push_back(parse_operator_code(code));
    std::vector<Bytes> buffers;
    for (const Table& buffer : root.tables(4)) buffers.push_back(parse_buffer(file, buffer));

    ModelInfo model{.metadata = parse_metadata(root, buffers)};
    for (const Table& graph : root.tables(2)) {
      model.subgraphs.push_back(parse_subgraph(graph, codes, buffers));
    }
    entry(model.subgraphs, 0, "subgraph");
    for (const Table& signature : root.tables(7)) {
      model.signatures.push_back(parse_signature(signature));
      entry(model.subgraphs, static_cast<int64_t>(model.signatures.back().subgraph), "subgraph");
    }
    return model;
  });
}

}  // namespace ferrule::tflite
